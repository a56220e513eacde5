"""Where should the threshold be, and what does each choice cost?"""

from boundarylens.questions.definition import QUERIES, Question, Step
from boundarylens.questions.threshold import in_report
from boundarylens.questions.threshold.findings import findings
from boundarylens.questions.threshold.tradeoffs import FEWEST
from boundarylens.questions.threshold.view import gist, view

QUESTION = Question(
    name="thresholds",
    tab="Threshold",
    title="Where should the threshold be?",
    needs=f"To find out, pass a model that gives scores, and {FEWEST} samples each of two classes.",
    steps=[
        Step(in_report.counted, "the threshold's curves", applies=in_report.has_scores),
        Step(in_report.with_maps, turn=QUERIES, applies=in_report.wants_maps),
    ],
    price=in_report.price,
    numbers=in_report.numbers,
    findings=findings,
    view=view,
    gist=gist,
)
