"""How far a sample can move toward other samples: the margin of Somepalli et al. (2022)."""

from boundarylens.classifier import Classifier
from boundarylens.data.samples import Dataset
from boundarylens.measures.definition import NUMBERS, Measure, Sampling
from boundarylens.planes.margins import margin
from boundarylens.results.scores import Score
from boundarylens.results.wording import rounded


def _score(model: Classifier, data: Dataset, sampling: Sampling) -> Score:
    # Label noise is in the training split, where its margins can be told apart.
    samples = data.train if data.train.mislabeled.any() else data.held_out
    return margin(model, samples, count=sampling.count, seed=sampling.seed)


def _finding(name: str, score: Score) -> str:
    if score.capped == 1:
        return (
            f"No ray from a sample toward another one crossed a boundary of {name} within a "
            f"distance of {rounded(score.protocol.max_distance or 0)}, so its ray margin is not "
            "measured."
        )
    least, cut = "", ""
    if score.capped:
        least, cut = (
            "at least ",
            f"; {rounded(100 * score.capped, 2)} % of the rays crossed nothing",
        )
    return (
        f"Moved toward other samples, a sample changes class in {name} after a median distance "
        f"of {least}{score.text}, its ray margin{cut}."
    )


MEASURE = Measure(
    name="margin",
    title="ray margin",
    description="How far a sample can move toward other samples before its class changes. The "
    "nearest boundary is usually far closer. A ray that crosses nothing counts as its length.",
    unit="L2 distance in data space",
    over="samples",
    centre="median",
    needs=(NUMBERS,),
    queries=200,
    counts={"fewest": 16, "quick": 16, "standard": 100, "paper": 5000},
    score=_score,
    finding=_finding,
    study_parts={"margin": "correct", "mislabeled_margin": "mislabeled"},
)
