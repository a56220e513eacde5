"""What shape do the regions have? The papers' measures answer that."""

from boundarylens.questions.definition import QUERIES, Question, Step
from boundarylens.questions.regions.measuring import measured, price
from boundarylens.questions.regions.result import Regions
from boundarylens.questions.regions.view import gist, view

QUESTION = Question(
    name="further",
    tab="Further in",
    title="Further in",
    steps=[Step(measured, turn=QUERIES)],
    numbers=Regions.to_dict,
    view=view,
    gist=gist,
    price=price,
    needs_labels=False,
)
