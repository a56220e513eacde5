"""Drawing triplets of each kind."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from boundarylens.arguments import checked
from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array, LazyInputs
from boundarylens.data.load import load_data
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, unknown
from boundarylens.limits import MAX_TRIPLETS, check_count, check_seed
from boundarylens.planes.columns import for_blending
from boundarylens.planes.plane import (
    CONTROLS,
    Planes,
    anchors_at,
    blendable,
    chunk_size,
    require_blends,
    require_numbers,
    triangles,
)

KINDS = ("any", "distinct", "same", "correct", "mislabeled", *CONTROLS)
_CANDIDATES = 1024
_PATIENCE = 1000  # flat triplets in a row


class OffManifold(LazyInputs):
    """Each sample with its pixels shuffled, or replaced by uniform noise over the data's range."""

    def __init__(self, samples: Samples, kind: str, seed: int) -> None:
        self.samples, self._kind, self._seed = samples, kind, seed
        spread = blendable(samples, np.linspace(0, len(samples) - 1, min(len(samples), 256)))
        # In a table, only the quantities are replaced.
        self._moving: Any = ... if samples.quantities is None else samples.quantities
        all_move = samples.quantities is None or samples.quantities.all()
        self.shape, self.dtype = (
            samples.inputs.shape,
            np.dtype(np.float32) if all_move else spread.dtype,
        )
        spread = spread[:, self._moving].astype(np.float64)
        self._range = np.nan_to_num(np.fmin.reduce(spread)), np.nan_to_num(np.fmax.reduce(spread))
        if samples.kind == "image":
            self._range = min(0, spread.min()), max(1, spread.max())

    def __getitem__(self, indices: Array) -> Array:
        return np.stack([self._one(index) for index in indices.tolist()])

    def _one(self, index: int) -> Array:
        rng, own = np.random.default_rng([self._seed, index]), self.samples.take([index])[0]
        own = own.astype(self.dtype)
        values = own[self._moving]
        known = values == values  # a gap stays in its column, which may alone allow one
        if self._kind == "noise":
            values[known] = rng.uniform(*self._range, values.shape)[known]
        else:  # a pixel's channels move together
            channels = len(own) if self.samples.kind == "image" else 1
            values[known] = rng.permutation(values[known].reshape(channels, -1), axis=1).ravel()
        own[self._moving] = values
        return own


def _picker(samples: Samples, kind: str) -> Callable[[Array], Array]:
    """A function from uniform numbers, shaped (n, 3), to candidate triplets."""
    labels, wrong = samples.labels, samples.mislabeled
    pool = np.flatnonzero(~wrong) if kind == "correct" else np.arange(len(samples))
    if len(pool) < 3:
        raise BoundaryLensError(f"a plane needs three samples, but there are {len(pool)}; add some")
    if kind == "distinct" and len(np.unique(labels)) < 3:
        raise BoundaryLensError(
            "the data has fewer than three classes, so no triplet has distinct ones; use kind 'any'"
        )
    if kind not in ("same", "mislabeled"):
        return lambda uniform: pool[(uniform * len(pool)).astype(int)]

    # One sample leads, and two correctly labelled ones of its (true) class join it.
    true = labels if kind == "same" or samples.clean_labels is None else samples.clean_labels
    followers = pool if kind == "same" else np.flatnonzero(~wrong)
    followers = followers[np.argsort(true[followers], kind="stable")]
    first, end = (np.searchsorted(true[followers], true, side) for side in ("left", "right"))
    leaders = np.flatnonzero(end - first >= 3 if kind == "same" else wrong & (end - first >= 2))
    if not len(leaders):
        raise BoundaryLensError(
            "no class has three samples; use kind 'any'"
            if kind == "same"
            else "no sample is known to be mislabeled; give Samples their clean_labels, "
            "or use the training split of a run with label noise"
        )

    def pick(uniform: Array) -> Array:
        leader = leaders[(uniform[:, 2] * len(leaders)).astype(int)]
        places = first[leader, None] + (uniform[:, :2] * (end - first)[leader, None]).astype(int)
        return np.column_stack([followers[places], leader])

    return pick


