"""How far samples are from the nearest change of class along a ray."""

from dataclasses import replace

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.classifier.outputs import predictions
from boundarylens.data.arrays import Array
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, unknown, warn
from boundarylens.limits import MAX_DIRECTIONS, check_count, check_seed
from boundarylens.planes.columns import for_blending
from boundarylens.planes.plane import anchors_at, as_numbers, blendable, chunk_size, require_numbers
from boundarylens.progress import progress_bar
from boundarylens.recomputing import recomputed
from boundarylens.results.intervals import median_interval
from boundarylens.results.scores import Protocol, Score

TOWARD = ("samples", "random")
_STEPS = 32
_BISECTIONS = {"scores": 6, "labels": 12}  # scores allow a last linear step, labels do not
_SAMPLES_AT_ONCE = 128
_SMALL_REQUEST = 256  # rays; for so few, a call to a light model costs more than its points do


def halvings_at_once(model: Classifier, rays: int, bits: int) -> int:
    """How many halvings of a step one call settles, by asking about all the points between."""
    if not model._call_cost:
        return 3 if rays <= _SMALL_REQUEST and model.multiplications < 1e5 else 1
    return min(range(1, 7), key=lambda n: -(-bits // n) * (model._call_cost + rays * (2**n - 1)))


def crossings(model: Classifier, origins: Array, ends: Array) -> tuple[Array, int]:
    """Where, as a share of the way, the class first changes from each origin to each of its ends.

    `ends` is shaped (origins, rays, *input). A ray that crosses nothing gets infinity. Also
    returns the number of queries.
    """
    count, rays = ends.shape[:2]
    anchors = np.concatenate([origins[:, None], ends], axis=1)
    queries = 0

    def ask(chosen: Array, way: Array) -> Array:
        nonlocal queries
        queries += len(chosen)
        weights = np.zeros((len(chosen), 1 + rays))
        weights[:, 0] = 1 - way
        weights[np.arange(len(chosen)), 1 + chosen % rays] = way
        return model.blend_scores(anchors, chosen // rays, weights)

    inside = np.repeat(ask(np.arange(count) * rays, np.zeros(count)), rays, axis=0)
    own, outside = predictions(inside).copy(), inside.copy()
    near, far = np.zeros(count * rays), np.full(count * rays, np.inf)

    def narrow(chosen: Array, ways: Array) -> None:
        """`ways` has a row of ascending stops for each ray."""
        scores = ask(chosen.repeat(ways.shape[1]), ways.ravel())
        same = predictions(scores).reshape(ways.shape) == own[chosen, None]
        first = np.c_[same, np.zeros(len(same), bool)].argmin(axis=1)
        for ends, answers, stop in ((near, inside, first - 1), (far, outside, first)):
            moved = np.flatnonzero((stop >= 0) & (stop < ways.shape[1]))
            places = moved * ways.shape[1] + stop[moved]
            ends[chosen[moved]], answers[chosen[moved]] = ways.ravel()[places], scores[places]

    stops = np.arange(1, _STEPS + 1) / _STEPS
    while len(stops) and len(marching := np.flatnonzero(np.isinf(far))):
        now, stops = np.split(stops, [1 + 3 * model._call_cost // len(marching)])
        narrow(marching, np.tile(now, (len(marching), 1)))
    crossed = np.flatnonzero(np.isfinite(far))
    for _ in range(_BISECTIONS["labels" if inside.ndim == 1 else "scores"] if len(crossed) else 0):
        narrow(crossed, (near + far)[crossed, None] / 2)
    share = np.full(len(crossed), 0.5)
    if inside.ndim == 2:
        rival = predictions(outside[crossed])
        before, after = (s[crossed, own[crossed]] - s[crossed, rival] for s in (inside, outside))
        np.divide(before, before - after, out=share, where=before > after)
    far[crossed] = near[crossed] + share * (far[crossed] - near[crossed])
    return far.reshape(count, rays), queries


def unit_directions(
    samples: Samples, rows: Array, count: int, toward: str, rng: np.random.Generator
) -> Array:
    """`count` unit vectors for each of `rows`. Toward a duplicate, a random one stands in."""
    vectors = np.zeros((len(rows), count, *samples.shape))
    if toward == "samples":
        others = (rows[:, None] + rng.integers(1, len(samples), (len(rows), count))) % len(samples)
        points = as_numbers(anchors_at(samples, np.column_stack([rows, others])))
        vectors += (points[:, 1:] - points[:, :1]).reshape(vectors.shape)
    flat = vectors.reshape(len(rows) * count, -1)
    empty = ~flat.any(axis=1)
    flat[empty] = rng.standard_normal((empty.sum(), flat.shape[1]))
    if samples.quantities is not None:
        origins = samples.take(rows)
        vectors *= (samples.quantities & (origins == origins))[:, None]
    flat /= np.maximum(np.linalg.norm(flat, axis=1, keepdims=True), 1e-300)
    return vectors


def _moved(origins: Array, shifts: Array) -> Array:
    """Each origin plus each of its shifts. A column that no shift touches may hold anything."""
    if origins.dtype != object:
        return (origins[:, None] + shifts).astype(origins.dtype)
    ends, moving = np.repeat(origins[:, None], shifts.shape[1], axis=1), shifts.any(axis=(0, 1))
    ends[..., moving] += shifts[..., moving]
    return ends


def typical_distance(samples: Samples) -> float:
    """The median distance between two different samples, from 256 fixed pairs."""
    pairs = np.random.default_rng(0).integers(len(samples), size=(256, 2))
    ends = (as_numbers(anchors_at(samples, pair[None]))[0] for pair in pairs)
    distances = np.array([np.linalg.norm(first - second) for first, second in ends])
    return float(f"{np.median(distances[distances > 0]):.3g}") if distances.any() else 1.0


@recomputed
def margin(
    model: Classifier,
    samples: Samples,
    directions: int = 10,
    seed: int = 0,
    count: int = 5000,
    toward: str = "samples",
    max_distance: float | None = None,
) -> Score:
    model = model.bind(samples)
    samples = for_blending([model], model.view(samples))
    require_numbers(samples)
    if toward not in TOWARD:
        raise unknown("value of toward", toward, TOWARD)
    check_count("directions", directions, 1, MAX_DIRECTIONS)
    check_count("count", count, 1, 10**9)
    if toward == "samples" and len(samples) < 2:
        warn("there is no other sample to aim at, so the rays go in random directions")
        toward = "random"
    reach = 2 * typical_distance(samples) if max_distance is None else float(max_distance)
    if not 0 < reach < np.inf:
        raise BoundaryLensError(f"max_distance must be a number above zero, not {max_distance}")
    rng = np.random.default_rng(check_seed(seed))
    rows = np.sort(rng.permutation(len(samples))[:count])
    step = min(_SAMPLES_AT_ONCE, chunk_size(samples, 1 + directions))
    found, queries = [], 0
    with (
        model.active(blendable(samples, rows[:8]), 10 * directions * len(rows)),
        progress_bar(f"Ray margins of {model.name}", len(rows), "samples") as bar,
    ):
        for part in np.split(rows, range(step, len(rows), step)):
            origins = blendable(samples, part)
            ends = _moved(origins, reach * unit_directions(samples, part, directions, toward, rng))
            shares, asked = crossings(model, origins, ends)
            found.append(shares)
            queries += asked
            bar.update(len(part))
    shares = np.concatenate(found)
    protocol = Protocol(
        "margin",
        samples.fingerprint(),
        seed,
        directions=directions,
        toward=toward,
        max_distance=reach,
    )

    def score(chosen: Array) -> Score:
        values = reach * np.minimum(shares[chosen], 1).mean(axis=1)
        low, high = np.clip(median_interval(values), 0, reach).tolist()
        return Score(
            value=float(np.median(values)),
            low=low,
            high=high,
            values=values,
            queries=queries,
            protocol=replace(protocol, samples=rows[chosen]),
            models=(model.name,),
            outputs=(str(model.output),),
            engines=(model.engine,),
            bindings=(model.binding,),
            capped=float(np.isinf(shares[chosen]).mean()),
        )

    wrong = samples.mislabeled[rows]
    groups = {} if samples.clean_labels is None else {"correct": ~wrong, "mislabeled": wrong}
    parts = {name: score(chosen) for name, chosen in groups.items() if chosen.any()}
    return replace(score(np.ones(len(rows), bool)), parts=parts)
