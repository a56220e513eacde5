"""Which labels should I check?"""

from boundarylens.questions.definition import LAST, Question, Step
from boundarylens.questions.labels.findings import findings, tested
from boundarylens.questions.labels.judging import despite_shortcuts, has_shortcuts, in_report
from boundarylens.questions.labels.view import numbers, view

QUESTION = Question(
    name="labels",
    tab="Labels",
    title="Which labels should I check?",
    needs="To find out, pass a model that gives scores rather than labels.",
    steps=[
        Step(in_report, "the suspect labels"),
        Step(despite_shortcuts, turn=LAST, applies=has_shortcuts),
    ],
    numbers=numbers,
    findings=findings,
    faults={
        "wrong_labels": "200 samples, a model with scores that is mostly right where it is sure"
    },
    tested=tested,
    view=view,
)
