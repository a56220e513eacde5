"""Planes through texts: the anchors' answers, and refinement beside the dense grid."""

from itertools import islice
from typing import Any

import numpy as np

import boundarylens as bl
from benchmarks.causes.problems import _texts
from benchmarks.text_flips import DISTILBERT, SEED, intents_pipeline

_SHORT = 50  # letters; a dense grid of DistilBERT takes a minute even so


def _compared(name: str, model: Any, rows: Any, count: int, resolution: int) -> None:
    """Only on planes whose anchors the model puts in different classes, so that each is crossed."""
    samples = bl.Samples([row[0] for row in rows], [row[1] for row in rows])
    model = bl.load_model(model).bind(samples)
    planes = bl.sample_planes(samples, 10 * count, seed=SEED)
    crossed = (each for each in planes if np.ptp(model.scores(each.anchors).argmax(axis=1)))
    same, queries, error = [], [], 0.0
    for plane in islice(crossed, count):
        corners = model.blend_scores(plane.anchors[None], np.zeros(3, int), np.eye(3))
        error = max(error, np.abs(corners - model.scores(plane.anchors)).max())
        refined, dense = (
            bl.plane_map(model, plane, resolution=resolution, exact=each) for each in (False, True)
        )
        same.append(np.mean(refined.labels == dense.labels))
        queries.append(refined.queries)
    print(
        f"| {name} | {len(same)} of {resolution} x {resolution} | {np.mean(same):.3%} | "
        f"{min(same):.3%} | {np.mean(queries):,.0f} | {error:.0e} |",
        flush=True,
    )


def main() -> None:
    print(
        "| model | planes | agreement (target: 99.9 %) | worst plane | queries | anchors' error |"
    )
    print("|---|---|---|---|---|---|")
    model, intents = intents_pipeline(), _texts("clinc150")["test"]
    _compared("TF-IDF on CLINC150", model, intents, 30, 50)
    _compared("TF-IDF on CLINC150", model, intents, 3, 250)
    reviews = [row for row in _texts("reviews") if len(row[0]) <= _SHORT]
    _compared("DistilBERT on reviews", f"hf:{DISTILBERT}", reviews, 4, 50)
