"""Drawing one BoundaryMap."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.offsetbox import AnnotationBbox, OffsetImage
from matplotlib.patches import Patch
from scipy import ndimage

from boundarylens.arguments import checked
from boundarylens.data.arrays import Array
from boundarylens.plot import canvas, whole_maps
from boundarylens.plot.canvas import extent
from boundarylens.plot.colors import class_color
from boundarylens.plot.fitting import fitted
from boundarylens.results.maps import BoundaryMap

MOST_POINTS = 20_000
_DISPUTED = (0.1, 0.1, 0.1)
_MARKERS = "o^s"
_THUMBNAIL_POINTS = 26
_LETTERS = "ABC"
_WHOLE_TRUTH = 0.995  # a map over all the features misses only what is finer than its cells


@checked
def map(result: BoundaryMap, *, ax: Axes | None = None, legend: bool = True) -> Axes:
    """Draw a map of decision regions and its samples. Colours are paler where the model is unsure.

    Args:
        result: A map from `pair_map`, `exact_view`, `plane_map`, `feature_map`, `data_map` or
            `disagreement`. `plot.maps` draws a list of them.
        ax: The matplotlib axes to draw on. By default a new figure is made.
        legend: Whether to add a legend of the classes.

    Returns:
        The axes.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> embedding = bl.embed(model, (x, y))
        >>> ax = bl.plot.map(bl.pair_map(embedding, 1, 2, resolution=20))
        >>> ax.get_title()
        '1 / 2'
    """
    is_strip = len(result.y) == 1
    ax = canvas.axes_or_new(ax, height=3 if is_strip else 4.2)
    draw(result, ax)
    title = canvas.plain(result.title, 44)
    facts = remark(result).strip()
    if result.classes:
        names = [canvas.plain(result.class_names[index], 16) for index in result.classes]
        across = f"distance to the boundary, toward {names[1]}"
        axis_names = (across, "leading remaining component")
        if result.kind == "pair":
            axis_names = "first component", "second component"
        recall = ", ".join(f"{n} {r:.1%}" for n, r in zip(names, result.recall or ()))
        facts = f"overall accuracy {result.accuracy:.1%}, {facts}; recall: {recall}"
        canvas.label_axes(ax, *axis_names, title)
    elif result.kind in whole_maps.KINDS:
        ax.set_title(title, **canvas.font(10))
        facts = facts if result.accuracy is None else f"accuracy {result.accuracy:.1%}, {facts}"
    else:
        canvas.label_axes(ax, "u", "v", f"{title}{remark(result)}")
        facts = ""
    stated = [f"{facts[:1].upper()}{facts[1:]}."] * bool(facts)
    canvas.caption(ax, stated + thinning_note(result.points), result.notes, anchor_texts(result))
    if legend:
        canvas.side_legend(ax, legend_handles([result]))
    return fitted(ax)


def anchor_texts(result: BoundaryMap) -> list[str]:
    """A line of the caption for each text, after the letter that marks it."""
    return [f"{letter}: {text}" for letter, text in zip(_LETTERS, result.texts or ())]


def thinning_note(points: Array) -> list[str]:
    drawn = f"{MOST_POINTS:,} of the {len(points):,} samples are drawn, chosen at random."
    return [drawn] if len(points) > MOST_POINTS else []


def remark(result: BoundaryMap) -> str:
    """The number that no picture of this kind should be shown without."""
    if result.disputed is not None:
        return f"\ndisagree on {result.disputed.mean():.1%}"
    if result.fidelity is None:
        return ""
    if result.kind == "feature" and not result.held and result.fidelity > _WHOLE_TRUTH:
        return ""
    blank = result.one_color_fidelity
    return f"\nfidelity {result.fidelity:.1%}" + (
        "" if blank is None else f" (one colour {blank:.1%})"
    )


def draw(result: BoundaryMap, ax: Axes, *, far_cells: float = 0.3, small: bool = False) -> None:
    """`far_cells` is how much colour is left in cells that no sample supports."""
    if result.kind in whole_maps.KINDS:
        whole_maps.draw(result, ax, small=small)
        return
    ax.imshow(
        _pixels(result, far_cells),
        origin="lower",
        extent=extent(result),
        aspect="auto",
        interpolation="nearest" if len(result.x) < 150 and not result.classes else "antialiased",
    )
    ax.autoscale(False)
    if result.classes:
        if result.kind == "exact":
            ax.axvline(0, color="black", linewidth=0.8)
        scatter_classes(ax, result.points, result.point_labels, result.classes, small=small)
    else:
        _anchors(result, ax, small)


def _pixels(result: BoundaryMap, far_cells: float) -> Array:
    """A class's colour, paler where the model is unsure."""
    sure = np.ones(result.labels.shape) if result.sureness is None else result.sureness
    if result.supported is None:
        strength = 0.62 + 0.3 * sure
    else:
        # Where far cells are blank, the grid's own edge fades out too.
        edge = "nearest" if far_cells else "constant"
        near = ndimage.gaussian_filter(result.supported * 1.0, len(result.x) / 60, mode=edge)
        strength = (0.06 + 0.76 * (sure - 0.5)) * (far_cells + (1 - far_cells) * near)
    if result.disputed is not None:
        strength = np.full(result.labels.shape, 0.45)
    pixels = 1 + (class_color(result.labels) - 1) * strength[..., None]
    if result.disputed is not None:
        pixels[result.disputed] = _DISPUTED
    return np.round(255 * pixels.clip(0, 1)).astype(np.uint8)


