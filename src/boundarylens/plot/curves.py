"""Drawing spectra, numbers over training, and scores."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from boundarylens.arguments import checked
from boundarylens.data.arrays import Array
from boundarylens.embedding.evolution import Evolution
from boundarylens.embedding.forecast import Forecast
from boundarylens.embedding.spectrum import Spectrum
from boundarylens.errors import BoundaryLensError
from boundarylens.plot import canvas
from boundarylens.plot.colors import class_color
from boundarylens.plot.fitting import fitted
from boundarylens.results.scores import Score
from boundarylens.results.wording import distinct_names

_DASHES = ("-", "--", ":")
_SERIES = (3, 5, 6, 0, 1, 4, 2, 7, 9, 8)  # the palette, strongest on white first
_FLOOR = 1e-16


def series_color(number: int) -> Array:
    return class_color(_SERIES[number] if number < len(_SERIES) else number)


def _named(results: Any, kind: type, name: str) -> dict[str, Any]:
    if isinstance(results, Mapping):
        return dict(results)
    if isinstance(results, kind):
        return {name: results}
    return {f"{number + 1}": result for number, result in enumerate(results)}


def eigenvalue_curves(ax: Axes | None, curves: Mapping[str, Array], title: str) -> Axes:
    """Each curve under its label. Values at the level of rounding are left out."""
    ax = canvas.axes_or_new(ax)
    handles = []
    for number, (label, values) in enumerate(curves.items()):
        kept = values[values > _FLOOR * values[0]]
        style = {"color": series_color(number), "marker": "o" if len(kept) < 12 else None}
        handles += ax.plot(np.arange(1, len(kept) + 1), kept, label=label, lw=1.3, **style)
    ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    canvas.label_axes(ax, "component", "eigenvalue of F'F", title)
    canvas.side_legend(ax, handles)
    return fitted(ax)


@checked
def spectra(
    results: Spectrum | Sequence[Spectrum] | Mapping[str, Spectrum],
    *,
    accuracies: Sequence[float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the eigenvalues of one or more spectra, each labelled with its accuracy and its rank.

    Args:
        results: The result of `spectrum(embedding, a, b)`, or a list or a dict of them.
        accuracies: The accuracy to show for each spectrum. The default is that of its embedding.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> embedding = bl.embed(model, (x, y))
        >>> ax = bl.plot.spectra({"iris": bl.spectrum(embedding, 1, 2)})
    """
    named: dict[str, Spectrum] = _named(results, Spectrum, "model")
    accuracies = accuracies or [result.accuracy for result in named.values()]
    gap = " " if ax is None else "\n"  # a subplot's legend is narrow
    curves = {
        f"{canvas.plain(name, 20)}:{gap}{accuracy:.1%}"
        + ("" if result.rank is None else f", rank {result.rank}"): result.eigenvalues
        for (name, result), accuracy in zip(named.items(), accuracies)
    }
    return eigenvalue_curves(ax, curves, canvas.plain(next(iter(named.values())).title, 44))


