"""An image's candidates: cells, the border, the background, casts, patterns and marks."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy import ndimage

from boundarylens.boundaries.image_regions import grid_cells, place_of
from boundarylens.data.arrays import Array, chunks
from boundarylens.questions.cues.candidates import Candidate, Drawn, telling_cut
from boundarylens.questions.cues.image_parts import (
    AddedCast,
    Bounds,
    Brightness,
    ImagePart,
    Region,
    ScaledCast,
    by_pixel,
    enlarged,
    reduced,
)
from boundarylens.questions.cues.stamps import stamp_candidates

_GRID, _BORDER = 4, 1 / 14
_PLAIN, _USUALLY, _ENOUGH = 0.1, 0.75, 0.1  # a plain background is that near, that often, that wide
_RIDGE = 0.003  # of the pixels' variance
_CLEAR, _FAINT = 4.5, 2  # standard errors, of a pattern's core and of the pixels that join it
_AS_CLEAR = 0.12  # of the clearest pixel's
_LARGEST_PATTERN = 0.15
_FEWEST = 10
_STRAY = 8  # a mark is on next to no other class, unlike what merely resembles it


def image_candidates(splits: Sequence[Drawn], classes: Array) -> Iterator[Candidate]:
    shape, labels = splits[0].samples.shape, splits[0].labels
    images = [
        np.concatenate(
            [reduced(each.take(part)) for part in chunks(len(each.rows), math.prod(shape))]
        )
        for each in splits
    ]
    pixels, ridge = list(map(by_pixel, images)), _RIDGE * images[0][:200].var() + 1e-12

    def candidates(part: ImagePart, wanted: Array) -> Iterator[Candidate]:
        own, *others = map(part.features, pixels)
        is_own = labels[:, None] == wanted
        weights, left_out = _fitted(own, is_own, ridge)
        readings = [left_out, *(each @ weights[1:] + weights[0] for each in others)]
        for n, label in enumerate(wanted):
            if np.isfinite(cut := telling_cut(left_out[:, n], is_own[:, n], _STRAY)[0]):
                meter = partial(_read, part, weights[:, n])
                yield Candidate(label, part, meter, cut, [each[:, n] for each in readings])

    bounds = float(images[0].min()), float(images[0].max())
    bounds = (0, 1) if bounds[0] >= 0 and bounds[1] <= 1 else bounds
    yield from stamp_candidates(splits, images, classes, bounds)
    for part in _usual_parts(images[0], shape, bounds):
        yield from candidates(part, classes)
    moments = [_Moments(each, split.labels) for each, split in zip(images, splits)]
    for label in classes:
        for pattern in _patterns(moments, label, shape):
            yield from candidates(pattern, np.array([label]))


def _read(part: ImagePart, weights: Array, inputs: Array) -> Array:
    return part.features(by_pixel(reduced(inputs))) @ weights[1:] + weights[0]


def _fitted(features: Array, targets: Array, ridge: float) -> tuple[Array, Array]:
    """Ridge regression: the intercept and the weights, and each sample's value when left out."""
    design = np.column_stack([np.ones(len(features)), features])
    penalty = np.diag(np.r_[0, np.full(features.shape[1], ridge * len(features))])
    solved = design @ np.linalg.inv(design.T @ design + penalty)
    weights, leverage = solved.T @ targets, np.sum(solved * design, axis=1, keepdims=True)
    # Leaving a sample out also moves its class's share, which alone would part equal images.
    leverage = leverage - 1 / len(design)
    return weights, ((design @ weights - leverage * targets) / (1 - leverage)).astype(np.float32)


def _usual_parts(images: Array, shape: tuple[int, ...], bounds: Bounds) -> Iterator[ImagePart]:
    across = min(_GRID, shape[-1])
    for number, mask in enumerate(grid_cells(shape, _GRID)):
        place = f"{place_of(mask)} (row {number // across + 1}, column {number % across + 1})"
        yield Region(place, f"the region at the {place}", mask)
    if min(shape[1:]) > _GRID:
        depth = ndimage.distance_transform_cdt(np.pad(np.ones(shape[1:]), 1))[1:-1, 1:-1]
        border = depth <= max(1, round(_BORDER * min(shape[1:])))
        yield Region("border", "the border", border, reduced(depth))
        background = Region("background", "the background", enlarged(_background(images), shape))
        background.is_narrow, background.extent = False, 1
        yield background
    yield Brightness(bounds)
    if shape[0] >= 3:
        yield from [AddedCast(bounds), ScaledCast(bounds)][: 1 + (bounds[0] >= 0)]


def _background(images: Array) -> Array:
    """Where most images have the colour of their own edge, or else all but a central oval."""
    some = images[:200]
    edges = np.concatenate([some[..., 0], some[..., -1], some[..., 0, :], some[..., -1, :]], axis=2)
    gaps = np.abs(some - np.median(edges, axis=2)[..., None, None]).max(axis=1)
    is_plain = np.mean(gaps <= _PLAIN * some.std(), axis=0) >= _USUALLY
    if _ENOUGH <= is_plain.mean() < 1:
        return is_plain
    down, across = ((np.arange(size) + 0.5) / size - 0.5 for size in images.shape[2:])
    return np.hypot(down[:, None], across) > 0.45


class _Moments:
    """Of each class's pixels in one split."""

    def __init__(self, images: Array, labels: Array) -> None:
        self._images, self._labels = images, labels
        self._mean, self._variance = images.mean(axis=0), images.var(axis=0)

    def contrast(self, label: int) -> tuple[Array, Array] | None:
        """The class's mean image minus that of the others, and the variance of that."""
        own, total = self._images[self._labels == label], len(self._images)
        if min(len(own), total - len(own)) < _FEWEST:
            return None
        # A class that is constant where the others vary must not look certain.
        variance = np.maximum(own.var(axis=0), self._variance / 4) + self._variance.mean() / 100
        gap = (own.mean(axis=0) - self._mean) * total / (total - len(own))
        return gap, variance / len(own) + self._variance / (total - len(own)) + 1e-12


def _patterns(moments: Sequence[_Moments], label: int, shape: tuple[int, ...]) -> Iterator[Region]:
    """Fine detail that the class's images share, and what they share in training only."""
    first, *others = (each.contrast(label) for each in moments)
    if first is None:
        return
    gap, variance = first
    found = [(gap - other[0]) / np.sqrt(variance + other[1]) for other in others if other]
    found = [np.where(each * gap > 0, each, 0) for each in found]
    if min(shape[1:]) > 2 * _GRID:
        side = min(9, min(gap.shape[1:]) // 4 | 1) + 2 * (min(gap.shape[1:]) < 32)
        found.append(
            (gap - ndimage.median_filter(gap, (1, side, side), mode="constant")) / np.sqrt(variance)
        )
    for errors in found:
        signed = np.take_along_axis(errors, np.abs(errors).argmax(axis=0)[None], 0)[0]
        if (clearest := (sizes := np.abs(signed)).max()) >= _CLEAR:
            least = max(_FAINT, _AS_CLEAR * clearest, np.quantile(sizes, 1 - _LARGEST_PATTERN))
            core = sizes >= max(least, _CLEAR - 1)
            mask = ndimage.binary_propagation(core, np.ones((3, 3)), sizes >= least)
            mask = enlarged(mask, shape)
            spread = max(places.std() / size for places, size in zip(np.nonzero(mask), mask.shape))
            place = "across the image" if spread > 0.2 else f"at the {place_of(mask)}"
            yield Region(f"pattern {place}", f"a fixed pattern {place}", mask, signed)
