"""The confusions and the pairs as the page takes them, within a size budget."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.data.identities import Identities
from boundarylens.embedding.clouds import Cloud
from boundarylens.embedding.interference import Interference
from boundarylens.questions.confusion.numbers import forecast_numbers
from boundarylens.questions.confusion.pair_payload import HARDEST, hardest, pair_payload, subsample
from boundarylens.questions.confusion.result import ModelContent, Split
from boundarylens.report.catalog import Catalog
from boundarylens.report.markup import Html
from boundarylens.report.packing import Packer
from boundarylens.report.payload import Payload

_POINT_FRAMES = 330_000  # about 5 MB
FOLLOWED_POINTS = 1500  # for each class and split
_OTHER_POINTS = 120
_TRIPLE_POINTS = 400
_MATRIX_CLASSES = 100
_RANKED_PAIRS = 100


def view(models: Sequence[ModelContent], page: Payload) -> Html:
    """Pictures go to the hardest samples, the worst pairs and the other pairs in turn."""
    quota = page.points_per_class or _affordable_points(models)
    exportable: dict[Split, set[int]] = defaultdict(set)

    def pairs(model: ModelContent, *, followed: bool) -> list[dict[str, Any]]:
        views = (view for view in model.pairs if view.followed == followed)
        most = quota if followed else _OTHER_POINTS
        return [pair_payload(page, model, view, most, exportable) for view in views]

    _picture_hardest(models, page.catalog)
    built = page.data["models"]
    for model, own in zip(models, built):
        own |= _model(model, page) | {"pairs": pairs(model, followed=True)}
    for model, own in zip(models, built):
        own["pairs"] += pairs(model, followed=False)
        for name, table in model.hard.items():
            exportable[model.splits[name]].update(table.rows.tolist())
        own["sources"] = {
            k: sources(each.ids, exportable[each]) for k, each in model.splits.items()
        }
    page.notes += _omissions(models, quota)
    page.data |= {"hardest": HARDEST, "rankedPairs": _RANKED_PAIRS}
    return Html(Path(__file__).with_suffix(".html").read_text("utf-8"))


def sources(ids: Identities, positions: set[int]) -> list[list[Any]]:
    """The index, row and file of each of these samples, unless its index says all."""
    records = map(ids.record, positions)
    return sorted(
        [*each.values()] for each in records if each["file"] or each["row"] != each["index"]
    )


def _affordable_points(models: Sequence[ModelContent]) -> int:
    views = [view for model in models for view in model.pairs if view.followed]
    for quota in range(FOLLOWED_POINTS, 50, -50):
        sizes = (len(v.decisions) * min(len(r), 2 * quota) for v in views for r in v.rows.values())
        if sum(sizes) <= _POINT_FRAMES:
            return quota
    return 50


def _picture_hardest(models: Sequence[ModelContent], catalog: Catalog) -> None:
    """Those of every last checkpoint come before those of the earlier ones."""
    views = [(model, view) for model in models for view in model.pairs]
    for back in range(1, 1 + max((len(view.decisions) for _, view in views), default=0)):
        for model, view in views:
            for name, rows in view.rows.items() if back <= len(view.decisions) else ():
                chosen = rows[hardest(model, view, name, -back)]
                catalog.entries(model.splits[name].samples, chosen)


def _model(model: ModelContent, page: Payload) -> dict[str, Any]:
    hard = {}
    for name, table in model.hard.items():
        entries = page.catalog.entries(model.splits[name].samples, table.rows)
        hard[name] = [
            each | {"entry": entry} for each, entry in zip(model.hard_records(name), entries)
        ]
    return {
        **_confusions(page, model),
        "checkpoints": [asdict(each) | {"label": each.label} for each in model.checkpoints],
        "triples": [triple_payload(page.packer, cloud) for cloud in model.triples],
        "hard": hard,
        "forecasts": [
            forecast_numbers(found)
            | {key: getattr(found, key) for key in ("pairs", "training", "confusion")}
            | {"epoch": checkpoint and checkpoint.epoch}
            for checkpoint, found in model.forecasts
        ],
    }


def _confusions(page: Payload, model: ModelContent) -> dict[str, Any]:
    confusion = model.interference
    classes = np.flatnonzero(confusion.totals)
    if len(classes) > _MATRIX_CLASSES:
        page.notes.append(
            f"{model.name}: the matrix shows the {_MATRIX_CLASSES} most confused of "
            f"{len(classes):,} classes."
        )
        worst = dict.fromkeys([*(c for pair in model.ranked for c in pair), *classes.tolist()])
        classes = np.sort(list(worst)[:_MATRIX_CLASSES])
    frames = [
        {split: _confusion(page.packer, each, classes) for split, each in frame.items()}
        for frame in model.confusions
    ]
    return {"matrixClasses": classes, "confusions": frames}


def _confusion(packer: Packer, confusion: Interference, shown: Array) -> dict[str, Any]:
    """The counts that are not zero, among the `shown` classes and for the worst pairs."""
    cells, size = confusion.counts.tocoo(), len(confusion.totals)
    worst = [a * size + b for a, b in confusion.worst(_RANKED_PAIRS)]
    low, high = np.sort([cells.row, cells.col], axis=0).astype(np.int64)
    kept = np.isin([low, high], shown).all(axis=0) | np.isin(low * size + high, worst)
    columns = {"label": cells.row, "prediction": cells.col, "count": cells.data}
    packed = {key: packer.array(each[kept], "uint32") for key, each in columns.items()}
    return packed | {"totals": packer.array(confusion.totals, "uint32")}


def triple_payload(packer: Packer, cloud: Cloud) -> dict[str, Any]:
    # Without a pair's boundary, nearness to it is nearness to another class's centre.
    centres = np.array([cloud.points[cloud.labels == c].mean(axis=0) for c in cloud.classes])
    distances = np.linalg.norm(cloud.points[:, None] - centres, axis=2)
    own = cloud.labels[:, None] == np.array(cloud.classes)
    lead = np.where(own, np.inf, distances).min(axis=1) - distances[own]
    kept = subsample(cloud.rows, cloud.labels, lead, _TRIPLE_POINTS)
    return {
        "classes": cloud.classes,
        "total": len(cloud.rows),
        "labels": packer.array(cloud.labels[kept], "uint16"),
        "axes": [packer.quantised(column) for column in cloud.points[kept].T],
    }


def _omissions(models: Sequence[ModelContent], most: int) -> Iterator[str]:
    for followed, quota, which in (
        (True, most, "worst"),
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
            yield (
                f"The {which} pairs draw up to {quota:,} samples a class and split: the "
                "quarter nearest to or across the boundary, and the rest at random. Maps and "
                "numbers use them all."
            )
    if any(model.checkpoints[1:] and not all(v.followed for v in model.pairs) for model in models):
        yield ("Only the worst pairs have a timeline; name others with --classes.")
