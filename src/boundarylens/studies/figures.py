"""A study's figures, from its stored runs and measures. Pictures are of the first seed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from boundarylens import plot
from boundarylens.analysis import views
from boundarylens.analysis.views.request import HELD_OUT, Request
from boundarylens.data.load import load_data
from boundarylens.embedding.embedding import Embedding, embed
from boundarylens.embedding.interference import interference
from boundarylens.errors import BoundaryLensError
from boundarylens.inquiry.subjects import Subject
from boundarylens.models.load import load_model
from boundarylens.plot import canvas, curves, matrices, saving
from boundarylens.plot.trends import trends
from boundarylens.results.maps import BoundaryMap
from boundarylens.runs.run import Run
from boundarylens.studies.grid import Cell
from boundarylens.studies.results import Results, Sample
from boundarylens.studies.spec import Figure
from boundarylens.studies.work import finished_run
from boundarylens.training.batches import training_data

_SEEDS_SHOWN = 3
# A study file's names for the usual figures, and the moments of a run that each shows.
_OF_RUNS: dict[str, tuple[str, list[str]]] = {
    "evolution": ("evolution", ["last"]),
    "class-maps": ("each-class", ["predecessor"]),
    "decision-space": ("decision", ["predecessor", "last"]),
    "triple": ("triple", ["predecessor", "test"]),
    "pair-maps": ("neighbors", ["predecessor", "last", "test"]),
    "components": ("components", ["last"]),
}


class _StudyFigure:
    """Either a view of the runs, or one of the kinds that are drawn from the stored measures."""

    def __init__(self, figure: Figure, results: Results) -> None:
        self._figure, self._results = figure, results
        self._study, self._cells = results.grid.study, results.grid.cells(figure.where)
        if not self._cells:
            raise BoundaryLensError("its where selects no runs")
        self._view, self._moments = _OF_RUNS.get(figure.kind, ("", []))
        self._origin = cache(self._origin_of)

    def draw(self, folder: Path) -> Any:
        if not self._view:
            return getattr(self, f"_{self._figure.kind}")()
        request = self._request()
        if self._view == "evolution":
            animated = views.view_for(self._view, ".gif")
            views.write(animated, request, folder / f"{self._figure.name}.gif")
        return views.view_for(self._view, ".png").draw(request)[0]

    def _request(self) -> Request:
        cells = self._cells if self._view in ("neighbors", "components") else self._cells[:1]
        moments = self._moments
        if moments[1:] and any(isinstance(self._origin(cell), dict) for cell in cells):
            moments = moments[1:]  # a model without a run has no predecessor
        subjects = [self._subject(cell, moment) for cell in cells for moment in moments]
        pair: Any = self._study.protocol.pair
        pair = pair or interference(self._subject(cells[0], "test").held_out).worst(1)[0]
        split = HELD_OUT if self._view == "neighbors" else "train"
        return Request(subjects, pair, {"split": split, "resolution": 150, "columns": len(moments)})

    def _name(self, cell: Cell, cells: Sequence[Cell] | None = None) -> str:
        """The levels in which this cell differs from the others."""
        varied = [n for n, levels in enumerate(zip(*cells or self._cells)) if len(set(levels)) > 1]
        axes = list(self._study.axes)
        return ", ".join(
            f"{axes[n].replace('_', ' ')} {cell[n]}" if cell[n][0].isdigit() else cell[n]
            for n in varied
        )

    def _job(self, cell: Cell, seed: int | None = None) -> Any:
        return self._results.trials[cell, self._study.seeds[0] if seed is None else seed].job

    def _origin_of(self, cell: Cell) -> Run | dict[str, Embedding]:
        """A cell's run or, for a listed model without one, its embeddings."""
        job = self._job(cell)
        if not job.listed:
            return Run(self._results.store / job.key)
        model = load_model(job.listed.model, device=job.recipe.device)
        if run := finished_run(model):
            return run
        data = training_data(load_data(job.recipe.data), job.recipe)
        return {k: embed(model, s) for k, s in (("train", data.train), ("test", data.test)) if s}

    def _subject(self, cell: Cell, moment: str) -> Subject:
        run = self._origin(cell)
        if isinstance(run, dict):
            splits = dict(list(run.items())[: 2 if moment == "test" else 1])
            shown = list(splits)[-1]
            name = f"{self._name(cell)}: {splits[shown].accuracy:.1%} {shown}"
            return Subject(name.removeprefix(": "), measured=splits)
        kept, wanted = run.checkpoints, self._study.protocol.predecessor - 1e-9
        # A run that never got that far shows the checkpoint halfway; its title says which.
        reached = (c for c in kept if 100 * c.train_accuracy >= wanted)
        at = next(reached, kept[len(kept) // 2]) if moment == "predecessor" else run.checkpoint()
        splits = {s: run.embedding(at, s) for s in run.splits[: 2 if moment == "test" else 1]}
        name, shown = at.label, list(splits)[-1]
        if self._view == "neighbors":
            name = f"{self._name(cell)}: epoch {at.epoch:g}, {splits[shown].accuracy:.1%} {shown}"
        name = self._name(cell) if self._view == "components" else name.removeprefix(": ")
        return Subject(name, run=(run, at), measured=splits)

    def _spectra(self) -> Any:
        found = {}
        for cell in self._cells:
            if numbers := self._results.numbers(self._job(cell)):
                accuracy = self._results.mean(
                    "test_accuracy", [cell], Sample(self._study.seeds[:1])
                )
                ranks = f"rank {numbers['rank']} ({numbers['paper_rank']})"
                found[f"{canvas.plain(self._name(cell))}: {accuracy:.1%}, {ranks}"] = numbers[
                    "eigenvalues"
                ]
        if not found:
            raise BoundaryLensError("none of its runs was measured")
        return curves.eigenvalue_curves(None, found, "Test accuracy, rank (at Yao's tolerance)")

    def _planes(self) -> Any:
        """A column for each cell; a row for each kind of triplet or, with one kind, each seed."""
        kinds, seeds = self._figure.triplets, self._results.grid.seeds(self._cells)[:_SEEDS_SHOWN]
        rows = (
            [(k, seeds[0], k) for k in kinds]
            if kinds[1:]
            else [(kinds[0], s, f"seed {s}") for s in seeds]
        )
        panels = []
        for kind, seed, label in rows:
            for cell in self._cells:
                file = self._job(cell, seed).measures_folder(self._results.store) / f"{kind}.npz"
                panels.append(
                    replace(
                        BoundaryMap.load(file),
                        title=f"{self._name(cell)}, {label}".removeprefix(", "),
                    )
                )
        return plot.maps(panels, columns=len(self._cells))

    def _matrix(self) -> Any:
        found = [
            [self._results.estimate("reproducibility", [a], [b]) for b in self._cells]
            for a in self._cells
        ]
        value, low, high = np.array([[(e.value, e.low, e.high) for e in row] for row in found]).T
        if np.isnan(value).all():
            raise BoundaryLensError("reproducibility needs two seeds")
        return matrices.agreement_matrix(
            None, [self._name(c) for c in self._cells], value, (high - low) / 2
        )

    def _curves(self) -> Any:
        axis = str(self._figure.x)
        place = list(self._study.axes).index(axis)
        levels = [
            level for level in self._study.axes[axis] if any(c[place] == level for c in self._cells)
        ]
        series: dict[Cell, list[Cell]] = {}
        for cell in self._cells:
            series.setdefault((*cell[:place], "-", *cell[place + 1 :]), []).append(cell)

        def rows(measure: str, cells: list[Cell]) -> Any:
            table = np.full((len(levels), 3), np.nan)  # a cell that is left out has no point
            for cell in cells:
                found = self._results.estimate(measure, [cell])
                table[levels.index(cell[place])] = found.value, found.low, found.high
            return table

        panels = {
            measure: {
                self._name(key, list(series)): rows(measure, cells) for key, cells in series.items()
            }
            for measure in self._figure.measures
        }
        return trends(axis, levels, panels)


def draw_figure(figure: Figure, results: Results, folder: Path) -> str | None:
    """Write it as PNG and PDF. Returns why that was not possible, if it was not."""
    try:
        with saving.offscreen():
            drawn = _StudyFigure(figure, results).draw(folder)
        for suffix in ("png", "pdf"):
            plot.save(drawn, folder / f"{figure.name}.{suffix}", dpi=130)
    except BoundaryLensError as error:
        return str(error)
    return None