def scatter_classes(
    ax: Any, points: Array, labels: Any, classes: tuple[int, ...], *, small: bool = False
) -> None:
    """Samples in their class's colour and shape, interleaved so that no class hides another."""
    order = np.random.default_rng(0).permutation(len(points))[:MOST_POINTS]
    size = float(np.clip(9000 / len(order), 2.5, 18)) * (0.45 if small else 1)
    for layer in np.array_split(order, 6):
        for index, marker in zip(classes, _MARKERS):
            own = points[layer[labels[layer] == index]]
            style = {"color": class_color(index), "marker": marker, "linewidths": 0, "alpha": 0.85}
            ax.scatter(*own.T, s=size, rasterized=len(order) > 2000, **style)


def sample_handles(classes: tuple[int, ...], names: tuple[str, ...]) -> list[Any]:
    return [
        Line2D(
            [], [], ls="", marker=marker, color=tuple(class_color(c)), label=canvas.plain(names[c])
        )
        for c, marker in zip(classes, _MARKERS)
    ]


def displayable(images: Array) -> Array:
    """Channel-first images of any range as (N, H, W, 3) from 0 to 1."""
    low, high = min(0.0, images.min()), max(1.0, images.max())
    shown = images[:, :3] if images.shape[1] >= 3 else images[:, [0, 0, 0]]
    return (shown.transpose(0, 2, 3, 1) - low) / (high - low)


def _anchors(result: BoundaryMap, ax: Axes, small: bool) -> None:
    left, right, bottom, top = extent(result)
    images = None if result.images is None else displayable(result.images)
    for number, (u, v) in enumerate(result.points):
        known = result.point_labels is not None
        color = class_color(result.point_labels[number]) if known else "white"  # type: ignore[index]
        wrong = result.mislabeled is not None and result.mislabeled[number]
        style: Any = {"marker": "X" if wrong else "o", "edgecolors": "black", "zorder": 5}
        ax.scatter(u, v, s=(40 if small else 70) * (1.6 if wrong else 1), color=color, **style)
        if result.texts:
            beside = (12 if u < (left + right) / 2 else -12), 0
            letter: Any = {"ha": "center", "va": "center", "weight": "bold", **canvas.font(9)}
            letter["bbox"] = {"boxstyle": "round,pad=0.15", "color": "white"}
            ax.annotate(_LETTERS[number], (u, v), beside, textcoords="offset points", **letter)
        if images is not None:
            side = _THUMBNAIL_POINTS * (0.7 if small else 1.2)
            # Beside the marker, on the side that faces the middle.
            shift = np.copysign(1, [(left + right) / 2 - u, (bottom + top) / 2 - v])
            picture = OffsetImage(images[number], zoom=side / max(images.shape[1:3]))
            frame = {"edgecolor": "white", "linewidth": 1}
            offset = tuple(shift * (side / 2 + 4))
            box = AnnotationBbox(
                picture, (u, v), offset, boxcoords="offset points", pad=0.05, bboxprops=frame
            )
            box.set_in_layout(False)
            ax.add_artist(box)


def legend_handles(results: list[BoundaryMap]) -> list[Any]:
    """The classes that can be seen in these maps, and the marks that need explaining."""
    seen: set[int] = set()
    for result in results:
        shown = result.labels if result.disputed is None else result.labels[~result.disputed]
        shown = shown[result.supported] if result.kind == "data" else shown
        seen |= set(np.flatnonzero(np.bincount(shown.ravel())).tolist())
        seen |= set(() if result.point_labels is None else np.unique(result.point_labels).tolist())
    names = max((result.class_names for result in results), key=len)
    if results[0].classes and seen == set(results[0].classes):
        return sample_handles(results[0].classes, names)
    if results[0].kind in whole_maps.KINDS:
        return whole_maps.legend_handles(results, seen, names)
    handles = canvas.class_handles(seen, names)
    if any(result.disputed is not None and result.disputed.any() for result in results):
        handles.append(Patch(color=_DISPUTED, label=canvas.DISAGREE))
    if any(result.mislabeled is not None and result.mislabeled.any() for result in results):
        style: Any = {"ls": "", "marker": "X", "mec": "black", "mfc": "white", "ms": 8}
        handles.append(Line2D([], [], label=canvas.MISLABELED, **style))
    return handles
