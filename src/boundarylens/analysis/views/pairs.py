"""The views of an embedding, with a panel or a curve for each model."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from boundarylens import api, plot
from boundarylens.analysis.views.request import Drawn, Request
from boundarylens.embedding.clouds import class_triple, decision_space
from boundarylens.embedding.complexity import complexity
from boundarylens.embedding.evolution import Evolution
from boundarylens.embedding.exact_view import exact_view
from boundarylens.embedding.forecast import forecast
from boundarylens.embedding.interference import interference
from boundarylens.embedding.pair_map import pair_map
from boundarylens.embedding.spectrum import spectrum
from boundarylens.errors import BoundaryLensError
from boundarylens.inquiry.subjects import Subject
from boundarylens.plot import canvas
from boundarylens.questions.confusion.numbers import forecast_numbers

_UNSEEN_RESOLUTION = 32  # of maps that are made on the way, and not drawn


def _on_axes(request: Request, view: Callable[..., Any], subject: Subject, *classes: Any) -> Any:
    axes = None if request.options.get("refit") else subject.measured["train"]
    options = request.given("resolution", "neighbors", "count")
    return view(request.shown(subject), *classes, axes=axes, **options)


def _followed(request: Request, subject: Subject, **options: Any) -> Evolution:
    options = request.given("split", "resolution") | options
    return api.evolution(subject.require_run(), *request.classes, **options)


def _maps(request: Request, view: Callable[..., Any]) -> Drawn:
    found = [(s.name, _on_axes(request, view, s, *request.classes)) for s in request.subjects]
    numbers = {name: asdict(complexity(each)) for name, each in found}
    if len(found) == 1:
        return plot.map(found[0][1]), numbers
    panels = [replace(each, title=name) for name, each in found]
    return plot.maps(panels, title=found[0][1].title, **request.given("columns")), numbers


def _clouds(request: Request, draw: Any, cloud: Any, classes: Sequence[Any], **axes: Any) -> Drawn:
    count = len(request.subjects)
    if count == 1:
        return draw(cloud(request.shown(request.subjects[0]), *classes)), {}
    figure = canvas.new_figure(4.6 * count, 4)
    for place, subject in enumerate(request.subjects, 1):
        ax = figure.add_subplot(1, count, place, **axes)
        draw(cloud(request.shown(subject), *classes), ax=ax, legend=place == count)
        ax.set_title(canvas.plain(subject.name, 44), **canvas.font(10))
    return figure, {}


def neighbors(request: Request) -> Drawn:
    return _maps(request, pair_map)


def exact(request: Request) -> Drawn:
    return _maps(request, exact_view)


def frames(request: Request) -> Drawn:
    return _followed(request, request.subjects[0]), {}


def exact_frames(request: Request) -> Drawn:
    return _followed(request, request.subjects[0], view="exact"), {}


def each_class(request: Request) -> Drawn:
    (subject,) = request.subjects
    found = _on_axes(request, api.class_maps, subject, request.classes[0])
    return plot.maps(found, title=subject.name), {}


def decision(request: Request) -> Drawn:
    return _clouds(request, plot.decision_space, decision_space, request.classes)


def triple(request: Request) -> Drawn:
    last = request.subjects[-1]
    classes: list[Any] = list(last.held_out.resolve(*request.classes))
    if len(classes) == 2:
        among = np.flatnonzero(request.shown(last).counts)
        classes.append(interference(last.held_out).nearest_third(classes, among))
    if classes[2] is None:
        raise BoundaryLensError("a triple needs three classes, but the data has two")
    return _clouds(request, plot.triple, class_triple, classes, projection="3d")


def spectra(request: Request) -> Drawn:
    found = {s.name: spectrum(request.shown(s), *request.classes) for s in request.subjects}
    keys = ("rank", "effective_rank", "condition_number", "first_component_accuracy")
    numbers = {
        name: {"first_eigenvalues": each.eigenvalues[:2].tolist()}
        | {key: getattr(each, key) for key in keys}
        for name, each in found.items()
    }
    return plot.spectra(found, accuracies=[s.held_out.accuracy for s in request.subjects]), numbers


def confusion(request: Request) -> Drawn:
    (subject,) = request.subjects
    shown = request.shown(subject) if request.given("split") else subject.held_out
    return plot.interference(interference(shown)), {}


def confusion_forecast(request: Request) -> Drawn:
    """For RUN@40, that checkpoint's overlap against the finished run's test confusion."""
    subject, run = request.subjects[0], request.subjects[0].run
    if "test" not in subject.measured:
        raise BoundaryLensError("the forecast needs a test split; pass data that has one")
    earlier = run and run[1] != run[0].checkpoint()
    test = run[0].embedding(split="test") if run and earlier else subject.held_out
    found = forecast(subject.measured["train"], test)
    return plot.forecast(found), {"forecast": forecast_numbers(found)}


def predecessors(request: Request) -> Drawn:
    return plot.evolution(_followed(request, request.subjects[0]), **request.given("count")), {}


def components(request: Request) -> Drawn:
    found = {s.name: _followed(request, s, resolution=_UNSEEN_RESOLUTION) for s in request.subjects}
    return plot.components(found), {}


def complexities(request: Request) -> Drawn:
    return plot.complexity({s.name: _followed(request, s) for s in request.subjects}), {}


def hard_samples(request: Request) -> Drawn:
    (subject,) = request.subjects
    source: Any = subject.run or request.shown(subject)
    table = api.hard_samples(source, *request.named, **request.given("count", "split"))
    return table, {"samples": len(table)}