def panel_grid(count: int, axes: Any) -> list[Any]:
    """The given axes, or those of a new figure with up to three in a row."""
    if axes is not None:
        given = list(np.ravel(axes))
        if len(given) < count:
            raise BoundaryLensError(
                f"there are {count} panels but {len(given)} axes; pass one for each"
            )
        return given[:count]
    columns = min(count, 3)
    rows = -(-count // columns)
    figure = canvas.new_figure(3.5 * columns, 2.9 * rows)
    return [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


@checked
def components(
    results: Evolution | Sequence[Evolution] | Mapping[str, Evolution],
    *,
    axes: Sequence[Axes] | Axes | None = None,
) -> Figure:
    """Draw how a pair's first principal component comes to dominate over training.

    One panel has the three largest explained variances. The other has the accuracy of a threshold
    on the first component alone.

    Args:
        results: The result of `evolution(run, a, b)`, or a list or a dict of them.
        axes: Two axes to draw on. By default a new figure is made.

    Returns:
        The figure.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn.datasets import load_iris
        >>> data = load_iris(return_X_y=True)
        >>> net = bl.build_network("fc", (4,), classes=3, width=64)
        >>> recorder = bl.Recorder("runs/iris", data, train_samples=30)
        >>> for epoch in (1, 2):  # a real loop would train the network here
        ...     checkpoint = recorder.record(net, epoch)
        >>> figure = bl.plot.components(bl.evolution("runs/iris", 1, 2, resolution=20))
    """
    named: dict[str, Evolution] = _named(results, Evolution, "")
    variance, accuracy = panel_grid(2, axes)
    handles = []
    for number, (name, result) in enumerate(named.items()):
        top = np.array([np.append(s.explained_variance, [0, 0])[:3] for s in result.spectra])
        color = series_color(number)
        for ordinal, values, dash in zip(("first", "second", "third"), top.T, _DASHES):
            label = f"{canvas.plain(name)} {ordinal}".strip()
            handles += variance.plot(result.epochs, values, dash, color=color, label=label)
        alone = [100 * each.first_component_accuracy for each in result.spectra]
        accuracy.plot(result.epochs, alone, color=color)
    curves = [np.asarray(line.get_ydata()) for line in handles]
    final = max(curve[-1] for curve in curves)
    if 0 < 20 * final < max(map(max, curves)):  # an early spike would flatten the rest
        variance.set_yscale("log")
        variance.set_ylim(bottom=final / 1000)
    canvas.label_axes(variance, "epoch", "explained variance")
    canvas.label_axes(accuracy, "epoch", "accuracy of the first component (%)")
    canvas.side_legend(canvas.shared_by([variance, accuracy]), handles)
    return fitted(variance, accuracy).figure


@checked
def complexity(
    results: Evolution | Sequence[Evolution] | Mapping[str, Evolution],
    *,
    axes: Sequence[Axes] | Axes | None = None,
) -> Figure:
    """Draw a pair's six complexity numbers over training. Cluster size is the two classes' mean.

    Args:
        results: The result of `evolution(run, a, b)`, or a list or a dict of them.
        axes: Six axes to draw on. By default a new figure is made.

    Returns:
        The figure.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn.datasets import load_iris
        >>> data = load_iris(return_X_y=True)
        >>> net = bl.build_network("fc", (4,), classes=3, width=64)
        >>> recorder = bl.Recorder("runs/iris", data, train_samples=30)
        >>> for epoch in (1, 2):  # a real loop would train the network here
        ...     checkpoint = recorder.record(net, epoch)
        >>> figure = bl.plot.complexity(bl.evolution("runs/iris", 1, 2, resolution=20))
    """
    named: dict[str, Evolution] = _named(results, Evolution, "")
    names = ("overlap", "ambiguity", "nonlinearity", "cluster_size", "separation", "fidelity")
    panels = panel_grid(len(names), axes)
    for measure, ax in zip(names, panels):
        for number, (name, result) in enumerate(named.items()):
            values = [np.mean(getattr(each, measure)) for each in result.complexity]
            ax.plot(result.epochs, values, color=series_color(number), label=canvas.plain(name))
            if measure == "fidelity":
                blank: Any = [each.one_color_fidelity for each in result.complexity]
                ax.plot(result.epochs, blank, ":", color=series_color(number))
        title = "fidelity (dotted: one colour)" if measure == "fidelity" else measure
        canvas.label_axes(ax, "epoch", title.replace("_", " "))
    if len(named) > 1:
        canvas.side_legend(canvas.shared_by(panels), list(panels[0].lines))
    pairs = {result.spectra[0].title for result in named.values()}
    if axes is None and len(pairs) == 1:
        panels[0].figure.suptitle(canvas.plain(pairs.pop(), 60), **canvas.font(11))
    return fitted(*panels).figure


@checked
def forecast(result: Forecast, *, ax: Axes | None = None) -> Axes:
    """Draw each pair's test confusion against its training measure, and name the three worst.

    Args:
        result: The result of `forecast(train, test)`.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.make_blobs(400, centers=5, cluster_std=2, random_state=0)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x[:200], y[:200])
        >>> train, test = bl.embed(model, (x[:200], y[:200])), bl.embed(model, (x[200:], y[200:]))
        >>> ax = bl.plot.forecast(bl.forecast(train, test))
    """
    divider = " / " if ax is None else " /\n"  # a subplot's legend is narrow
    ax = canvas.axes_or_new(ax)
    order = np.argsort(-result.confusion)
    ax.scatter(result.training[order[3:]], result.confusion[order[3:]], s=16, color="0.55")
    handles = []
    for number, place in enumerate(order[:3]):
        name = divider.join(canvas.plain(result.class_names[c], 13) for c in result.pairs[place])
        point = result.training[place], result.confusion[place]
        handles.append(ax.scatter(*point, color=series_color(number), label=name))
    title = f"rank correlation {result.value:.2f} ({result.low:.2f} to {result.high:.2f})"
    canvas.label_axes(ax, f"{result.measure} on training samples", "test confusion", title)
    canvas.side_legend(ax, handles)
    return fitted(ax)


@checked
def scores(
    results: Score | Sequence[Score] | Mapping[str, Score], *, ax: Axes | None = None
) -> Axes:
    """Draw each score's values as a histogram, with its 95 % interval as a band.

    A score that has parts is drawn as those parts.

    Args:
        results: A result of `fragmentation`, `reproducibility` or `margin`, or a list or a dict of
            them.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> ax = bl.plot.scores(bl.fragmentation(model, bl.sample_planes((x, y), 10)))
    """
    if not isinstance(results, Mapping):
        listed = [results] if isinstance(results, Score) else results
        results = dict(zip(distinct_names(" / ".join(each.models) for each in listed), listed))
    named = {
        f"{canvas.plain(name, 22)} {part}".strip(): each
        for name, score in results.items()
        for part, each in (score.parts or {"": score}).items()
    }
    ax = canvas.axes_or_new(ax)
    pooled = np.concatenate([score.values for score in named.values()])
    counts = pooled.dtype.kind == "i" and np.ptp(pooled) < 60
    edges = (
        np.arange(pooled.min() - 0.5, pooled.max() + 1)
        if counts
        else np.histogram_bin_edges(pooled, 25)
    )
    handles = []
    for number, (name, score) in enumerate(named.items()):
        color, share = (
            series_color(number),
            np.histogram(score.values, edges)[0] / len(score.values),
        )
        label = f"{name}\n{score.text}"
        handles.append(ax.stairs(share, edges, color=color, linewidth=1.5, label=label))
        ax.axvspan(score.low, score.high, color=color, alpha=0.15, linewidth=0)
    protocol = next(iter(named.values())).protocol
    unit = "samples" if protocol.triplets is None else "triplets"
    canvas.label_axes(ax, protocol.title, f"share of {unit}")
    canvas.side_legend(ax, handles)
    return fitted(ax)
