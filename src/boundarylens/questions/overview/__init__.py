"""Where are the model's boundaries, and what does it predict?"""

from boundarylens.questions.definition import FIRST, FURTHER_VIEWS, Question, Step
from boundarylens.questions.overview.findings import findings
from boundarylens.questions.overview.maps import with_maps
from boundarylens.questions.overview.outline import outlined
from boundarylens.questions.overview.result import numbers
from boundarylens.questions.overview.view import view

QUESTION = Question(
    name="boundaries",
    tab="Map",
    title="Where are its boundaries?",
    steps=[Step(outlined, turn=FIRST), Step(with_maps, turn=FURTHER_VIEWS)],
    numbers=numbers,
    findings=findings,
    view=view,
    needs_labels=False,
)
