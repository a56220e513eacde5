"""A study's figures, from its stored runs and measures. Pictures are of the first seed."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from boundarylens import api, plot
from boundarylens.embedding.clouds import class_triple, decision_space
from boundarylens.embedding.interference import interference
from boundarylens.embedding.pair_map import pair_map
from boundarylens.errors import BoundaryLensError
from boundarylens.maps import BoundaryMap
from boundarylens.plot import canvas, curves, matrices, saving
from boundarylens.plot.trends import trends
from boundarylens.runs.checkpoint import Checkpoint
from boundarylens.runs.run import Run
from boundarylens.studies.results import Cell, Results, Sample
from boundarylens.studies.spec import Figure

_RESOLUTION = 150


class _Drawer:
    """One method for each kind of figure."""

    def __init__(self, figure: Figure, results: Results, folder: Path) -> None:
        self._figure, self._results, self._folder = figure, results, folder
        self._study = results.grid.study
        self._cells = results.grid.cells(figure.where)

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

    def _run(self, cell: Cell | None = None) -> Run:
        return Run(self._results.store / self._job(self._cells[0] if cell is None else cell).key)

    def _pair(self) -> Any:
        run = self._run()
        return (
            self._study.protocol.pair
            or interference(run.embedding(split=run.splits[-1])).worst(1)[0]
        )

    def _predecessor(self, run: Run) -> Checkpoint:
        """In a run that never got that far, the checkpoint halfway; its title says which."""
        kept = run.checkpoints
        reached = (
            c for c in kept if 100 * c.train_accuracy >= self._study.protocol.predecessor - 1e-9
        )
        return next(reached, kept[len(kept) // 2])

    def evolution(self) -> Any:
        followed = api.evolution(self._run(), *self._pair(), resolution=_RESOLUTION)
        plot.animate(followed, self._folder / f"{self._figure.name}.gif")
        return plot.evolution(followed)

    def class_maps(self) -> Any:
        run = self._run()
        checkpoint = self._predecessor(run)
        found = api.class_maps(run.embedding(checkpoint), self._pair()[0], resolution=_RESOLUTION)
        return plot.maps(found, columns=3, title=checkpoint.label)

    def _over_training(self, draw: Any, **options: Any) -> Any:
        run = self._run()
        shown = dict.fromkeys([self._predecessor(run), run.checkpoint()])
        figure = canvas.new_figure(4.6 * len(shown), 4)
        for place, checkpoint in enumerate(shown, 1):
            ax = figure.add_subplot(1, len(shown), place, **options)
            draw(run.embedding(checkpoint), ax=ax, legend=place == len(shown))
            ax.set_title(checkpoint.label, **canvas.font(10))
        return figure

    def decision_space(self) -> Any:
        return self._over_training(
            lambda e, **k: plot.decision_space(decision_space(e, *self._pair()), **k)
        )

    def triple(self) -> Any:
        run = self._run()
        last = run.embedding(split=run.splits[-1])
        pair = last.resolve(*self._pair())
        third = interference(last).nearest_third(pair, np.flatnonzero(last.counts))
        if third is None:
            raise BoundaryLensError("a triple needs three classes")
        a, b = pair
        return self._over_training(
            lambda e, **k: plot.triple(class_triple(e, a, b, third), **k), projection="3d"
        )

    def pair_maps(self) -> Any:
        panels, pair = [], self._pair()
        for cell in self._cells:
            run = self._run(cell)
            for checkpoint, split in (
                (self._predecessor(run), "train"),
                *((run.checkpoint(), s) for s in run.splits),
            ):
                axes = run.embedding(checkpoint)
                found = pair_map(
                    run.embedding(checkpoint, split), *pair, resolution=_RESOLUTION, axes=axes
                )
                title = f"epoch {checkpoint.epoch:g}, {found.accuracy:.1%} {split}"
                panels.append(
                    replace(found, title=f"{self._name(cell)}: {title}".removeprefix(": "))
                )
        return plot.maps(panels, columns=len(panels) // len(self._cells))

    def spectra(self) -> Any:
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

    def components(self) -> Any:
        pair = self._pair()
        return plot.components(
            {self._name(c): api.evolution(self._run(c), *pair, resolution=32) for c in self._cells}
        )

    def planes(self) -> Any:
        """A column for each cell; a row for each kind of triplet or, with one kind, each seed."""
        kinds, seeds = self._figure.triplets, self._study.seeds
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

    def matrix(self) -> Any:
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

    def curves(self) -> Any:
        axis = str(self._figure.x)
        place = list(self._study.axes).index(axis)
        series: dict[Cell, list[Cell]] = {}
        for cell in self._cells:
            series.setdefault((*cell[:place], "-", *cell[place + 1 :]), []).append(cell)

        def rows(measure: str, cells: list[Cell]) -> Any:
            found = (self._results.estimate(measure, [cell]) for cell in cells)
            return np.array([(each.value, each.low, each.high) for each in found])

        panels = {
            measure: {
                self._name(key, list(series)): rows(measure, cells) for key, cells in series.items()
            }
            for measure in self._figure.measures
        }
        return trends(axis, list(dict.fromkeys(cell[place] for cell in self._cells)), panels)


def draw_figure(figure: Figure, results: Results, folder: Path) -> str | None:
    """Write it as PNG and PDF. Returns why that was not possible, if it was not."""
    try:
        with saving.offscreen():
            drawn = getattr(_Drawer(figure, results, folder), figure.kind.replace("-", "_"))()
        for suffix in ("png", "pdf"):
            plot.save(drawn, folder / f"{figure.name}.{suffix}", dpi=130)
    except BoundaryLensError as error:
        return str(error)
    return None
