"""A feature map or a data map as the page takes it."""

from typing import Any

import numpy as np

from boundarylens.plot.canvas import extent
from boundarylens.plot.whole_maps import cell_strength, name_places, spread_points
from boundarylens.questions.confusion.result import Overview
from boundarylens.report.catalog import NO_ENTRY, Catalog
from boundarylens.report.packing import Packer

_DRAWN, _PICTURED = 10_000, 2500


def overview_payload(packer: Packer, catalog: Catalog, overview: Overview) -> dict[str, Any]:
    found: Any = overview.map
    kept = np.random.default_rng(0).permutation(len(found.points))[:_DRAWN]
    # Errors come last, so that they are drawn on top and are the first to get their pictures.
    kept = kept[
        np.argsort(found.point_labels[kept] != found.point_predictions[kept], kind="stable")
    ]
    entries = np.full(len(kept), NO_ENTRY)
    entries[::-1][:_PICTURED] = catalog.entries(
        overview.samples, found.point_rows[kept[::-1][:_PICTURED]]
    )
    points, edges = spread_points(found)[kept], extent(found)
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
