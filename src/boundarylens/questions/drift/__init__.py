"""Have the samples moved: new ones from a reference, or the test ones from the training ones?"""

from boundarylens.questions.definition import QUERIES, Question, Step
from boundarylens.questions.drift import splits
from boundarylens.questions.drift.findings import findings
from boundarylens.questions.drift.view import view

QUESTION = Question(
    name="drift",
    tab="Drift",
    title="Have the test samples drifted from the training ones?",
    steps=[
        Step(splits.compared, "the comparison of the splits", applies=splits.applies),
        Step(splits.replayed, turn=QUERIES, applies=splits.is_wished),
    ],
    price=splits.price,
    numbers=splits.Splits.numbers,
    findings=findings,
    faults={"drift": "the inputs of a training and a test split"},
    tested=splits.Splits.tested,
    view=view,
)
