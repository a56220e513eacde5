"""The figures that `boundarylens map` and studies draw, by name."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from boundarylens import api, plot
from boundarylens.analysis.subjects import Subject
from boundarylens.analysis.whole_figures import VIEWS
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
from boundarylens.plot import animation, canvas, saving
from boundarylens.report.summary import forecast_numbers

FORMATS = (*saving.FORMATS, *animation.FORMATS, ".csv")
_MANY_MODELS = (
    "feature",
    "data",
    "neighbors",
    "exact",
    "decision",
    "triple",
    "spectrum",
    "components",
    "complexity",
)
_CLASS_COUNTS = {"each-class": 1, "triple": 3, "interference": 0, "forecast": 0} | dict.fromkeys(
    VIEWS, 0
)


def check_request(view: str, suffix: str, models: int, classes: int) -> None:
    moving = suffix in animation.FORMATS
    wanted = _CLASS_COUNTS.get(view, 2)
    if (view == "hard") != (suffix == ".csv"):
        raise BoundaryLensError("the view 'hard', and only that one, is a table; end -o with .csv")
    if moving and view not in ("neighbors", "exact", "evolution", "data"):
        raise BoundaryLensError(f"the view {view!r} cannot be animated; write .png, .pdf or .svg")
    if models > 1 and (moving or view not in _MANY_MODELS):
        raise BoundaryLensError("this view shows one model; name one")
    if classes not in (0, wanted):
        raise BoundaryLensError(f"the view {view!r} takes {wanted} classes, not {classes}")


@dataclass
class Figures:
    """A method for each kind of figure, with a panel or a curve for each subject.

    Drawing leaves the `numbers` that go with the picture.
    """

    subjects: Sequence[Subject]
    names: Sequence[Any]
    split: str = "train"
    refit: bool = False
    neighbors: int = 10
    resolution: int = 200
    count: int | None = None
    columns: int | None = None
    numbers: dict[str, Any] = field(default_factory=dict)

    def draw(self, kind: str) -> Any:
        with saving.offscreen():
            return getattr(self, f"_{kind.replace('-', '_')}")()

    def write(self, kind: str, out: Path) -> dict[str, Any]:
        first = self.subjects[0]
        for subject in self.subjects:
            warn_at_chance(subject.held_out, subject.name)
        if kind == "hard":
            source: Any = first.run or self._shown(first)
            table = api.hard_samples(source, *self.names, count=self.count or 100, split=self.split)
            table.save(out)
            return {"samples": len(table)}
        if out.suffix.lower() in animation.FORMATS:
            plot.animate(self._followed(first, "exact" if kind == "exact" else "neighbors"), out)
        else:
            plot.save(self.draw(kind), out)
        if _CLASS_COUNTS.get(kind) == 0:
            return self.numbers
        names = [first.held_out.class_names[c] for c in first.held_out.resolve(*self._pair)]
        return {"classes": names} | self.numbers

    @cached_property
    def _pair(self) -> Sequence[Any]:
        """The named classes, or else the first model's worst pair."""
        worst = interference(self.subjects[0].held_out).worst(1)
        if not (self.names or worst):
            raise BoundaryLensError("the samples are of one class, so there is no pair to show")
        return self.names or worst[0]

    def _shown(self, subject: Subject) -> Embedding:
        return subject.embedding(self.split)

    def _on_axes(self, view: Callable[..., Any], subject: Subject, *classes: Any) -> Any:
        axes = None if self.refit else subject.measured["train"]
        return view(self._shown(subject), *classes, resolution=self.resolution, axes=axes)

    def _followed(self, subject: Subject, view: str = "neighbors") -> Evolution:
        options: Any = {"split": self.split, "view": view, "resolution": self.resolution}
        return api.evolution(subject.require_run(), *self._pair, **options)

    def _maps(self, view: Callable[..., Any]) -> Any:
        found = [(each.name, self._on_axes(view, each, *self._pair)) for each in self.subjects]
        self.numbers = {name: asdict(complexity(each)) for name, each in found}
        if len(found) == 1:
            return plot.map(found[0][1])
        panels = [replace(each, title=name) for name, each in found]
        return plot.maps(panels, title=found[0][1].title, columns=self.columns)

    def _clouds(self, draw: Any, cloud: Any, classes: Sequence[Any], **options: Any) -> Any:
        count = len(self.subjects)
        if count == 1:
            return draw(cloud(self._shown(self.subjects[0]), *classes))
        figure = canvas.new_figure(4.6 * count, 4)
        for place, subject in enumerate(self.subjects, 1):
            ax = figure.add_subplot(1, count, place, **options)
            draw(cloud(self._shown(subject), *classes), ax=ax, legend=place == count)
            ax.set_title(canvas.plain(subject.name, 44), **canvas.font(10))
        return figure

    def _neighbors(self) -> Any:
        return self._maps(partial(pair_map, neighbors=self.neighbors))

    def _exact(self) -> Any:
        return self._maps(exact_view)

    def _each_class(self) -> Any:
        view, first = partial(api.class_maps, count=self.count or 12), self.subjects[0]
        return plot.maps(self._on_axes(view, first, self._pair[0]), title=first.name)

    def _decision(self) -> Any:
        return self._clouds(plot.decision_space, decision_space, self._pair)

    def _triple(self) -> Any:
        last = self.subjects[-1]
        classes: list[Any] = list(last.held_out.resolve(*self._pair))
        if len(classes) == 2:
            among = np.flatnonzero(self._shown(last).counts)
            classes.append(interference(last.held_out).nearest_third(classes, among))
        if classes[2] is None:
            raise BoundaryLensError("a triple needs three classes, but the data has two")
        return self._clouds(plot.triple, class_triple, classes, projection="3d")

    def _spectrum(self) -> Any:
        found = {each.name: spectrum(self._shown(each), *self._pair) for each in self.subjects}
        keys = ("rank", "effective_rank", "condition_number", "first_component_accuracy")
        for name, each in found.items():
            first = {"first_eigenvalues": each.eigenvalues[:2].tolist()}
            self.numbers[name] = first | {key: getattr(each, key) for key in keys}
        return plot.spectra(found, accuracies=[each.held_out.accuracy for each in self.subjects])

    def _interference(self) -> Any:
        return plot.interference(interference(self.subjects[0].held_out))

    def _forecast(self) -> Any:
        """For RUN@40, that checkpoint's overlap against the finished run's test confusion."""
        subject, run = self.subjects[0], self.subjects[0].run
        if "test" not in subject.measured:
            raise BoundaryLensError("the forecast needs a test split; pass data that has one")
        earlier = run and run[1] != run[0].checkpoint()
        test = run[0].embedding(split="test") if run and earlier else subject.held_out
        found = forecast(subject.measured["train"], test)
        self.numbers = {"forecast": forecast_numbers(found)}
        return plot.forecast(found)

    def _evolution(self) -> Any:
        return plot.evolution(self._followed(self.subjects[0]), count=self.count or 8)

    def _components(self) -> Any:
        return plot.components({each.name: self._followed(each) for each in self.subjects})

    def _complexity(self) -> Any:
        return plot.complexity({each.name: self._followed(each) for each in self.subjects})
