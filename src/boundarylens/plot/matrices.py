"""Drawing the interference and reproducibility matrices."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes

from boundarylens.arguments import checked
from boundarylens.data.arrays import Array
from boundarylens.embedding.interference import Interference
from boundarylens.planes.comparison import Comparison
from boundarylens.plot import canvas

_MOST_CLASSES = 40
_MOST_WRITTEN = 12


def heatmap(
    ax: Axes | None,
    values: Array,
    names: Sequence[str],
    text: Callable[[int, int], str],
    scale_name: str,
) -> Axes:
    """NaN cells are grey, and take no part in the colour scale."""
    side = float(np.clip(0.52 * len(names), 2.6, 7.5))
    ax = canvas.axes_or_new(ax, side + 2.6, side + 1.5)
    shown = np.ma.masked_invalid(values)
    ax.set_facecolor("0.9")
    image = ax.imshow(shown, cmap="Blues", aspect="auto")
    labels = [canvas.plain(name, 20) for name in names]
    small = canvas.font(8 if len(names) <= 25 else 7)
    ax.set_xticks(
        range(len(names)), labels, rotation=90 if sum(map(len, labels)) > 30 else 0, **small
    )
    ax.set_yticks(range(len(names)), labels, **small)
    bar = ax.figure.colorbar(image, ax=ax, shrink=0.75)
    bar.set_label(scale_name, **canvas.font(9))
    bar.ax.tick_params(labelsize=canvas.SMALL)
    for row, column in np.ndindex(values.shape if len(names) <= _MOST_WRITTEN else (0, 0)):
        color = "white" if image.norm(values[row, column]) > 0.6 else "black"
        ax.text(column, row, text(row, column), ha="center", va="center", size=7, color=color)
    return ax


@checked
def interference(result: Interference, *, ax: Axes | None = None) -> Axes:
    """Draw the confusion matrix, in percent of each true class.

    With more than 40 classes, it shows those of the most confused pairs.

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
    if len(classes) > _MOST_CLASSES:
        worst = dict.fromkeys(c for pair in result.worst(20 * _MOST_CLASSES) for c in pair)
        title += f": the {_MOST_CLASSES} most confused of {len(classes)} classes"
        classes = np.array(list(worst)[:_MOST_CLASSES])
    percent = 100 * result.counts[classes][:, classes].toarray() / result.totals[classes, None]
    ax = heatmap(
        ax,
        np.where(np.eye(len(classes)), np.nan, percent),
        [result.class_names[index] for index in classes],
        lambda row, column: f"{percent[row, column]:.1f}" if percent[row, column] else "",
        "% of the true class; the diagonal is recall",
    )
    ax.set_xlabel("predicted", **canvas.font(9))
    ax.set_ylabel("true", **canvas.font(9))
    ax.set_title(title, **canvas.font(10))
    return ax


def agreement_matrix(
    ax: Axes | None, names: Sequence[str], value: Array, half_width: Array
) -> Axes:
    def text(row: int, column: int) -> str:
        if np.isnan(value[row, column]):
            return ""
        half = half_width[row, column]
        return f"{value[row, column]:.3f}" + (f"\n±{half:.3f}" if np.isfinite(half) else "")

    ax = heatmap(ax, value, names, text, "share of points on which both agree")
    ax.set_title("Reproducibility", **canvas.font(10))
    return ax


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
