"""What does the model confuse?"""

from boundarylens.questions.confusion import pairs
from boundarylens.questions.confusion.findings import findings, gist
from boundarylens.questions.confusion.numbers import numbers
from boundarylens.questions.confusion.view import view
from boundarylens.questions.definition import FIRST, FURTHER_VIEWS, WORST_PAIRS, Question, Step

QUESTION = Question(
    name="confusion",
    tab="Confusions",
    title="What does it confuse, and why?",
    steps=[
        Step(pairs.counted, turn=FIRST),
        Step(pairs.with_worst_pairs, turn=WORST_PAIRS),
        Step(pairs.with_other_pairs, turn=FURTHER_VIEWS),
    ],
    numbers=numbers,
    findings=findings,
    view=view,
    gist=gist,
)
