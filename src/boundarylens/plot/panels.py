"""Several maps in one figure, with one legend."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from boundarylens.arguments import checked
from boundarylens.embedding.evolution import Evolution
from boundarylens.limits import check_count
from boundarylens.plot import canvas, regions
from boundarylens.plot.curves import panel_grid
from boundarylens.plot.fitting import fitted
from boundarylens.results.fidelity import lost_classes
from boundarylens.results.maps import BoundaryMap

_PANEL = 2.35
_MOST_PANELS = 200


def common_limits(results: Sequence[BoundaryMap]) -> dict[str, tuple[float, float]]:
    """For pair maps, a checkpoint's few farthest samples do not set the scale of all the others."""
    edges = np.array([canvas.extent(result) for result in results])
    for edge, result in zip(edges, results):
        if result.classes:
            inner = np.percentile(result.points, [1, 99], axis=0)
            roomy = (inner + np.outer([-0.2, 0.2], np.ptp(inner, axis=0))).T.ravel()
            edge[:] = np.where(np.ptp(inner, axis=0).repeat(2) > 0, roomy, edge)
    low, high = edges.min(axis=0), edges.max(axis=0)
    return {"xlim": (low[0], high[1]), "ylim": (low[2], high[3])}


@checked
def maps(
    results: Sequence[BoundaryMap],
    *,
    columns: int | None = None,
    same_axes: bool = False,
    title: str = "",
    axes: Sequence[Axes] | Axes | None = None,
) -> Figure:
    """Draw several maps side by side, with one legend.

    Args:
        results: A list of maps, such as `plane_maps`, `class_maps` or `feature_grid` returns.
        columns: The number of panels in a row of a new figure.
        same_axes: Whether all the panels show the same range of coordinates.
        title: A title for the whole figure.
        axes: An axes for each map to draw on. By default a new figure is made.

    Returns:
        The figure.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> embedding = bl.embed(model, (x, y))
        >>> figure = bl.plot.maps(bl.class_maps(embedding, 1, resolution=20))
    """
    count = check_count("the number of maps", len(results), 1, _MOST_PANELS)
    if axes is None:
        columns = min(
            count, columns or (count if count <= 4 else math.ceil(math.sqrt(count * 1.3)))
        )
        rows = math.ceil(count / check_count("columns", columns, 1, _MOST_PANELS))
        figure = canvas.new_figure(_PANEL * columns + 0.2, (_PANEL + 0.1) * rows + 0.4)
        axes = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    panels = panel_grid(count, axes)
    figure = panels[0].figure
    # The pairs of one model's features are told apart by their axes, so its name stands once.
    is_grid = count > 1 and all(r.features and r.title == results[0].title for r in results)
    is_asked_for, title = bool(title), title or (results[0].title if is_grid else "")
    for result, ax in zip(results, panels):
        regions.draw(result, ax, far_cells=0 if same_axes else 0.3, small=True)
        heading = "" if is_grid else canvas.wrapped(result.title, 30)
        ax.set_title((heading + regions.remark(result) + _loss(result)).strip(), **canvas.font())
        ax.tick_params(labelsize=7)
        for axis in (ax.xaxis, ax.yaxis):
            if result.classes:
                axis.set_major_locator(MaxNLocator(4))
            axis.get_offset_text().set_size(7)
        if same_axes:
            ax.set(**common_limits(results))
        if not (result.classes or result.features):
            ax.set(xticks=[], yticks=[])
    if title and (is_asked_for or not figure.get_suptitle()):
        figure.suptitle(canvas.plain(title, 28 * (columns or 2)), **canvas.font(11))
    texts = regions.anchor_texts(results[0]) * all(r.texts == results[0].texts for r in results)
    canvas.caption(canvas.shared_by(panels), _shared_notes(results), (), texts)
    canvas.side_legend(canvas.shared_by(panels), regions.legend_handles(list(results)))
    return fitted(*panels).figure


def _loss(result: BoundaryMap) -> str:
    """The caption has room only for the notes that all the panels share."""
    lost = [] if result.point_predictions is None else list(lost_classes(result))
    if lost[1:]:
        return f"\nloses {len(lost):,} classes"
    return f"\nloses the class {canvas.plain(result.class_names[lost[0]], 14)}" if lost else ""


def _shared_notes(results: Sequence[BoundaryMap]) -> list[str]:
    notes = [[*each.notes, *regions.thinning_note(each.points)] for each in results]
    shared = [note for note in notes[0] if all(note in own for own in notes)]
    if any(each.held != results[0].held for each in results):
        shared.insert(0, "Each panel holds the other features at a real row's values.")
    if not shared and any(regions.thinning_note(each.points) for each in results):
        shared.append(f"A panel draws at most {regions.MOST_POINTS:,} samples, chosen at random.")
    return shared


def predecessors(result: Evolution, count: int) -> list[int]:
    """The milestones, filled up or thinned out to `count` checkpoints that end at the last."""
    chosen = set(result.milestones)
    others = set(range(len(result.epochs))) - chosen
    # An untrained network's features have another scale, so it is the last to be shown.
    untrained = {0} if result.epochs[0] == 0 else set()
    while len(chosen) < count and others:
        pick = max(others - untrained or others, key=lambda n: min(abs(n - c) for c in chosen))
        chosen, others = chosen | {pick}, others - {pick}
    spread = np.linspace(len(chosen) - 1, 0, min(count, len(chosen))).round().astype(int)
    return sorted(np.array(sorted(chosen))[spread].tolist())


@checked
def evolution(
    result: Evolution,
    *,
    count: int = 8,
    same_axes: bool = True,
    axes: Sequence[Axes] | Axes | None = None,
) -> Figure:
    """Draw the boundary between two classes at several checkpoints of a run.

    Args:
        result: The result of `evolution(run, a, b)`.
        count: The largest number of checkpoints to draw. The run's milestones are chosen first.
        same_axes: Whether all the panels show the same range of coordinates.
        axes: An axes for each checkpoint to draw on. By default a new figure is made.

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
        >>> figure = bl.plot.evolution(bl.evolution("runs/iris", 1, 2, resolution=20))
    """
    shown = [result.maps[n] for n in predecessors(result, check_count("count", count, 1, 200))]
    has_title = axes is not None and panel_grid(1, axes)[0].figure.get_suptitle()
    title = "" if has_title else result.spectra[0].title
    return maps(shown, same_axes=same_axes, title=title, axes=axes)
