"""Planes through three inputs, in data space."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np
import pandas as pd

from boundarylens.arguments import checked
from boundarylens.classifier import Classifier
from boundarylens.classifier.blends import blended_rows, has_held_cells, moving_values
from boundarylens.data.arrays import Array, check_finite, in_data_space, to_numpy
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError
from boundarylens.limits import MAX_TRIPLETS, check_count
from boundarylens.planes.columns import hold_fixed
from boundarylens.planes.texts import text_triangles
from boundarylens.results.display import Displayed
from boundarylens.results.scores import ANCHORS, Protocol

CONTROLS = ("shuffled", "noise")
_FLAT = 1e-5  # a triangle lower than this share of its size is float32 rounding, not a plane
_ANCHOR_VALUES = 1 << 22


def require_blends(samples: Samples) -> None:
    """Whether anything lies between texts depends on the model, which says so when it is asked."""
    if samples.kind != "text":
        require_numbers(samples)


def require_numbers(samples: Samples) -> None:
    if samples.quantities is not None and not samples.quantities.any():
        raise BoundaryLensError(
            "the model reads no numeric column, and nothing lies between two categories or texts, "
            "so no plane or ray passes through the rows; use a feature map or a data map instead"
        )
    if samples.kind in ("text", "records") and samples.quantities is None:
        raise BoundaryLensError(
            "the inputs hold text, and no text lies on the line between two others, so no ray "
            "passes through them; nearest_boundary (boundarylens flips) counts the words instead"
        )


def blendable(samples: Samples, indices: Array) -> Array:
    """The inputs at `indices`, which may have any shape, with their numbers as floats."""
    inputs = samples.take(np.ravel(indices))
    inputs = inputs.astype(np.result_type(inputs.dtype, np.float32), copy=False)
    return inputs.reshape(*np.shape(indices), *samples.shape)


def anchors_at(samples: Samples, groups: Array) -> Array:
    """The inputs between which to blend. The last axis of `groups` holds one group's indices."""
    anchors = blendable(samples, groups)
    return anchors if samples.quantities is None else hold_fixed(anchors, samples.quantities)


def as_numbers(anchors: Array) -> Array:
    """Groups of anchors, flat, with zero for the cells that are held fixed."""
    if not has_held_cells(anchors):
        return anchors.reshape(*anchors.shape[:2], -1)
    moving, values = moving_values(anchors)
    numbers = np.zeros(anchors.shape)
    numbers[..., moving] = values
    return numbers


