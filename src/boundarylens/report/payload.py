"""The data behind the page, within a size budget. assets/contract.d.ts is its other half."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from matplotlib.colors import to_hex

from boundarylens.boundaries.feature_axes import cell_text
from boundarylens.data.arrays import Array
from boundarylens.embedding.clouds import Cloud
from boundarylens.embedding.interference import Interference
from boundarylens.measures import MEASURES
from boundarylens.plot.colors import class_color
from boundarylens.plot.regions import displayable
from boundarylens.report.catalog import Catalog, shown_columns, thumbnail
from boundarylens.report.content import Content, ModelContent, PlaneView
from boundarylens.report.exports import COLUMNS
from boundarylens.report.overview_payload import overview_payload
from boundarylens.report.packing import Packer
from boundarylens.report.pair_payload import HARDEST, grid_edges, hardest, pair_payload, subsample
from boundarylens.report.summary import forecast_numbers, score_differences
from boundarylens.results.maps import BoundaryMap
from boundarylens.results.scores import Score

CONTRACT_VERSION = 2
_POINT_FRAMES = 330_000  # about 5 MB
_FOLLOWED_POINTS = 1500  # for each class and split
_OTHER_POINTS = 120
_TRIPLE_POINTS = 500
_MATRIX_CLASSES = 100
_RANKED_PAIRS = 100
_ANCHOR_SIDE = 96


class Payload:
    def __init__(self, content: Content, points_per_class: int | None) -> None:
        self._packer, self.catalog = Packer(), Catalog()
        self._content = content
        self._quota = points_per_class or self._affordable_points()
        self.notes = list(content.notes)
        self.encoded = self._packer.encoded(self._build())

    def _affordable_points(self) -> int:
        views = [view for model in self._content.models for view in model.pairs if view.followed]
        for quota in range(_FOLLOWED_POINTS, 50, -50):
            sizes = (
                len(v.decisions) * min(len(r), 2 * quota) for v in views for r in v.rows.values()
            )
            if sum(sizes) <= _POINT_FRAMES:
                return quota
        return 50

    def _build(self) -> dict[str, Any]:
        content, inputs = self._content, self._content.inputs
        # Pictures go to the hardest samples, the worst pairs, the maps and the other pairs in turn.
        self._picture_hardest()
        models = [self._model(model) for model in content.models]
        for model, built in zip(content.models, models):
            built["overviews"] = [
                overview_payload(self._packer, self.catalog, each) for each in model.overviews
            ]
        for model, built in zip(content.models, models):
            built["pairs"] += self._pairs(model, followed=False)
            built["sources"] = {k: self.catalog.sources(each) for k, each in model.splits.items()}
        planes = [self._plane(view) for view in inputs.planes]
        self._note_omissions()
        comparison = inputs.comparison
        classes = max(len(model.class_names) for model in content.models)
        return {
            "version": CONTRACT_VERSION,
            "colors": [to_hex(color) for color in class_color(np.arange(max(256, classes)))],
            "catalog": self.catalog.description(),
            "models": models,
            "planes": planes,
            "measures": [_measure(key, found) for key, found in inputs.scores.items() if found],
            "comparison": comparison
            and {key: getattr(comparison, key) for key in ("names", "matrix", "low", "high")}
            | {"protocol": f"{comparison.protocol}, {comparison.queries[0]:,} queries a model"},
            "differences": score_differences(inputs),
            "provenance": content.provenance,
            "exportColumns": COLUMNS,
            "hardest": HARDEST,
            "rankedPairs": _RANKED_PAIRS,
        }

    def _picture_hardest(self) -> None:
        """Those of every last checkpoint come before those of the earlier ones."""
        views = [(model, view) for model in self._content.models for view in model.pairs]
        for back in range(1, 1 + max((len(view.decisions) for _, view in views), default=0)):
            for model, view in views:
                for name, rows in view.rows.items() if back <= len(view.decisions) else ():
                    chosen = rows[hardest(model, view, name, -back)]
                    self.catalog.entries(model.splits[name].samples, chosen)

    def _pairs(self, model: ModelContent, *, followed: bool) -> list[dict[str, Any]]:
        quota = self._quota if followed else _OTHER_POINTS
        views = (view for view in model.pairs if view.followed == followed)
        return [pair_payload(self._packer, self.catalog, model, view, quota) for view in views]

    def _model(self, model: ModelContent) -> dict[str, Any]:
        hard = {}
        for name, table in model.hard.items():
            entries = self.catalog.entries(model.splits[name].samples, table.rows)
            self.catalog.locate(model.splits[name], (sample.index for sample in table))
            hard[name] = [
                each | {"entry": entry} for each, entry in zip(model.hard_records(name), entries)
            ]
        return {
            "name": model.name,
            "classNames": model.class_names,
            "facts": model.facts,
            "splitTitles": {name: split.title for name, split in model.splits.items()},
            **self._confusions(model),
            "checkpoints": [asdict(each) | {"label": each.label} for each in model.checkpoints],
            "pairs": self._pairs(model, followed=True),
            "triples": [self._triple(cloud) for cloud in model.triples],
            "hard": hard,
            "forecasts": [
                forecast_numbers(found)
                | {key: getattr(found, key) for key in ("pairs", "training", "confusion")}
                | {"epoch": checkpoint and checkpoint.epoch}
                | {"headline": (checkpoint, found) == model.headline_forecast}
                for checkpoint, found in model.forecasts
            ],
        }

    def _confusions(self, model: ModelContent) -> dict[str, Any]:
        confusion = model.interference
        classes = np.flatnonzero(confusion.totals)
        if len(classes) > _MATRIX_CLASSES:
            self.notes.append(
                f"{model.name}: the matrix shows the {_MATRIX_CLASSES} most confused of "
                f"{len(classes):,} classes."
            )
            worst = dict.fromkeys([*(c for pair in model.ranked for c in pair), *classes.tolist()])
            classes = np.sort(list(worst)[:_MATRIX_CLASSES])
        frames = [
            {split: self._confusion(each, classes) for split, each in frame.items()}
            for frame in model.confusions
        ]
        return {"matrixClasses": classes, "confusions": frames}

    def _confusion(self, confusion: Interference, shown: Array) -> dict[str, Any]:
        """The counts that are not zero, among the `shown` classes and for the worst pairs."""
        cells, size = confusion.counts.tocoo(), len(confusion.totals)
        worst = [a * size + b for a, b in confusion.worst(_RANKED_PAIRS)]
        low, high = np.sort([cells.row, cells.col], axis=0).astype(np.int64)
        kept = np.isin([low, high], shown).all(axis=0) | np.isin(low * size + high, worst)
        columns = {"label": cells.row, "prediction": cells.col, "count": cells.data}
        packed = {key: self._packer.array(each[kept], "uint32") for key, each in columns.items()}
        return packed | {"totals": self._packer.array(confusion.totals, "uint32")}

    def _triple(self, cloud: Cloud) -> dict[str, Any]:
        # Without a pair's boundary, nearness to it is nearness to another class's centre.
        centres = np.array([cloud.points[cloud.labels == c].mean(axis=0) for c in cloud.classes])
        distances = np.linalg.norm(cloud.points[:, None] - centres, axis=2)
        own = cloud.labels[:, None] == np.array(cloud.classes)
        lead = np.where(own, np.inf, distances).min(axis=1) - distances[own]
        kept = subsample(cloud.rows, cloud.labels, lead, _TRIPLE_POINTS)
        return {
            "classes": cloud.classes,
            "total": len(cloud.rows),
            "labels": self._packer.array(cloud.labels[kept], "uint16"),
            "axes": [self._packer.quantised(column) for column in cloud.points[kept].T],
        }

    def _plane(self, view: PlaneView) -> dict[str, Any]:
        first, plane = view.maps[0], view.plane
        inputs: dict[str, Any]
        if first.images is not None:
            side = min(max(first.images.shape[2:]), _ANCHOR_SIDE)
            pixels = [np.asarray(thumbnail(image, side)) for image in displayable(first.images)]
            inputs = {
                "side": side,
                "pixels": [self._packer.array(each, "uint8") for each in pixels],
            }
        else:
            columns = shown_columns(plane.samples)
            cells = plane.anchors.reshape(3, -1)[:, list(columns.values())].tolist()
            rows = [
                [c if isinstance(c, float) and c == c else cell_text(c) for c in r] for r in cells
            ]
            inputs = {"columns": list(columns), "rows": rows}
        return {
            "kind": view.kind,
            "classNames": max((each.class_names for each in view.maps), key=len),
            "grid": grid_edges(first),
            "anchors": first.points,
            "anchorLabels": first.point_labels,
            "mislabeled": first.mislabeled,
            "maps": [self._regions(each) for each in view.maps],
            **inputs,
        }

    def _regions(self, result: BoundaryMap) -> dict[str, Any]:
        regions: dict[str, Any] = {"title": result.title, "queries": result.queries}
        regions["audit"] = str(result.audit)
        regions["labels"] = self._packer.array(result.labels, "uint16")
        if result.confidence is not None:
            regions["confidence"] = self._packer.array(np.round(100 * result.confidence), "uint8")
        if result.disputed is not None:
            regions["disputed"] = self._packer.array(result.disputed, "uint8")
        return regions

    def _note_omissions(self) -> None:
        models = self._content.models
        for followed, quota, which in (
            (True, self._quota, "worst"),
            (False, _OTHER_POINTS, "other"),
        ):
            sizes = [
                np.bincount(model.splits[name].labels[rows]).max()
                for model in models
                for view in model.pairs
                for name, rows in view.rows.items()
                if view.followed == followed
            ]
            if max(sizes, default=0) > quota:
                self.notes.append(
                    f"The {which} pairs draw up to {quota:,} samples a class and split: the "
                    "quarter nearest to or across the boundary, and the rest at random. Maps and "
                    "numbers use them all."
                )
        if any(
            model.checkpoints[1:] and not all(v.followed for v in model.pairs) for model in models
        ):
            self.notes.append("Only the worst pairs have a timeline; name others with --classes.")
        if self.catalog.left_out:
            self.notes.append("Some drawn samples have no picture or text, to keep the file small.")


def _measure(key: str, by_model: Mapping[str, Score]) -> dict[str, Any]:
    wording = ("name", "title", "description", "unit", "over", "centre")
    scores = [
        _score(f"{name}, {part}" if part else name, each) | {"isPart": bool(part)}
        for name, score in by_model.items()
        for part, each in {"": score, **score.parts}.items()
    ]
    return {field: getattr(MEASURES[key], field) for field in wording} | {"scores": scores}


def _score(name: str, score: Score) -> dict[str, Any]:
    facts = score.facts()
    del facts[score.protocol.measure]
    numbers = {key: getattr(score, key) for key in ("value", "low", "high")}
    return numbers | {"name": name, "values": np.round(score.values, 5), "facts": facts}
