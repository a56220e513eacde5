"""Which samples are copies of others?"""

from boundarylens.questions.definition import Question, Step
from boundarylens.questions.leaks.findings import findings
from boundarylens.questions.leaks.result import Leaks
from boundarylens.questions.leaks.searching import applies, in_report
from boundarylens.questions.leaks.view import view

QUESTION = Question(
    name="leaks",
    tab="Copies",
    title="Which samples are copies of others?",
    steps=[Step(in_report, "the search for copies", applies=applies)],
    numbers=Leaks.numbers,
    findings=findings,
    faults={
        "leak": "the inputs of a training and a test split, varied enough not to repeat by chance",
        "conflicts": "inputs that are varied enough not to repeat by chance",
    },
    tested=Leaks.tested,
    view=view,
)
