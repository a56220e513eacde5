"""A 500 x 500 plane of ResNet-50 and of a ViT at 224 pixels, against the first release.

Each side has a process of its own. They run in turn, a few seconds at a time, since a shared
machine's speed drifts. A dense grid would take hours, so the wrong points are searched for.
"""

import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from matplotlib.cbook import get_sample_data
from PIL import Image
from scipy import ndimage
from scipy.spatial import cKDTree
from sklearn.datasets import load_sample_image

import boundarylens as bl
from benchmarks.bfloat16 import speed_and_error
from benchmarks.large_models import MODELS
from benchmarks.timing import source_of
from boundarylens.planes.doubts import Doubts
from boundarylens.planes.plane import blend_weights

_RELEASE, _SIDE = "a8b236a", 500
_TURNS = {"release": 6, "ours": 2.5}  # seconds, so that both end at about the same time
_DOUBTFUL = 3000


def photographs() -> bl.Plane:
    images = [Image.open(get_sample_data("grace_hopper.jpg"))]
    images += [Image.fromarray(load_sample_image(name)) for name in ("flower.jpg", "china.jpg")]
    samples = bl.Samples(np.array([each.resize((256, 256)) for each in images]), [0, 1, 2])
    return bl.Planes(samples, [[0, 1, 2]])[0]


def in_turn(name: str, plane: bl.Plane, folder: Path) -> dict[str, float]:
    """Each side's seconds. Its map and its queries are left in the folder."""
    np.save(folder / "anchors.npy", plane.anchors)
    release = source_of(_RELEASE, folder)
    script, seconds = Path(__file__).with_name("plane_process.py"), dict.fromkeys(_TURNS, 0.0)
    with ExitStack() as stack:
        workers: dict[str, Any] = {}
        for side in _TURNS:
            worker: Any = subprocess.Popen(
                [sys.executable, script, name, folder / "anchors.npy", folder / side],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | ({"PYTHONPATH": str(release)} if side != "ours" else {}),
            )
            workers[side] = stack.enter_context(worker)
            stack.callback(worker.send_signal, signal.SIGCONT)
            worker.stdout.readline()
            worker.send_signal(signal.SIGSTOP)
            worker.stdin.write(b"\n")
            worker.stdin.flush()
        while workers:
            for side, worker in list(workers.items()):
                start = time.perf_counter()
                worker.send_signal(signal.SIGCONT)
                done = select.select([worker.stdout], [], [], _TURNS[side])[0]
                seconds[side] += time.perf_counter() - start
                workers.pop(side).wait() if done else worker.send_signal(signal.SIGSTOP)
    return seconds


def search_for_errors(name: str, plane: bl.Plane, maps: dict[str, Any]) -> None:
    """Ask where the two maps differ, where ours is least sure, and beside every boundary."""
    up, across = np.divmod(np.arange(_SIDE**2), _SIDE)
    grid = blend_weights(plane.shape[None], plane.padding, across / (_SIDE - 1), up / (_SIDE - 1))
    places, truth = cKDTree(grid), np.full(_SIDE**2, -1)
    for each in maps.values():
        truth[places.query(each["weights"])[1]] = each["scores"].argmax(1)
    model, ours = bl.load_model(name, device="cpu"), maps["ours"]["labels"]
    beside = {"footprint": ndimage.generate_binary_structure(2, 1)}
    edges = ndimage.maximum_filter(ours, **beside) != ndimage.minimum_filter(ours, **beside)
    by_doubt = np.argsort(certainty(model, plane, maps["ours"]))
    searches = {
        "that either side queried": np.flatnonzero(truth >= 0),
        "more where the maps differ": np.flatnonzero(ours != maps["release"]["labels"]),
        "more of the least sure": by_doubt[:_DOUBTFUL],
        "more beside a boundary": np.flatnonzero(edges),
    }
    for number, (where, points) in enumerate(searches.items()):
        if number and len(points := np.unique(points[truth[points] < 0])):
            request = plane.anchors[None], np.zeros(len(points), int), grid[points]
            truth[points] = model.blend_scores(*request).argmax(1)
        wrong = {
            side: int(np.sum(each["labels"].ravel()[points] != truth[points]))
            for side, each in maps.items()
        }
        print(f"  wrong among {len(points):,} points {where}: {wrong}", flush=True)


def certainty(model: Any, plane: bl.Plane, asked: Any) -> np.ndarray:
    """Each point's lead in standard errors, from a replay of the recorded answers."""
    recorded, scores, seen = cKDTree(asked["weights"]), asked["scores"], []

    def holds_at(doubts: Doubts, points: np.ndarray, original: Any = Doubts.holds_at) -> bool:
        unasked = doubts._answers.labels < 0
        seen.append(np.where(unasked, doubts._gaps / np.maximum(doubts._errors, 1e-12), np.inf))
        return original(doubts, points)

    with (
        mock.patch.object(model, "blend_scores", lambda *r: scores[recorded.query(r[2])[1]]),
        mock.patch.object(Doubts, "holds_at", holds_at),
    ):
        replayed = bl.plane_map(model, bl.Plane(*plane.anchors))
    assert np.array_equal(replayed.labels, asked["labels"])
    return seen[-1]


def measure(name: str, folder: Path) -> None:
    plane = photographs()
    seconds = in_turn(name, plane, folder)
    maps = {side: dict(np.load(folder / f"{side}.npz")) for side in seconds}
    sides = (
        f"{side} {seconds[side]:.0f} s, {len(maps[side]['scores']):,} queries" for side in maps
    )
    print(
        f"{name}: {seconds['release'] / seconds['ours']:.2f} times; {'; '.join(sides)}", flush=True
    )
    search_for_errors(name, plane, maps)
    if not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        print("  this processor has no bfloat16")
        return
    leads = np.diff(np.sort(maps["ours"]["scores"])[:, -2:])
    clear = np.mean(leads > 2 * speed_and_error(name, plane))
    print(f"  {clear:.0%} of our queries lead by twice that")


def main() -> None:
    for name in MODELS:
        with tempfile.TemporaryDirectory() as scratch:
            measure(name, Path(scratch))
