"""Drawing the interference and reproducibility matrices."""

import textwrap
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes

from boundarylens.arguments import checked
from boundarylens.data.arrays import Array
from boundarylens.embedding.interference import Interference
from boundarylens.planes.comparison import Comparison
from boundarylens.plot import canvas, crowding
from boundarylens.plot.fitting import fitted, room

_MOST_CLASSES = 40
_MOST_WRITTEN = 20
_CLASSES_AN_INCH = 4.5  # of a subplot, about half of which is left for the matrix


def heatmap(
    ax: Axes | None,
    values: Array,
    names: Sequence[str],
    forms: Callable[[int, int], Sequence[str]],
    scale_name: str,
) -> Axes:
    """`forms` gives a cell's text, and shorter ones for a small matrix. NaN cells are grey."""
    side = float(np.clip(0.52 * len(names), 2.6, 7.5))
    labels = [canvas.plain(name, 20 if ax else 50) for name in names]
    room_for_names = canvas.inches(labels, 1.3)
    ax = canvas.axes_or_new(ax, side + 1.3 + room_for_names, side + 0.2 + room_for_names)
    shown = np.ma.masked_invalid(values)
    ax.set_facecolor("0.9")
    image = ax.imshow(shown, cmap="Blues", aspect="auto")
    small = canvas.font(8 if len(names) <= 25 else 7)
    ax.set_xticks(
        range(len(names)), labels, rotation=90 if sum(map(len, labels)) > 30 else 0, **small
    )
    ax.set_yticks(range(len(names)), labels, **small)
    if canvas.is_own(ax.figure):
        bar = ax.figure.colorbar(image, ax=ax, shrink=0.75)
        bar.set_label(scale_name, **canvas.font(9))
    else:  # an inset, so that the user's grid of subplots stays as it is
        bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.04, 0.05, 0.05, 0.9)))
        bar.set_label(textwrap.fill(scale_name, int(9 * room(ax)[1])), **canvas.font(7))
    bar.ax.tick_params(labelsize=canvas.SMALL)
    cells = []
    for row, column in np.ndindex(values.shape if len(names) <= _MOST_WRITTEN else (0, 0)):
        color = "white" if image.norm(values[row, column]) > 0.6 else "black"
        own = forms(row, column)
        text = ax.text(column, row, own[0], ha="center", va="center", size=7, color=color)
        cells.append((text, own))
    if cells:
        crowding.fit_numbers(ax, cells)
    return ax


@checked
def interference(result: Interference, *, ax: Axes | None = None) -> Axes:
    """Draw the confusion matrix, in percent of each true class.

    With more than 40 classes, or more than a small subplot has room for, it shows those of the
    most confused pairs.

    Args:
        result: The result of `interference(embedding)`.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> embedding = bl.embed(model, (x, y))
        >>> ax = bl.plot.interference(bl.interference(embedding))
    """
    classes = np.flatnonzero(result.totals)
    title = "Class interference"
    most = _MOST_CLASSES
    if ax is not None and not canvas.is_own(ax.figure):
        most = int(np.clip(_CLASSES_AN_INCH * min(room(ax)), 4, most))
    if len(classes) > most:
        worst = dict.fromkeys(c for pair in result.worst(most**2) for c in pair)
        title += f": the {most} most confused of {len(classes)} classes"
        classes = np.array(list(worst)[:most])
    percent = 100 * result.counts[classes][:, classes].toarray() / result.totals[classes, None]
    ax = heatmap(
        ax,
        np.where(np.eye(len(classes)), np.nan, percent),
        [result.class_names[index] for index in classes],
        lambda row, column: _percent_forms(percent[row, column]),
        "% of the true class; the diagonal is recall",
    )
    ax.set_xlabel("predicted", **canvas.font(9))
    ax.set_ylabel("true", **canvas.font(9))
    ax.set_title(title, **canvas.font(10))
    return fitted(ax)


def _percent_forms(value: float) -> tuple[str, str]:
    return (f"{value:.1f}", f"{value:.0f}" if value >= 1 else "<1") if value else ("", "")


def agreement_matrix(
    ax: Axes | None, names: Sequence[str], value: Array, half_width: Array
) -> Axes:
    def forms(row: int, column: int) -> tuple[str, str, str]:
        own, half = value[row, column], half_width[row, column]
        if np.isnan(own):
            return "", "", ""
        interval = f"\n±{half:.3f}" if np.isfinite(half) else ""
        return f"{own:.3f}{interval}", f"{own:.3f}", f"{own:.2f}"

    ax = heatmap(ax, value, names, forms, "share of points on which both agree")
    ax.set_title("Reproducibility", **canvas.font(10))
    return fitted(ax)


@checked
def comparison(result: Comparison, *, ax: Axes | None = None) -> Axes:
    """Draw the matrix of agreement between models, with the half-width of each interval.

    Args:
        result: The result of `compare(models, samples)`.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> rival = linear_model.RidgeClassifier().fit(x, y)
        >>> ax = bl.plot.comparison(bl.compare([model, rival], (x, y), precision=0.05))
    """
    value = result.matrix
    for lone in (n for n in range(len(value)) if (n, n) not in result.values):
        value[lone, lone] = np.nan
    return agreement_matrix(ax, result.names, value, (result.high - result.low) / 2)
