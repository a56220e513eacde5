"""The feature maps and data maps that `boundarylens map` draws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from boundarylens import api, plot
from boundarylens.analysis.overview import data_space
from boundarylens.analysis.subjects import Subject
from boundarylens.boundaries.data_map import data_maps
from boundarylens.data.samples import Samples
from boundarylens.embedding.embedding import warn_at_chance
from boundarylens.errors import BoundaryLensError
from boundarylens.plot import animation, saving
from boundarylens.report.summary import map_numbers
from boundarylens.results.maps import BoundaryMap

VIEWS = ("feature", "feature-grid", "data")


def opening_view(subjects: Sequence[Subject], suffix: str) -> str:
    """The worst pair's map if every model has an embedding, and otherwise a map that needs none."""
    if all(each.held_out.features is not None for each in subjects):
        return "neighbors"
    tables = all(s.classifier and s.data and s.data.train.quantities is not None for s in subjects)
    return "feature" if tables and suffix not in animation.FORMATS else "data"


@dataclass(frozen=True)
class WholeFigures:
    """`features` and `at` are as they were typed."""

    subjects: Sequence[Subject]
    split: str
    resolution: int | None
    count: int | None
    features: Sequence[str] | None
    at: Sequence[str] | None
    exact: bool
    seed: int

    def write(self, view: str, out: Path) -> dict[str, Any]:
        for subject in self.subjects:
            warn_at_chance(subject.held_out, subject.name)
            subject.embedding(self.split)  # refuses a split that is not there
        if out.suffix.lower() in animation.FORMATS:
            plot.animate(found := self._evolution(), out)
        else:
            found = self._data_maps() if view == "data" else self._feature_maps(view)
            with saving.offscreen():
                plot.save(plot.maps(found) if found[1:] else plot.map(found[0]), out)
        titles = (
            " / ".join(m.features or ()) if view == "feature-grid" else m.title for m in found
        )
        return {title: map_numbers(each) for title, each in zip(titles, found)}

    def _evolution(self) -> list[BoundaryMap]:
        run = self.subjects[0].require_run()
        options: Any = {"count": self.count or 12, "resolution": self.resolution or 300}
        return api.data_evolution(run, split=self.split, seed=self.seed, **options)

    def _data_maps(self) -> list[BoundaryMap]:
        """Several models' maps share a layout as far as they can, if they show the same samples."""
        spaces = [data_space(subject, self.split) for subject in self.subjects]
        sets = [spaces] if len({len(s.embedding) for s in spaces}) == 1 else [[s] for s in spaces]
        found = (m for each in sets for m in data_maps(each, self.seed, self.resolution or 300))
        return [replace(each, title=subject.name) for each, subject in zip(found, self.subjects)]

    def _feature_maps(self, view: str) -> list[BoundaryMap]:
        models = {subject.name: subject.classifier for subject in self.subjects}
        samples = getattr(self.subjects[0].data, self.split, None)
        if samples is None or None in models.values():
            raise BoundaryLensError("a feature map needs the model itself and --data; pass both")
        options: Any = {"at": self._held(samples), "exact": self.exact}
        options |= {"resolution": self.resolution} if self.resolution else {}
        if view == "feature-grid":
            return api.feature_grid(
                self.subjects[0].classifier, samples, count=self.count or 6, **options
            )
        features = [_column(text, samples) for text in self.features or ()] or None
        return api.feature_maps(models, samples, features, **options)

    def _held(self, samples: Samples) -> int | dict[Any, str | None] | None:
        if not self.at or (len(self.at) == 1 and self.at[0].isdecimal()):
            return int(self.at[0]) if self.at else None
        if not all("=" in text for text in self.at):
            raise BoundaryLensError(
                "--at takes a row's position, as in 17, or values, as in age=40"
            )
        pairs = (text.split("=", 1) for text in self.at)
        return {_column(name, samples): value or None for name, value in pairs}


def _column(text: str, samples: Samples) -> str | int:
    """A name first, and then a position."""
    return int(text) if text.isdecimal() and text not in (samples.columns or ()) else text
