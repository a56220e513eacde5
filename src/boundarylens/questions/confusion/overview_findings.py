"""What the map of all the classes shows, and how far it can be trusted."""

from collections.abc import Iterator

from boundarylens.questions.confusion.result import ModelContent
from boundarylens.report.finding import Finding
from boundarylens.results.fidelity import loss_note
from boundarylens.results.intervals import proportion_interval
from boundarylens.results.wording import between, percent

_FAITHFUL = 0.9
_LEFT_WRONG = 1 / 3  # of the samples that a map of one colour gets wrong


def overview_findings(model: ModelContent, number: int) -> Iterator[Finding]:
    found = model.overviews[0].map if model.overviews else None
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
    yield Finding("confusion", number, claim, " ".join([evidence, *lost]), step, {"at": "overview"})
