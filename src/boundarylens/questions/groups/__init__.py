"""For whom does the model fail?"""

from boundarylens.questions.definition import AFTER_PAIRS, LAST, Question, Step
from boundarylens.questions.groups import in_report

QUESTION = Question(
    name="groups",
    tab="Groups",
    title="For whom does it fail?",
    needs="To find out, pass the inputs, an embedding or metadata.",
    steps=[
        Step(in_report.in_report, "the weak groups", AFTER_PAIRS),
        Step(in_report.with_causes, turn=LAST, applies=in_report.has_failing),
    ],
    numbers=in_report.numbers,
    findings=in_report.findings,
    faults={"weak_group": "100 samples, with their inputs, an embedding or metadata"},
    tested=in_report.tested,
    view=in_report.view,
    gist=in_report.gist,
)
