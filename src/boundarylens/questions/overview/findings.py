"""What each model predicts, what its map shows, and how far that can be trusted."""

from collections.abc import Iterator, Sequence

import numpy as np

from boundarylens.questions.overview.result import Outline
from boundarylens.report.finding import Finding
from boundarylens.results.fidelity import loss_note
from boundarylens.results.intervals import proportion_interval
from boundarylens.results.wording import between, class_words, percent

_FAITHFUL = 0.9
_LEFT_WRONG = 1 / 3  # of the samples that a map of one colour gets wrong


def findings(models: Sequence[Outline]) -> Iterator[Finding]:
    for number, model in enumerate(models):
        if not model.is_labelled:
            yield _predictions(model, number)
        yield from _feature_map(model, number)


def _predictions(model: Outline, number: int) -> Finding:
    counts, names = model.predicted, class_words(model.class_names)
    total, first = int(counts.sum()), int(counts.argmax())
    claim = (
        f"The commonest prediction of {model.name} is {names[first]}, for "
        f"{percent(counts[first] / total)} of {total:,} samples"
    )
    evidence = "they have no labels, so its accuracy is unknown."
    if unused := int(np.sum(counts == 0)):
        evidence += f" It never predicts {unused:,} of its {len(counts):,} classes."
    step = (
        "To estimate that, use boundarylens drift with labelled samples. If a column does hold the "
        "labels, name it with --label (label=)."
    )
    return Finding("boundaries", number, claim, evidence, step, {"at": "overview"}, stake=1)


def _feature_map(model: Outline, number: int) -> Iterator[Finding]:
    found = model.maps[0].map if model.maps else None
    if not (found and found.features and found.held):
        return
    fidelity, blank, count = found.fidelity, found.one_color_fidelity, len(found.points)
    assert fidelity is not None and blank is not None
    low, high = proportion_interval(round(fidelity * count), count)
    evidence = (
        "a map over them, with the other features held at a typical row, shows its prediction "
        f"for {percent(fidelity)} ({between(low, high)}) of {count:,} {model.samples}, where a "
        f"map of one colour would show {percent(blank)}."
    )
    lost = loss_note(found)
    if blank == 1:
        step = "It predicts one class for all of them, so the map says little."
    elif lost or low <= blank:
        step = "Do not read its rule from that map; the data map uses every feature."
    elif fidelity >= _FAITHFUL and 1 - fidelity <= _LEFT_WRONG * (1 - blank):
        step = "Read its rule from that map."
    else:
        step = "Other features matter too, so read that map as one slice of the model."
    claim = f"The predictions of {model.name} move most with {' and '.join(found.features)}"
    yield Finding(
        "boundaries", number, claim, " ".join([evidence, *lost]), step, {"at": "overview"}
    )
