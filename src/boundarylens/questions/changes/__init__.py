"""What changed between these models, and may one replace the other?"""

from boundarylens.questions.changes.in_report import Changed, changed
from boundarylens.questions.definition import CHANGES, Question, Step

QUESTION = Question(
    name="changes",
    tab="Changes",
    title="What changed between these models?",
    needs="To find out, analyze two or more models on the same samples.",
    steps=[
        Step(
            changed, "the changes between the models", CHANGES, lambda inquiry: inquiry.subjects[1:]
        )
    ],
    numbers=Changed.to_dict,
    findings=Changed.findings,
    faults={"regression": "two or more models on the same samples"},
    tested=lambda found: ["regression"] * found.has_all,
    view=Changed.view,
)