def chunk_size(samples: Samples, anchors: int = 3) -> int:
    """How many groups of anchors to hold in memory at once."""
    return max(1, _ANCHOR_VALUES // (anchors * math.prod(samples.shape)))


def triangles(anchors: Array) -> Array:
    """For each triplet (a, b, c), which puts its anchors at (0, 0), (a, 0) and (b, c).

    Where they span no plane, c is zero.
    """
    if anchors.ndim == 2:
        return text_triangles(anchors)
    flat = as_numbers(anchors)
    second, third = (np.subtract(flat[:, n], flat[:, 0], dtype=np.float64) for n in (1, 2))
    a = np.linalg.norm(second, axis=1)
    u = second / np.maximum(a, 1e-300)[:, None]
    b = np.einsum("ij,ij->i", third, u)
    rest = third - b[:, None] * u
    # Judged feature by feature, so that one in large units cannot hide the others.
    scale = np.maximum(np.abs(flat).max(axis=1), 1e-30)
    spans = (a > 0) & ((np.abs(rest) / scale).max(axis=1) > _FLAT)
    return np.column_stack([a, b, np.where(spans, np.linalg.norm(rest, axis=1), 0)])


def blend_weights(shapes: Array, padding: float, across: Array, up: Array) -> Array:
    """The three anchors' weights at places given as fractions of the padded bounding box.

    `shapes` is one row of `triangles`, or one for each place.
    """
    a, b = shapes[..., 0], shapes[..., 1]
    left, right = np.minimum(0, b), np.maximum(a, b)
    u = left + (right - left) * (across * (1 + 2 * padding) - padding)
    third = up * (1 + 2 * padding) - padding
    second = (u - third * b) / a
    return np.stack([1 - second - third, second, third], axis=-1)


def _checked_padding(padding: float) -> float:
    if not 0 <= padding <= 100:
        raise BoundaryLensError(f"padding must be from 0 to 100, not {padding!r}")
    return float(padding)


class Plane:
    """The plane through three inputs, which are called its anchors.

    The axis u points from `x1` to `x2`, and v points at a right angle to it toward `x3`. A map of
    the plane covers the anchors' bounding box and some padding. Three texts stand at the corners of
    a triangle with equal sides, and a model blends its own numbers for them.

    Args:
        x1: The first input, without a batch axis. An image of type uint8 means pixels / 255.
        x2: The second input.
        x3: The third input. The three must not lie on one line.
        padding: How far a map reaches beyond the anchors on each side, as a share of their span.
        layout: Either "NCHW" or "NHWC" for images whose channel axis is ambiguous, or "raw" for
            arrays that are not images.

    Examples:
        >>> import boundarylens as bl
        >>> plane = bl.Plane([0, 0], [2, 0], [1, 3])
        >>> bl.plane_map(lambda x: x[:, 0] > 1, plane, resolution=9).points.tolist()
        [[0.0, 0.0], [2.0, 0.0], [1.0, 3.0]]
    """

    @checked
    def __init__(
        self, x1: Any, x2: Any, x3: Any, *, padding: float = 0.1, layout: str | None = None
    ) -> None:
        three = [x1, x2, x3]
        if not all(isinstance(anchor, str) for anchor in three):
            three = [to_numpy(anchor) for anchor in three]
            if len({anchor.dtype for anchor in three}) > 1:
                three = [in_data_space(anchor, anchor.ndim in (2, 3)) for anchor in three]
        self.samples = Samples(three, np.zeros(3, int), layout=layout)
        require_blends(self.samples)
        self.labeled = False
        self.indices: Array | None = None
        self.source: Planes | None = None  # just this plane, over all the samples it was drawn from
        check_finite(self.samples.take(range(3)), "the anchors")
        self.anchors = anchors_at(self.samples, np.arange(3))
        self.padding = _checked_padding(padding)
        self.shape = triangles(self.anchors[None])[0]
        if not self.shape[2]:
            raise BoundaryLensError(
                "the three anchors are collinear or not all different, so they span no plane; "
                "choose another triplet"
            )

    def __repr__(self) -> str:
        anchors = "three inputs" if self.indices is None else f"the samples {self.indices.tolist()}"
        return f"<Plane through {anchors}>"

    @property
    def coordinates(self) -> Array:
        """The anchors' (u, v)."""
        a, b, c = self.shape
        return np.array([[0, 0], [a, 0], [b, c]])

    def axes(self, resolution: int) -> tuple[Array, Array]:
        """The grid's u and v, both ascending, with their end points."""
        low, high = self.coordinates.min(axis=0), self.coordinates.max(axis=0)
        margin = self.padding * (high - low)
        u, v = np.linspace(low - margin, high + margin, resolution).T
        return u, v

    def point(self, u: float, v: float) -> Array:
        """The input at a place on the plane. It is not clipped to valid pixels."""
        if self.samples.kind == "text":
            raise BoundaryLensError(
                "a point between texts is not a text, but a blend of the numbers that a model "
                "makes of them; plane_map gives the model's class there"
            )
        second, third = np.linalg.solve(self.coordinates[1:].T, [u, v])
        weights = np.array([1 - second - third, second, third])
        if has_held_cells(self.anchors[None]):
            return blended_rows(self.anchors[None], np.zeros(1, int), weights[None])[0]
        return np.tensordot(weights, self.anchors, 1).astype(self.anchors.dtype)


class Planes(Displayed, Sequence[Plane]):
    """A sequence of planes, each through three of the samples.

    `sample_planes` draws the triplets at random. Use this class to choose them yourself.

    Args:
        samples: The samples, as `Samples(inputs, labels)` or a split such as `data.test`.
        triplets: An (n, 3) array of positions in `samples`.
        padding: How far a map reaches beyond the anchors on each side, as a share of their span.

    Examples:
        >>> import boundarylens as bl
        >>> samples = bl.Samples([[0, 0], [1, 0], [0, 1], [2, 2]], [0, 1, 0, 1])
        >>> planes = bl.Planes(samples, [[0, 1, 2], [1, 2, 3]])
        >>> planes[1], planes.to_frame()["third"].tolist()
        (<Plane through the samples [1, 2, 3]>, [2, 3])
    """

    @checked
    def __init__(self, samples: Samples, triplets: Any, *, padding: float = 0.1) -> None:
        require_blends(samples)
        self.samples, self.padding = samples, _checked_padding(padding)
        self.triplets = to_numpy(triplets)
        self.kind: str = "given"
        self.seed: int | None = None
        if self.triplets.shape[1:] != (3,) or self.triplets.dtype.kind not in "iu":
            raise BoundaryLensError(
                f"triplets must be whole numbers shaped (n, 3), not {self.triplets.dtype} "
                f"{self.triplets.shape}"
            )
        check_count("the number of triplets", len(self.triplets), 1, MAX_TRIPLETS)
        for index in (self.triplets.min(), self.triplets.max()):
            check_count("a triplet's index", int(index), 0, len(samples) - 1)
        self.shapes = np.concatenate([triangles(anchors) for _, anchors in self.chunks()])
        for flat in self.triplets[self.shapes[:, 2] == 0]:
            raise BoundaryLensError(
                f"the samples {flat.tolist()} are collinear or not all different, so they "
                "span no plane; choose another triplet"
            )

    @classmethod
    def drawn(
        cls, samples: Samples, triplets: Array, shapes: Array, padding: float, kind: str, seed: Any
    ) -> "Planes":
        """From triangles that were already checked; `shapes` is what `triangles` gave."""
        planes = cls.__new__(cls)
        planes.samples, planes.triplets, planes.shapes = samples, triplets, shapes
        planes.padding, planes.kind, planes.seed = _checked_padding(padding), kind, seed
        return planes

    @property
    def drawn_from(self) -> Samples:
        """The real samples, which for a control are not those that the planes pass through."""
        return getattr(self.samples.inputs, "samples", self.samples)

    def chunks(
        self, most: int = MAX_TRIPLETS, model: Classifier | None = None
    ) -> Iterator[tuple[slice, Array]]:
        """Slices of at most `most` planes that fit in memory, each with its anchors.

        Those are shaped (planes, 3, *input), and are as the bound `model` takes them.
        """
        samples = model.view(self.samples) if model else self.samples
        step = min(most, chunk_size(samples))
        for start in range(0, len(self), step):
            rows = slice(start, start + step)
            yield rows, anchors_at(samples, self.triplets[rows])

    def protocol(self, measure: str, **settings: Any) -> Protocol:
        fingerprint = self.samples.fingerprint()
        return Protocol(
            measure, fingerprint, self.seed, self.kind, self.triplets, self.padding, **settings
        )

    def __len__(self) -> int:
        return len(self.triplets)

    def __repr__(self) -> str:
        return f"<Planes: {len(self)} triplets, {self.kind}>"

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each plane, with the positions of its three samples."""
        return pd.DataFrame(self.triplets, columns=list(ANCHORS))

    @overload
    def __getitem__(self, index: int) -> Plane: ...
    @overload
    def __getitem__(self, index: slice) -> "Planes": ...
    def __getitem__(self, index: int | slice) -> "Plane | Planes":
        triplets = self.triplets[index]
        if isinstance(index, slice):
            shapes = self.shapes[index]
            return Planes.drawn(self.samples, triplets, shapes, self.padding, self.kind, self.seed)
        plane = Plane.__new__(Plane)
        plane.anchors, plane.shape = anchors_at(self.samples, triplets), self.shapes[index]
        plane.padding, plane.source = self.padding, self[index : index + 1 or None]
        plane.samples, plane.indices = self.samples.subset(triplets), triplets
        plane.labeled = self.kind not in CONTROLS
        return plane
