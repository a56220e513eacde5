"""A feature map or a data map as the page takes it."""

from typing import Any

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.plot.canvas import extent
from boundarylens.plot.stretching import is_stretched, round_marks, to_cells
from boundarylens.plot.whole_maps import cell_strength, name_places, spread_points
from boundarylens.questions.overview.result import Overview
from boundarylens.report.catalog import NO_ENTRY
from boundarylens.report.payload import Payload
from boundarylens.results.maps import BoundaryMap

_DRAWN, _PICTURED = 10_000, 2500
_MARKS = 6


def as_drawn(found: BoundaryMap, points: Array) -> tuple[Array, list[float], list[Any]]:
    """The page draws a stretched axis in cells, and writes its values at the marks' places."""
    edges, marks = list(extent(found)), list[Any]([None, None])
    for axis, ticks in enumerate((found.x, found.y)):
        if is_stretched(ticks):
            points[:, axis] = to_cells(ticks, points[:, axis])
            edges[2 * axis : 2 * axis + 2] = -0.5, len(ticks) - 0.5
            own = round_marks(ticks, _MARKS)
            marks[axis] = list(zip(to_cells(ticks, list(own)).tolist(), own.values()))
    return points, edges, marks


def overview_payload(page: Payload, overview: Overview, share: float) -> dict[str, Any]:
    """Its samples' pictures take at most a `share` of the page's room for them."""
    packer, catalog = page.packer, page.catalog
    found: Any = overview.map
    kept = np.random.default_rng(0).permutation(len(found.points))[:_DRAWN]
    # Errors come last, so that they are drawn on top and are the first to get their pictures.
    kept = kept[
        np.argsort(found.point_labels[kept] != found.point_predictions[kept], kind="stable")
    ]
    entries = np.full(len(kept), NO_ENTRY)
    entries[::-1][:_PICTURED] = catalog.entries(
        overview.samples, found.point_rows[kept[::-1][:_PICTURED]], share
    )
    points, edges, marks = as_drawn(found, spread_points(found)[kept])
    thinned = (
        [f"{len(kept):,} of them, chosen at random, are drawn."]
        if len(kept) < len(found.points)
        else []
    )
    return {
        "features": found.features,
        "categories": [found.x_categories, found.y_categories],
        "split": overview.split,
        "fidelity": found.fidelity,
        "oneColor": found.one_color_fidelity,
        "marks": marks,
        "notes": [*found.notes, *thinned],
        "edges": {"x": edges[:2], "y": edges[2:]},
        "columns": len(found.x),
        "labels": packer.array(found.labels, "uint16"),
        "strength": packer.array(np.round(100 * cell_strength(found)), "uint8"),
        "names": [] if found.features else [[c, *at] for c, at in name_places(found).items()],
        "x": packer.quantised(points[:, 0]),
        "y": packer.quantised(points[:, 1]),
        "index": packer.array(overview.indices[kept], "uint32"),
        "entry": packer.array(entries, "uint32"),
        "label": packer.array(found.point_labels[kept], "uint16"),
        "prediction": packer.array(found.point_predictions[kept], "uint16"),
        "rival": packer.array(overview.rivals[kept], "uint16"),
        "gap": None if overview.gaps is None else packer.array(overview.gaps[kept], "float32"),
        "nearness": None
        if found.point_nearness is None
        else packer.quantised(found.point_nearness[kept]),
    }
