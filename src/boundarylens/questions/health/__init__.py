"""Is this run healthy?"""

from boundarylens.questions.definition import AFTER_PAIRS, FIRST, Question, Step
from boundarylens.questions.health.checkup import doubts, with_stories
from boundarylens.questions.health.findings import findings
from boundarylens.questions.health.result import Checkup
from boundarylens.questions.health.view import view

QUESTION = Question(
    name="health",
    tab="Training",
    title="Is this run healthy?",
    needs="To find out, analyze a run of three or more checkpoints, as a Recorder writes it.",
    steps=[
        Step(doubts, turn=FIRST),
        Step(
            with_stories,
            "the verdict on the run",
            AFTER_PAIRS,
            applies=lambda inquiry: any(each.run for each in inquiry.subjects),
        ),
    ],
    numbers=Checkup.to_dict,
    findings=findings,
    faults={
        "random_answers": "the model itself, not only its outputs",
        **dict.fromkeys(("overfits", "degrades"), "a run of three checkpoints, with test samples"),
    },
    tested=Checkup.tested,
    view=view,
)
