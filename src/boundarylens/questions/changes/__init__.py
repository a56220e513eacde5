"""What changed between these models, and may one replace the other?"""

from boundarylens.questions.changes.in_report import Changed, changed, has_other_checkpoints
from boundarylens.questions.definition import AFTER_PAIRS, CHANGES, Question, Step

QUESTION = Question(
    name="changes",
    tab="Changes",
    title="What changed between these models?",
    needs="To find out, analyze two or more models on the same samples.",
    steps=[
        Step(
            changed, "the changes between the models", CHANGES, lambda inquiry: inquiry.subjects[1:]
        ),
        # It follows the verdicts on the runs, which may say to keep another checkpoint.
        Step(
            changed, "the changes between the kept checkpoints", AFTER_PAIRS, has_other_checkpoints
        ),
    ],
    numbers=Changed.to_dict,
    findings=Changed.findings,
    faults={"regression": "two or more working models, and enough samples of every class"},
    tested=lambda found: ["regression"] * found.is_tested,
    view=Changed.view,
    needs_labels=False,
)
