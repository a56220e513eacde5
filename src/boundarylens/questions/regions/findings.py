"""The papers' measures in sentences. They describe a model, and advise nothing."""

from collections.abc import Iterator

from boundarylens.measures import MEASURES
from boundarylens.questions.confusion.result import ModelContent
from boundarylens.questions.regions.result import Regions
from boundarylens.results.wording import between, percent


def observations(model: ModelContent | None, inputs: Regions) -> list[str]:
    of_pairs = [*_first_component(model), *_forecast(model)] if model else []
    return [*of_pairs, *_regions(inputs)]


def _first_component(model: ModelContent) -> Iterator[str]:
    if model.pairs and model.pairs[0].snapshots:
        spectrum = model.pairs[0].snapshots[-1].spectrum
        samples = "samples" if model.splits["train"].title == "all" else "training samples"
        yield (
            f"In the embedding of {model.name}, one direction, the first principal component, "
            f"sorts {percent(spectrum.first_component_accuracy)} of the {spectrum.title} {samples}."
        )


def _forecast(model: ModelContent) -> Iterator[str]:
    if model.headline_forecast:
        checkpoint, found = model.headline_forecast
        verdict = "predicts" if found.low > 0 else "does not clearly predict"
        when = f" at epoch {checkpoint.epoch:g}" if checkpoint else ""
        yield (
            f"How far two classes' training samples mix{when} {verdict} whether {model.name} "
            f"confuses them at test time: the rank correlation over {len(found.pairs)} pairs is "
            f"{found.value:.2f} ({found.low:.2f} to {found.high:.2f})."
        )


def _regions(inputs: Regions) -> Iterator[str]:
    for key, scores_by_model in inputs.scores.items():
        yield from (MEASURES[key].finding(*first) for first in list(scores_by_model.items())[:1])
    if inputs.comparison:
        scores = sorted(
            (inputs.comparison.score(*cell) for cell in inputs.comparison.values), key=float
        )
        least = scores[0]
        yield (
            f"{' and '.join(least.models)}{', the least alike,' if scores[1:] else ''} draw the "
            f"same class on {percent(least.value)} of a plane through three samples "
            f"({between(least.low, least.high)})."
        )
