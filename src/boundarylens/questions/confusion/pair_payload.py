"""A pair as the page takes it: a subsample of its points at each checkpoint, and their maps."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.plot.clouds import lanes
from boundarylens.questions.confusion.numbers import snapshot_numbers
from boundarylens.questions.confusion.result import Decisions, ModelContent, PairView, Split
from boundarylens.report.packing import Packer, grid_edges
from boundarylens.report.payload import Payload
from boundarylens.results.maps import BoundaryMap

_NEAR_SHARE = 0.25
_FLAT = 1e-6
HARDEST = 10  # of each pair, split and checkpoint are drawn, and have their pictures first


def subsample(rows: Array, labels: Array, lead: Array, quota: int) -> Array:
    """Positions of up to `quota` samples of each class: those that `lead` by least, and others.

    The others are chosen by their row alone, so that pairs with a class in common share pictures.

    >>> lead = np.array([5.0, -1, 7, 9, 8, 3])
    >>> kept = subsample(np.arange(6), np.array([0, 0, 0, 0, 0, 1]), lead, quota=4)
    >>> len(kept), 1 in kept, 5 in kept
    (5, True, True)
    """
    scrambled = rows.astype(np.uint64) * 2654435761 % 2**32
    kept = []
    for label in np.unique(labels):
        own = np.flatnonzero(labels == label)
        near = own[np.argsort(lead[own], kind="stable")[: int(_NEAR_SHARE * quota)]]
        others = np.setdiff1d(own, near)
        kept += [near, others[np.argsort(scrambled[others])[: quota - len(near)]]]
    chosen = np.concatenate(kept)
    return chosen[np.argsort(scrambled[chosen])]


def hardest(model: ModelContent, view: PairView, split: str, frame: int) -> Array:
    """Positions among the pair's rows of those farthest toward the other class."""
    second = model.splits[split].labels[view.rows[split]] == view.classes[1]
    gap = view.decisions[frame][split].gap
    return np.argsort(np.where(second, gap, -gap), kind="stable")[:HARDEST]


def _map(packer: Packer, result: BoundaryMap, kept: Array, rows: Array) -> dict[str, Any]:
    """A cell's byte: 128 if supported, plus how sure the second class is, in 128 steps."""
    assert result.classes and result.sureness is not None and result.supported is not None
    steps = np.minimum((result.sureness - 0.5) * 128, 63).astype(int)
    probability = np.where(result.labels == result.classes[1], 64 + steps, 63 - steps)
    (across, up), supported, grid = result.points.T, result.supported, grid_edges(result)
    if is_line := bool(np.ptp(up) <= _FLAT * np.ptp(across)):
        up, grid["y"] = lanes(np.asarray(result.point_labels == result.classes[1]), rows), [0, 1]
        middle = [len(result.y) // 2] * len(result.y)
        probability, supported = probability[middle], supported[middle]
    return {
        "x": packer.quantised(across[kept]),
        "y": packer.quantised(up[kept]),
        "inLanes": is_line,
        "grid": grid,
        "cells": packer.array(probability + 128 * supported, "uint8"),
        "fidelity": result.fidelity,
        "oneColor": result.one_color_fidelity,
    }


def _decision(
    packer: Packer, found: Decisions, kept: Array, heights: Array | None
) -> dict[str, Any]:
    """With `heights`, the second class's probability goes across: it is on the right in maps."""
    first, second = found.probabilities[kept].T
    x, y = (first, second) if heights is None else (second, heights[kept])
    return {"x": packer.quantised(x), "y": packer.quantised(y), "inLanes": heights is not None}


def pair_payload(
    page: Payload, model: ModelContent, view: PairView, quota: int, drawn: Mapping[Split, set[int]]
) -> dict[str, Any]:
    """The positions of the samples that it holds are added to `drawn`."""
    packer, catalog, splits = page.packer, page.catalog, {}
    for name, rows in view.rows.items():
        split, last = model.splits[name], view.decisions[-1][name]
        second = split.labels[rows] == view.classes[1]
        kept = subsample(rows, second, np.where(second, last.gap, -last.gap), quota)
        hard = [hardest(model, view, name, frame) for frame in range(len(view.decisions))]
        kept = np.append(kept, np.setdiff1d(np.concatenate(hard), kept))
        drawn[split].update(rows[kept].tolist())
        # The probabilities of a model's only two classes add up to one, and so lie on a line.
        frames, heights = [], lanes(second, rows) if len(model.class_names) == 2 else None
        for number, decisions in enumerate(each[name] for each in view.decisions):
            maps = view.snapshots[number].maps if view.snapshots else {}
            right = decisions.predictions == split.labels[rows]
            frame = {
                "prediction": packer.array(decisions.predictions[kept], "uint16"),
                "recall": [right[~second].mean(), right[second].mean()],
                "decision": _decision(packer, decisions, kept, heights),
                **{
                    kind: _map(packer, each, kept, rows)
                    for (kind, of), each in maps.items()
                    if of == name
                },
            }
            if "exact" not in frame:
                frame["gap"] = packer.quantised(decisions.gap[kept])
            frames.append(frame)
        splits[name] = {
            "total": len(rows),
            "index": packer.array(split.ids.index[rows[kept]], "uint32"),
            "second": packer.array(second[kept], "uint8"),
            "entry": packer.array(catalog.entries(split.samples, rows[kept]), "uint32"),
            "frames": frames,
        }
    measures = [
        snapshot_numbers(each, whole=False)
        | {"eigenvalues": packer.array(each.spectrum.eigenvalues, "float32")}
        for each in view.snapshots
    ]
    return {
        "classes": view.classes,
        "followed": view.followed,
        "boundary": view.decisions[-1]["train"].boundary,
        "splits": splits,
        "measures": measures,
    }
