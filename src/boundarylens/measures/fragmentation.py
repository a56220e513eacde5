"""Into how many regions a model cuts a plane (Somepalli et al., 2022)."""

from boundarylens.classifier import Classifier
from boundarylens.data.samples import Dataset
from boundarylens.measures.definition import BLENDS, Measure, Sampling
from boundarylens.planes.grid_scores import fragmentation
from boundarylens.planes.sampling import sample_planes
from boundarylens.results.scores import Score


def _score(model: Classifier, data: Dataset, sampling: Sampling) -> Score:
    planes = sample_planes(data.held_out, sampling.count, seed=sampling.seed)
    return fragmentation(model, planes, sampling.resolution, exact=False)


MEASURE = Measure(
    name="fragmentation",
    title="fragmentation",
    description="The number of separate regions into which a model cuts the plane through three "
    "samples. Fewer is simpler.",
    unit="regions on a plane",
    over="planes",
    centre="mean",
    needs=(BLENDS,),
    queries=450,
    counts={"fewest": 10, "quick": 10, "standard": 100, "paper": 1000},
    score=_score,
    finding=lambda name, score: (
        f"{name} cuts a plane through three samples into {score.text} regions on average."
    ),
)
