"""Why this prediction?"""

from boundarylens.questions.definition import LAST, Question, Step
from boundarylens.questions.explanation.view import view
from boundarylens.questions.explanation.worst_errors import numbers, price, worst_errors

QUESTION = Question(
    name="errors",
    tab="Errors",
    title="Why does it make its worst errors?",
    within="confusion",
    steps=[Step(worst_errors, turn=LAST, applies=lambda inquiry: inquiry.between)],
    numbers=numbers,
    view=view,
    price=price,
)
