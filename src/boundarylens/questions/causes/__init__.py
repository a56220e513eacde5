"""Why does the model err: chance, a misplaced threshold, underfitting or overlap?"""

from boundarylens.questions.causes import testing
from boundarylens.questions.causes.findings import findings
from boundarylens.questions.causes.result import numbers, tested
from boundarylens.questions.causes.view import gist, view
from boundarylens.questions.definition import (
    FIRST,
    FURTHER_VIEWS,
    LAST,
    WORST_PAIRS,
    Question,
    Step,
)

_SECOND_MODEL = (
    "the inputs of 50 or more samples a split, on which a quick model does about as well"
)

QUESTION = Question(
    name="causes",
    tab="Causes",
    title="Why does it err?",
    steps=[
        Step(testing.from_answers, turn=FIRST),
        Step(
            testing.with_second_models, "the second model", WORST_PAIRS, testing.wants_second_model
        ),
        Step(testing.beside_wrong_labels, turn=WORST_PAIRS),
        Step(testing.beside_runs, turn=FURTHER_VIEWS),
        Step(testing.beside_shortcuts, turn=LAST, applies=lambda each: each.results.get("cues")),
    ],
    numbers=numbers,
    findings=findings,
    faults={
        "chance": "enough samples of two or more classes",
        "threshold": "a model that gives scores, beats chance, and is no run that got worse",
        "underfits": _SECOND_MODEL,
        "overlap": _SECOND_MODEL,
    },
    tested=tested,
    view=view,
    gist=gist,
)
