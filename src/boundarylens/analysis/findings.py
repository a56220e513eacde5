"""The plain sentences with which a report opens."""

from collections.abc import Iterator, Sequence

from boundarylens.embedding.balance import is_imbalanced
from boundarylens.measures import MEASURES
from boundarylens.report.content import InputContent, ModelContent, PairView
from boundarylens.results.wording import between, percent


def findings(models: Sequence[ModelContent], inputs: InputContent) -> list[str]:
    first = models[0]
    sentences = [*map(_accuracy, models), *_confusion(first), *_features(first)]
    if first.pairs and first.pairs[0].snapshots:
        sentences += _pair(first, first.pairs[0])
    return [*sentences, *_forecast(first), *_regions(inputs)]


def _accuracy(model: ModelContent) -> str:
    split = "test" if "test" in model.accuracy else "train"
    held, both = model.accuracy[split], len(model.accuracy) == 2
    kind = "test " if both else "training " if split == "train" else ""
    sentence = (
        f"{model.name} is right on {percent(held.value)} of {held.count:,} {kind}samples "
        f"(95 % interval: {between(*held.interval)})"
    )
    training = f", and on {percent(model.accuracy['train'].value)} in training" if both else ""
    return f"{sentence}{training}.{_imbalance(model)}"


def _imbalance(model: ModelContent) -> str:
    totals = model.interference.totals
    if not is_imbalanced(totals):
        return ""
    value, low, high = model.balanced_accuracy
    return (
        f" The largest class has {percent(totals.max() / totals.sum())} of the samples, so the "
        f"balanced accuracy, the mean of the classes' recalls, says more: it is {percent(value)} "
        f"({between(low, high)})."
    )


def _confusion(model: ModelContent) -> Iterator[str]:
    confusion, names = model.interference, model.class_names
    confused = [pair for pair in model.ranked[:3] if confusion.errors(*pair)]
    if confused:
        a, b = confused[0]
        rest = " and ".join(
            f"{names[i]} / {names[j]} ({confusion.errors(i, j):,})" for i, j in confused[1:]
        )
        pair = f"{'Classes ' if names[a].lstrip('-').isdigit() else ''}{names[a]} and {names[b]}"
        yield (
            f"{pair} interfere most, with {confusion.errors(a, b):,} taken for "
            f"the other: the two error rates add up to {percent(confusion.rate(a, b))} "
            f"({between(*confusion.interval(a, b))})." + (f" Next: {rest}." if rest else "")
        )
    elif model.ranked:
        yield "No class in the data is taken for another one of them."


def _features(model: ModelContent) -> Iterator[str]:
    found = model.overviews[0].map if model.overviews else None
    if found and found.features and found.held and found.fidelity is not None:
        yield (
            f"The features that move the prediction most are {' and '.join(found.features)}. A map "
            f"over them, with the others held at a typical row, shows {percent(found.fidelity)} "
            "of the predictions."
        )


def _pair(model: ModelContent, view: PairView) -> Iterator[str]:
    last = view.snapshots[-1]
    name, spectrum = last.spectrum.title, last.spectrum
    samples = "samples" if model.splits["train"].title == "all" else "training samples"
    rank = f", and their features have rank {spectrum.rank} of {len(spectrum.eigenvalues)}"
    yield (
        f"The first principal component alone sorts {percent(spectrum.first_component_accuracy)} "
        f"of the {name} {samples}{'' if spectrum.rank is None else rank}."
    )


def _forecast(model: ModelContent) -> Iterator[str]:
    if model.headline_forecast:
        checkpoint, found = model.headline_forecast
        verdict = "predicts" if found.low > 0 else "does not clearly predict"
        when = f" at epoch {checkpoint.epoch:g}" if checkpoint else ""
        yield (
            f"Training overlap{when} {verdict} which pairs are confused at test time: the rank "
            f"correlation over {len(found.pairs)} pairs is {found.value:.2f} "
            f"({found.low:.2f} to {found.high:.2f})."
        )


def _regions(inputs: InputContent) -> Iterator[str]:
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
