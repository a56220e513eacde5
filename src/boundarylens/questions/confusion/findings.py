"""What a model's accuracy and confusions mean, in sentences that suggest a next step."""

from collections.abc import Iterator, Sequence

import numpy as np

from boundarylens.embedding.balance import is_imbalanced
from boundarylens.embedding.interference import Interference, Pair
from boundarylens.questions.confusion.result import ModelContent
from boundarylens.report.finding import Finding
from boundarylens.results.intervals import Interval, proportion_interval
from boundarylens.results.wording import between, class_words, percent

_NAMED_TIES = 2


def findings(models: Sequence[ModelContent]) -> Iterator[Finding]:
    for number, model in enumerate(models):
        yield _accuracy(model, number)
        yield from _confusion(model, number)


def gist(models: Sequence[ModelContent]) -> dict[int, str]:
    """The accuracy is on the first screen already."""
    found = {}
    for number, model in enumerate(models):
        held = model.accuracy[model.held_out]
        for each in _confusion(model, number):
            errors = round(each.stake * held.count)
            others = f" of its {held.count - held.hits:,}" * (errors < held.count - held.hits)
            plural = "s" * (held.count - held.hits > 1)
            found[number] = f"{each.claim}: {errors:,}{others} error{plural}."
    return found


def _share(hits: int, count: int) -> str:
    return f"{percent(hits / count)} ({between(*proportion_interval(hits, count))})"


def _accuracy(model: ModelContent, number: int) -> Finding:
    held, confusion = model.accuracy[model.held_out], model.interference
    claim = f"{model.name} is right on {percent(held.value)} of {held.count:,} {model.samples}"
    evidence = f"the 95 % interval is {between(*held.interval)}"
    if len(model.accuracy) == 2:
        train = model.accuracy["train"]
        evidence += f", and in training it is right on {percent(train.value)}"
        evidence += f" of a sample of {train.count:,}" * model.is_training_sampled
    evidence += f".{_imbalance(model)}"
    hits, present = confusion.counts.diagonal(), np.flatnonzero(confusion.totals)
    weakest = present[np.argmin(hits[present] / confusion.totals[present])]
    steps = []
    if len(model.accuracy) == 1:
        steps.append("If it was trained on these samples, that flatters it; pass a test split.")
    if held.hits < held.count:
        steps.append(
            f"Look at {class_words(model.class_names)[weakest]} first, of which it finds only "
            f"{_share(int(hits[weakest]), int(confusion.totals[weakest]))}."
        )
    step = " ".join(steps) or "It makes no error here, so try it on more or harder samples."
    link = {"at": "interference"}
    stake = (held.count - held.hits) / held.count
    return Finding("confusion", number, claim, evidence, step, link, stake=stake)


def _imbalance(model: ModelContent) -> str:
    totals = model.interference.totals
    if not is_imbalanced(totals):
        return ""
    value, low, high = model.balanced_accuracy
    return (
        f" The largest class has {percent(totals.max() / totals.sum())} of the samples, so the "
        f"balanced accuracy, which counts every class alike, says more: it is {percent(value)} "
        f"({between(low, high)})."
    )


def _confusion(model: ModelContent, number: int) -> Iterator[Finding]:
    confusion, names = model.interference, class_words(model.class_names)
    confused = [pair for pair in model.ranked if confusion.errors(*pair)]
    if not confused:
        return
    worst = confused[0]
    a, b = sorted(worst, key=lambda own: -_taken(confusion, own, sum(worst) - own)[0])
    most = " most" * (len(model.ranked) > 1)
    claim = f"{model.name} confuses {names[a]} and {names[b]}{most}"
    ways = [
        f"{_share(int(confusion.counts[i, j]), int(confusion.totals[i]))} of {names[i]} "
        f"for {names[j]}"
        for i, j in ((a, b), (b, a))
    ]
    evidence = f"on the {model.samples} it takes {ways[0]}, and {ways[1]}.{_ties(model, confused)}"
    link = {"at": "pair", "pair": "-".join(map(str, worst))} if model.pairs else {}
    stake = confusion.errors(*worst) / confusion.totals.sum()
    step = _remedy(model, a, b)
    yield Finding(
        "confusion", number, claim, evidence, step, link or {"at": "interference"}, stake=stake
    )


def _taken(confusion: Interference, own: int, other: int) -> tuple[float, Interval]:
    """The share of one class that is taken for another, with its interval."""
    errors, total = int(confusion.counts[own, other]), int(confusion.totals[own])
    return errors / total, proportion_interval(errors, total)


def _ties(model: ModelContent, confused: list[Pair]) -> str:
    """The pairs whose intervals overlap the worst one's, which the samples do not rank below it."""
    confusion, names = model.interference, class_words(model.class_names)
    floor, tied = confusion.interval(*confused[0])[0], []
    for pair in confused[1:]:
        if confusion.interval(*pair)[1] < floor:
            break
        tied.append(f"{names[pair[0]]} / {names[pair[1]]}")
    if not tied:
        return " The next pair is clearly confused less." * (len(confused) > 1)
    rest = len(tied) - _NAMED_TIES
    more = [f"{rest} more pair{'s' * (rest > 1)}"] if rest > 0 else []
    listed = " and ".join([", ".join(tied[:_NAMED_TIES]), *more] if more else tied)
    return f" Within the intervals, {listed} may be confused as often."


def _remedy(model: ModelContent, a: int, b: int) -> str:
    """It names no cause: it says what the training samples add, and what that leaves open."""
    confusion = model.interference
    look = "Look at the pair's hardest samples" if model.pairs else "Look at these errors"
    step = f"{look} to see whether their labels can be told apart."
    training = model.confusions[-1]["train"] if len(model.accuracy) == 2 else None
    if training is None or not training.totals[[a, b]].all():
        return step
    if training.rate(a, b) >= confusion.rate(a, b) / 2:
        return f"It confuses them in training too. {step}"
    if training.interval(a, b)[1] >= confusion.interval(a, b)[0]:
        return step
    return (
        "It tells the two apart far better in training, so it has either memorised those samples "
        f"or the test samples differ from them. {look} to see which."
    )
