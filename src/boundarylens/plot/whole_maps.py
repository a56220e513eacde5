"""Drawing the maps that show every class and sample: feature maps and data maps."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from scipy import ndimage

from boundarylens.data.arrays import Array
from boundarylens.plot import canvas, crowding, stretching
from boundarylens.plot.colors import class_color
from boundarylens.results.maps import BoundaryMap

KINDS = ("feature", "data")
_MARKERS = "o^sDvP"
_INK = "0.15"
_JITTER = 0.32  # of a band's width, to each side
_FAINTEST = 0.25
_MOST_NAMED, _MOST_LISTED = 20, 40  # classes


def draw(result: BoundaryMap, ax: Axes, *, small: bool) -> None:
    if any(map(stretching.is_stretched, (result.x, result.y))):
        _stretched_regions(result, ax)
    else:
        ax.imshow(
            _pixels(result),
            origin="lower",
            extent=canvas.extent(result),
            aspect="auto",
            interpolation="antialiased" if result.kind == "data" else "nearest",
        )
    ax.autoscale(False)
    width = (0.6 if small else 1) * (0.6 if result.kind == "data" else 1)
    style: Any = {"colors": _INK, "linewidths": width, "capstyle": "round", "snap": False}
    ax.add_collection(LineCollection(list(_boundaries(result)), **style))
    _samples(result, ax, small)
    if result.features:
        _feature_axes(result, ax, small)
    else:
        ax.set(xticks=[], yticks=[])
        if not small:
            _class_names(result, ax)


def _stretched_regions(result: BoundaryMap, ax: Axes) -> None:
    """The axes keep the features' own units, for whatever the user draws on them."""
    for ticks, set_scale in ((result.x, ax.set_xscale), (result.y, ax.set_yscale)):
        if stretching.is_stretched(ticks):
            ways = stretching.to_cells, stretching.from_cells
            set_scale("function", functions=tuple(partial(way, ticks) for way in ways))
    x, y = canvas.cell_edges(result.x), canvas.cell_edges(result.y)
    ax.pcolormesh(x, y, _pixels(result), rasterized=True)
    ax.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]))


def cell_strength(result: BoundaryMap) -> Array:
    """How much of its class's colour a cell has: less where the model is unsure, none far away."""
    sure = np.full(result.labels.shape, 0.85) if result.sureness is None else result.sureness
    strength = 0.07 + 0.23 * np.clip((sure - 0.4) / 0.6, 0, 1)
    if result.supported is None:
        return strength
    return strength * ndimage.gaussian_filter(result.supported * 1.0, len(result.x) / 100)


def _pixels(result: BoundaryMap) -> Array:
    inks = (255 * (1 - class_color(np.arange(result.labels.max() + 1)))).astype(np.float32)
    strength = cell_strength(result).astype(np.float32)[..., None]
    return 255 - (inks.take(result.labels, axis=0) * strength).astype(np.uint8)


def _boundaries(result: BoundaryMap) -> Array:
    """The cells' edges at which the class changes, as segments, each run of them joined."""
    edges = canvas.cell_edges(result.x), canvas.cell_edges(result.y)
    near = np.ones(result.labels.shape, bool) if result.supported is None else result.supported
    segments = []
    for turn in (1, -1):
        labels, seen = (each if turn == 1 else each.T for each in (result.labels, near))
        changes = (labels[1:] != labels[:-1]) & seen[1:] & seen[:-1]
        lines, ends = np.nonzero(np.diff(changes, prepend=False, append=False))
        along, across = edges[::turn]
        segments.append(np.column_stack([along[ends], across[lines + 1]][::turn]).reshape(-1, 2, 2))
    return np.concatenate(segments)


def _is_banded(result: BoundaryMap) -> list[bool]:
    """For each axis, whether its cells are categories, whole numbers or a lone strip."""
    return [
        bool((ticks == ticks[0] + np.arange(len(ticks))).all()) for ticks in (result.x, result.y)
    ]


def spread_points(result: BoundaryMap) -> Array:
    """Where the samples are drawn: within a band they are spread, or most would be hidden."""
    jitter = np.random.default_rng(0).uniform(-_JITTER, _JITTER, result.points.shape)
    return result.points + jitter * _is_banded(result)


def _errors(result: BoundaryMap) -> Array:
    """The samples to mark. On a map of the whole model, their place already shows the errors."""
    if result.point_labels is None or (result.kind == "feature" and not result.held):
        return np.zeros(len(result.points), bool)
    return result.point_labels != result.point_predictions


def _marker(index: int, results: Sequence[BoundaryMap]) -> str:
    few = max(len(result.class_names) for result in results) <= len(_MARKERS)
    return _MARKERS[index] if few else "o"


