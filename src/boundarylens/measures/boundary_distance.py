"""How far a sample is from the nearest input of another class."""

import numpy as np

from boundarylens.boundaries.nearest import affordable, nearest_boundary
from boundarylens.classifier import Classifier
from boundarylens.data.samples import Dataset
from boundarylens.errors import BoundaryLensError
from boundarylens.measures.definition import NUMBERS, Measure, Sampling
from boundarylens.results.scores import Score

STEPS = 30  # on ResNet-20, the distances are about 3 % longer than with 100
_FEWEST = 12


def _score(model: Classifier, data: Dataset, sampling: Sampling) -> Score:
    samples = data.held_out
    count = affordable(model, samples, sampling.count, min(_FEWEST, sampling.count), weigh=False)
    rows = np.sort(np.random.default_rng(sampling.seed).permutation(len(samples))[:count])
    found = nearest_boundary(
        model, samples, steps=STEPS, seed=sampling.seed, rows=rows, typeable=False
    )
    if not found.found.any():
        raise BoundaryLensError("the search found no input of another class")
    return found.score


def _finding(name: str, score: Score) -> str:
    parts = [
        f"{part.text} where it is {key}"
        for key, part in score.parts.items()
        if np.isfinite(part.high)
    ]
    apart = f": {' and '.join(parts)}" if parts[1:] else ""
    return (
        f"The nearest boundary of {name} is a median distance of at most {score.text} from a "
        f"sample, measured on {len(score.values):,} of them{apart}."
    )


MEASURE = Measure(
    name="boundary_distance",
    title="boundary distance",
    description="How far a sample is from the nearest input that the model puts in another class. "
    "Each distance is to a point that was checked, so the true one can only be smaller.",
    unit="L2 distance in data space",
    over="samples",
    centre="median",
    needs=(NUMBERS,),
    queries=8 * STEPS,
    counts={"fewest": _FEWEST, "quick": 12, "standard": 120, "paper": 1000},
    score=_score,
    finding=_finding,
)
