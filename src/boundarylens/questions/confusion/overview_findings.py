"""What the map of all the classes shows, and how far it can be trusted."""

from collections.abc import Iterator

from boundarylens.questions.confusion.result import ModelContent
from boundarylens.report.finding import Finding
from boundarylens.results.intervals import proportion_interval
from boundarylens.results.wording import between, percent

_FAITHFUL = 0.9


def overview_findings(model: ModelContent, number: int) -> Iterator[Finding]:
    found = model.overviews[0].map if model.overviews else None
    if not (found and found.features and found.held and found.fidelity is not None):
        return
    count = len(found.points)
    interval = proportion_interval(round(found.fidelity * count), count)
    yield Finding(
        "confusion",
        number,
        f"The predictions of {model.name} move most with {' and '.join(found.features)}",
        "a map over them, with the other features held at a typical row, shows its prediction "
        f"for {percent(found.fidelity)} ({between(*interval)}) of {count:,} {model.samples}.",
        "Read its rule from that map."
        if found.fidelity >= _FAITHFUL
        else "Other features matter too, so read that map as one slice of the model.",
        {"at": "overview"},
    )
