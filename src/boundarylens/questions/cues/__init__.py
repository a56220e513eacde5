"""What does each class rest on?"""

from boundarylens.questions.cues.evidence import InReport
from boundarylens.questions.cues.findings import findings
from boundarylens.questions.cues.searching import from_answers, from_transplants, price
from boundarylens.questions.cues.view import view
from boundarylens.questions.definition import QUERIES, Question, Step

QUESTION = Question(
    name="cues",
    tab="Cues",
    title="What does each class rest on?",
    needs="To find out, pass the model itself and its inputs.",
    steps=[
        Step(
            from_answers,
            "the search for shortcuts",
            applies=lambda inquiry: any(each.classifier is None for each in inquiry.subjects),
        ),
        Step(from_transplants, turn=QUERIES, applies=lambda inquiry: inquiry.between),
    ],
    numbers=InReport.numbers,
    findings=findings,
    faults={"shortcut": "the inputs of a training and a test split, with 10 of a class in each"},
    tested=InReport.tested,
    view=view,
    price=price,
)
