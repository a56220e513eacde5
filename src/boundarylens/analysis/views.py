"""One view of the embedding as a file: what `boundarylens map` draws."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from boundarylens import api, plot
from boundarylens.analysis.subjects import Subject
from boundarylens.embedding.clouds import class_triple, decision_space
from boundarylens.embedding.complexity import complexity
from boundarylens.embedding.embedding import Embedding, warn_at_chance
from boundarylens.embedding.evolution import Evolution
from boundarylens.embedding.exact_view import exact_view
from boundarylens.embedding.forecast import forecast
from boundarylens.embedding.interference import interference
from boundarylens.embedding.pair_map import pair_map
from boundarylens.embedding.spectrum import spectrum
from boundarylens.errors import BoundaryLensError
from boundarylens.plot import animation, saving
from boundarylens.report.summary import forecast_numbers

FORMATS = (*saving.FORMATS, *animation.FORMATS, ".csv")
_MANY_MODELS = ("neighbors", "exact", "spectrum", "components", "complexity")
_CLASS_COUNTS = {"each-class": 1, "triple": 3, "interference": 0, "forecast": 0}

Numbers = dict[str, Any]


def check_request(view: str, suffix: str, models: int, classes: int) -> None:
    moving = suffix in animation.FORMATS
    wanted = _CLASS_COUNTS.get(view, 2)
    if (view == "hard") != (suffix == ".csv"):
        raise BoundaryLensError("the view 'hard', and only that one, is a table; end -o with .csv")
    if moving and view not in ("neighbors", "exact", "evolution"):
        raise BoundaryLensError(f"the view {view!r} cannot be animated; write .png, .pdf or .svg")
    if models > 1 and (moving or view not in _MANY_MODELS):
        raise BoundaryLensError("this view shows one model; name one")
    if classes not in (0, wanted):
        raise BoundaryLensError(f"the view {view!r} takes {wanted} classes, not {classes}")


@dataclass
class Request:
    subjects: Sequence[Subject]
    names: Sequence[str]
    split: str
    refit: bool
    neighbors: int
    resolution: int
    count: int | None

    @property
    def first(self) -> Subject:
        return self.subjects[0]

    @cached_property
    def pair(self) -> Sequence[Any]:
        """The named classes, or else the first model's worst pair."""
        worst = interference(self.first.held_out).worst(1)
        if not (self.names or worst):
            raise BoundaryLensError("the samples are of one class, so there is no pair to show")
        return self.names or worst[0]

    def shown(self, subject: Subject) -> Embedding:
        if self.split not in subject.measured:
            raise BoundaryLensError("the data has no test split; leave out --split test")
        return subject.measured[self.split]

    def axes(self, subject: Subject) -> Embedding | None:
        return None if self.refit else subject.measured["train"]

    def run(self, subject: Subject) -> str:
        if subject.run is None:
            raise BoundaryLensError(
                f"{subject.name} is not a run, so it has no history; name a run"
            )
        return f"{subject.run[0].path}@{subject.run[1].epoch}"

    def evolution(self, subject: Subject, view: str = "neighbors") -> Evolution:
        options: Any = {"split": self.split, "view": view, "resolution": self.resolution}
        return api.evolution(self.run(subject), *self.pair, **options)


def _maps(request: Request, view: Callable[..., Any]) -> tuple[Any, Numbers]:
    found = {
        each.name: view(
            request.shown(each),
            *request.pair,
            resolution=request.resolution,
            axes=request.axes(each),
        )
        for each in request.subjects
    }
    numbers = {name: asdict(complexity(each)) for name, each in found.items()}
    first, *others = found.values()
    if not others:
        return plot.map(first), numbers
    return plot.maps(
        [replace(m, title=name) for name, m in found.items()], title=first.title
    ), numbers


def _each_class(request: Request) -> tuple[Any, Numbers]:
    options: Any = {"count": request.count or 12, "resolution": request.resolution}
    options["axes"] = request.axes(request.first)
    return plot.maps(api.class_maps(request.shown(request.first), request.pair[0], **options)), {}


def _triple(request: Request) -> tuple[Any, Numbers]:
    embedding, classes = request.shown(request.first), list(request.pair)
    if len(classes) == 2:
        confusion = interference(request.first.held_out)
        classes.append(confusion.nearest_third(classes, np.flatnonzero(embedding.counts)))
    if classes[2] is None:
        raise BoundaryLensError("a triple needs three classes, but the data has two")
    return plot.triple(class_triple(embedding, *classes)), {}


def _spectra(request: Request) -> tuple[Any, Numbers]:
    found = {each.name: spectrum(request.shown(each), *request.pair) for each in request.subjects}
    keys = ("rank", "effective_rank", "condition_number", "first_component_accuracy")
    numbers = {
        name: {"first_eigenvalues": each.eigenvalues[:2].tolist()}
        | {k: getattr(each, k) for k in keys}
        for name, each in found.items()
    }
    return plot.spectra(found, accuracies=[s.held_out.accuracy for s in request.subjects]), numbers


def _forecast(request: Request) -> tuple[Any, Numbers]:
    """For RUN@40, that checkpoint's training overlap against the finished run's test confusion."""
    subject = request.first
    if "test" not in subject.measured:
        raise BoundaryLensError("the forecast needs a test split; pass data that has one")
    earlier = subject.run and subject.run[1] != subject.run[0].checkpoint()
    test = subject.run[0].embedding(split="test") if subject.run and earlier else subject.held_out
    found = forecast(subject.measured["train"], test)
    return plot.forecast(found), {"forecast": forecast_numbers(found)}


def _curves(request: Request, draw: Callable[..., Any]) -> tuple[Any, Numbers]:
    return draw({each.name: request.evolution(each) for each in request.subjects}), {}


_FIGURES: dict[str, Callable[[Request], tuple[Any, Numbers]]] = {
    "neighbors": lambda r: _maps(r, lambda *a, **k: pair_map(*a, neighbors=r.neighbors, **k)),
    "exact": lambda r: _maps(r, exact_view),
    "decision": lambda r: (plot.decision_space(decision_space(r.shown(r.first), *r.pair)), {}),
    "triple": _triple,
    "each-class": _each_class,
    "spectrum": _spectra,
    "interference": lambda r: (plot.interference(interference(r.first.held_out)), {}),
    "forecast": _forecast,
    "evolution": lambda r: (plot.evolution(r.evolution(r.first), count=r.count or 8), {}),
    "components": lambda r: _curves(r, plot.components),
    "complexity": lambda r: _curves(r, plot.complexity),
}


def write(request: Request, view: str, out: Path) -> Numbers:
    """Returns the numbers that go with the picture."""
    first, numbers = request.first, Numbers()
    for subject in request.subjects:
        warn_at_chance(subject.held_out, subject.name)
    if view == "hard":
        source = request.run(first) if first.run else request.shown(first)
        table = api.hard_samples(
            source, *request.names, count=request.count or 100, split=request.split
        )
        table.save(out)
        return {"samples": len(table)}
    if out.suffix.lower() in animation.FORMATS:
        plot.animate(request.evolution(first, "exact" if view == "exact" else "neighbors"), out)
    else:
        with saving.offscreen():
            drawn, numbers = _FIGURES[view](request)
        plot.save(drawn, out)
    if _CLASS_COUNTS.get(view) == 0:
        return numbers
    names = first.held_out.class_names
    return {"classes": [names[index] for index in first.held_out.resolve(*request.pair)]} | numbers
