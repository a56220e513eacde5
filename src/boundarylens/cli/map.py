"""boundarylens map"""

from pathlib import Path
from typing import Annotated, Any, Literal

from boundarylens.cli.flags import (
    MANY,
    DataFlags,
    Json,
    ModelFlags,
    Models,
    Out,
    class_reference,
    print_json,
    print_lines,
)

View = Literal[
    "neighbors", "exact", "decision", "triple", "each-class", "spectrum", "interference",
    "forecast", "evolution", "components", "complexity", "hard", "feature", "feature-grid", "data",
]  # fmt: skip


def run(
    models: Models,
    /,
    *,
    out: Out = Path("map.png"),
    classes: Annotated[list[str] | None, MANY] = None,
    view: View | None = None,
    split: Literal["train", "test"] | None = None,
    refit: bool = False,
    neighbors: int | None = None,
    resolution: int | None = None,
    count: int | None = None,
    features: Annotated[list[str] | None, MANY] = None,
    at: Annotated[list[str] | None, MANY] = None,
    exact: bool = False,
    seed: int | None = None,
    json: Json = False,
    model: ModelFlags = ModelFlags(),
    data: DataFlags = DataFlags(),
) -> None:
    """Draw decision boundaries: of two classes, over two features, or of all the data.

    A flag that the view does not use is refused. An animation is of one run.

    Parameters
    ----------
    out
        .png, .pdf or .svg; .gif or .mp4 animates a run; .csv lists the hard samples.
    classes
        By name, or else by index. By default the worst pair. One class is drawn against each
        other one, and three in three dimensions. Not for interference, forecast, feature,
        feature-grid, data.
    view
        What to draw. A model without an embedding opens on feature for a table, and on data
        otherwise. evolution, components and complexity follow a run.
    split
        The samples to show: by default the training samples, but interference has the held-out
        ones. Test samples go on the training axes. Not for forecast, components, complexity.
    refit
        Give test samples axes of their own. For neighbors, exact, each-class.
    neighbors
        The samples averaged at each cell; by default 10. For neighbors.
    resolution
        Cells along each side: by default 500 for a feature map, 250 in a grid of them, 300 for a
        data map, else 200. For neighbors, exact, each-class, evolution, complexity, feature,
        feature-grid, data.
    count
        The number of panels, of hard samples, or of an animated data map's frames. For each-class,
        evolution, hard, feature-grid, data.
    features
        The one or two columns to draw, by name or else by position. By default the two that move
        the prediction most. For feature.
    at
        Where the other columns are held: a row's position, or NAME=VALUE for some. For feature,
        feature-grid.
    exact
        Query every point. For feature, feature-grid.
    seed
        Of the layout; by default 0. For data.
    """
    from boundarylens.analysis import views
    from boundarylens.files import check_destination
    from boundarylens.inquiry.subjects import bound, class_names_of, embedded, subjects_of
    from boundarylens.limits import check_resolution

    suffix, classes = check_destination(out, views.FORMATS), classes or []
    flags: dict[str, Any] = {"split": split, "refit": refit or None, "neighbors": neighbors}
    flags |= {"resolution": resolution, "count": count, "features": features, "at": at}
    flags |= {"exact": exact or None, "seed": seed}
    given = {name: value for name, value in flags.items() if value is not None}
    asked = suffix, len(models), len(classes), given
    if resolution is not None:
        check_resolution(resolution)
    if name := view or views.implied_view(suffix, len(classes), given):
        views.view_for(name, *asked)  # before any work
    sources, dataset = [model.source(text) for text in models], data.load()
    names = class_names_of(sources[0], dataset)
    references = [names[class_reference(text, names)] for text in classes]
    subjects = [embedded(each, dataset) for each in bound(subjects_of(sources), dataset)]
    chosen = views.view_for(name or views.opening_view(subjects, suffix), *asked)
    numbers = views.write(chosen, views.Request(subjects, references, given), out)
    if json:
        print_json(numbers | {"out": str(out)})
    else:
        print_lines(*(f"{key}: {_shown(value)}" for key, value in numbers.items()), f"Wrote {out}")


def _shown(value: Any) -> str:
    from boundarylens.results.wording import rounded

    if isinstance(value, dict):
        return ", ".join(f"{key} {_shown(each)}" for key, each in value.items())
    if isinstance(value, list | tuple):
        return " / ".join(map(_shown, value))
    return rounded(value, 4) if isinstance(value, float) else str(value)