def _samples(result: BoundaryMap, ax: Axes, small: bool) -> None:
    points, wrong = spread_points(result), _errors(result)
    labels: Any = result.point_predictions if result.point_labels is None else result.point_labels
    nearness = np.ones(len(points)) if result.point_nearness is None else result.point_nearness
    opacity = _FAINTEST + (1 - _FAINTEST) * nearness
    size = float(np.clip(13_000 / len(points), 2.5, 26)) * (0.45 if small else 1)
    colors = np.column_stack([class_color(labels), opacity])
    rims = colors * [0.7, 0.7, 0.7, 1]
    rims[wrong] = 0, 0, 0, 1
    markers = np.array([_marker(index, [result]) for index in range(labels.max() + 1)])[labels]
    # Interleaved, so that no class hides another, and with the errors on top.
    layers = np.array_split(np.random.default_rng(0).permutation(np.flatnonzero(~wrong)), 4)
    for layer, is_error in [*((each, False) for each in layers), (np.flatnonzero(wrong), True)]:
        for marker in np.unique(markers[layer]):
            own = layer[markers[layer] == marker]
            ax.scatter(
                points[own, 0],
                points[own, 1],
                s=size + 2.5 * is_error,
                marker=marker,
                facecolors=colors[own],
                edgecolors=rims[own],
                linewidths=min(1.1, 0.3 + size / 25) if is_error else 0.4 * (size > 8),
                rasterized=len(points) > 2000,
                zorder=3,
            )


def _feature_axes(result: BoundaryMap, ax: Axes, small: bool) -> None:
    categories = result.x_categories, result.y_categories
    for axis, name, bands, whole, ticks in zip(
        (ax.xaxis, ax.yaxis),
        result.features or (),
        categories,
        _is_banded(result),
        (result.x, result.y),
    ):
        axis.set_label_text(
            canvas.plain(name, 30 if small else 50), **canvas.font(8 if small else 9)
        )
        if stretching.is_stretched(ticks):
            marks = stretching.round_marks(ticks, 4 if small else 7)
            axis.set_ticks(list(marks), list(marks.values()))
            continue
        if bands is None:
            axis.set_major_locator(
                MaxNLocator(4 if small else 7, integer=whole, steps=[1, 2, 5, 10])
            )
            continue
        texts = [canvas.plain(text, 12 if small else 18) for text in bands]
        crowded = axis is ax.xaxis and len(texts) * max(map(len, texts)) > (26 if small else 56)
        turned: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        axis.set_ticks(range(len(texts)), texts, **turned, **canvas.font())
        for edge in np.arange(1, len(texts)) - 0.5:
            (ax.axvline if axis is ax.xaxis else ax.axhline)(
                edge, color="white", lw=1.8, zorder=2.5
            )
    if len(result.features or ()) == 1:
        ax.set_yticks([])
    ax.tick_params(labelsize=canvas.SMALL)
    canvas.write_numbers_out(ax)


def name_places(result: BoundaryMap) -> dict[int, Array]:
    """Where to write the largest classes' names: on the sample nearest to each one's median."""
    predicted: Any = result.point_predictions
    counts, places = np.bincount(predicted), {}
    for index in np.argsort(-counts, kind="stable")[: min(_MOST_NAMED, np.count_nonzero(counts))]:
        own = result.points[predicted == index]
        places[int(index)] = own[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()]
    return places


def _class_names(result: BoundaryMap, ax: Axes) -> None:
    halo = [patheffects.withStroke(linewidth=2.4, foreground="white")]
    style: Any = {"ha": "center", "va": "center", "weight": "bold", "path_effects": halo}
    names = [
        ax.text(x, y, canvas.plain(result.class_names[index], 16), **style, **canvas.font())
        for index, (x, y) in name_places(result).items()
    ]
    crowding.thin_names(ax, names)


def legend_handles(
    results: Sequence[BoundaryMap], seen: Iterable[int], names: Sequence[str]
) -> list[Any]:
    def key(label: str, **style: Any) -> Line2D:
        return Line2D([], [], ls="", label=label, **{"marker": "o", **style})

    classes = sorted(seen)
    handles = [
        key(canvas.plain(names[c]), marker=_marker(c, results), color=tuple(class_color(c)))
        for c in classes[:_MOST_LISTED]
    ]
    if classes[_MOST_LISTED:]:
        handles.append(key(canvas.more(len(classes) - _MOST_LISTED), marker=""))
    if any(_errors(result).any() for result in results):
        handles.append(key(canvas.MISCLASSIFIED, mec="black", mfc="white"))
    if any(result.point_nearness is not None for result in results):
        handles.append(key(canvas.FAR, color="0.3", alpha=0.3, mew=0))
    return handles