class TripletStream:
    """An endless, seeded sequence of triplets, however it is cut into draws."""

    def __init__(self, samples: Samples, kind: str, seed: int, padding: float = 0.1) -> None:
        kind = "mislabeled" if kind == "mislabelled" else kind
        if kind not in KINDS:
            raise unknown("kind", kind, KINDS)
        require_blends(samples)
        if kind in CONTROLS and samples.kind == "text":
            raise BoundaryLensError(f"the kind {kind!r} is for numbers, not texts; use kind 'any'")
        self._kind, self._seed, self._padding = kind, check_seed(seed), padding
        self._pick, self._rng = _picker(samples, kind), np.random.default_rng(seed)
        self._waiting = np.empty((0, 3), dtype=np.int64)
        self.samples = copy.copy(samples)
        if kind in CONTROLS:
            self.samples.inputs = OffManifold(samples, kind, seed)

    def _candidates(self, count: int) -> Array:
        while not len(self._waiting):
            triplets = self._pick(self._rng.random((_CANDIDATES, 3)))
            keys = self.samples.labels[triplets] if self._kind == "distinct" else triplets
            self._waiting = triplets[(keys != np.roll(keys, 1, axis=1)).all(axis=1)]
        taken, self._waiting = self._waiting[:count], self._waiting[count:]
        return taken

    def draw(self, count: int) -> Planes:
        triplets, shapes, failures = [], [], 0
        while count:
            candidates = self._candidates(min(count, chunk_size(self.samples)))
            found = triangles(anchors_at(self.samples, candidates))
            sound = found[:, 2] > 0
            triplets.append(candidates[sound])
            shapes.append(found[sound])
            count -= int(sound.sum())
            failures = 0 if sound.any() else failures + len(candidates)
            if failures >= _PATIENCE:
                raise BoundaryLensError(
                    "the samples are all equal or on one line, so they span no plane; "
                    "planes need three different texts, or inputs that vary in at least two "
                    "numeric dimensions"
                )
        drawn = np.concatenate(triplets), np.concatenate(shapes)
        return Planes.drawn(self.samples, *drawn, self._padding, self._kind, self._seed)


def planes_for(models: Sequence[Classifier], planes: Planes) -> Planes:
    """The same triplets, blending only the columns that are quantities to these models."""
    drawn = planes.samples
    if drawn.quantities is None:
        return planes
    control = drawn.inputs if isinstance(drawn.inputs, OffManifold) else None
    samples = for_blending(models, control.samples if control else drawn)
    if np.array_equal(samples.quantities, drawn.quantities):  # type: ignore[arg-type]
        return planes
    require_numbers(samples)
    if control:
        samples.inputs = OffManifold(copy.copy(samples), planes.kind, planes.seed or 0)
    settings = planes.padding, planes.kind, planes.seed
    narrowed = Planes.drawn(samples, planes.triplets, planes.shapes, *settings)
    shapes = np.concatenate([triangles(anchors) for _, anchors in narrowed.chunks()])
    # Rows that are on one line in the remaining columns keep the frame that they were drawn with.
    narrowed.shapes = np.where(shapes[:, 2:] > 0, shapes, planes.shapes)
    return narrowed


@checked
def sample_planes(
    samples: Any, count: int, *, kind: str = "any", seed: int = 0, padding: float = 0.1
) -> Planes:
    """Draw planes through random triplets of samples.

    With the same seed, a larger count gives the same planes and then more.

    Args:
        samples: The labelled samples, as anything that `load_data` takes. Of two splits, the test
            split is used.
        count: The number of planes.
        kind: Which triplets to draw. "any" takes any three samples, "distinct" three classes, and
            "same" one class. With known label noise, "correct" takes three right labels, and
            "mislabeled" three samples of one true class of which the third is mislabeled.
            "shuffled" and "noise" are controls far from the data, with shuffled pixels or uniform
            noise.
        seed: The seed of the random choices.
        padding: How far a map reaches beyond the anchors on each side, as a share of their span.

    Returns:
        A `Planes` sequence, for `fragmentation` or `reproducibility`. Each item is for `plane_map`.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn.datasets import load_iris
        >>> planes = bl.sample_planes(load_iris(return_X_y=True), 5, kind="distinct")
        >>> len(planes), sorted(planes[0].samples.labels.tolist())
        (5, [0, 1, 2])
    """
    check_count("count", count, 1, MAX_TRIPLETS)
    return TripletStream(load_data(samples).held_out, kind, seed, padding).draw(count)
