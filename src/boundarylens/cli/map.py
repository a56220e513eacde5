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
    split: Literal["train", "test"] = "train",
    refit: bool = False,
    neighbors: int = 10,
    resolution: int | None = None,
    count: int | None = None,
    features: Annotated[list[str] | None, MANY] = None,
    at: Annotated[list[str] | None, MANY] = None,
    exact: bool = False,
    seed: int = 0,
    json: Json = False,
    model: ModelFlags = ModelFlags(),
    data: DataFlags = DataFlags(),
) -> None:
    """Draw decision boundaries: of two classes, over two features, or of all the data.

    Parameters
    ----------
    out
        .png, .pdf or .svg; .gif or .mp4 animates a run; .csv lists the hard samples.
    classes
        By name, or else by index. By default the worst pair. One class is drawn against each
        other one, and three in three dimensions.
    view
        What to draw. A model without an embedding opens on feature for a table, and on data
        otherwise. evolution, components and complexity follow a run.
    split
        The samples to show. Test samples go on the training axes.
    refit
        Give test samples axes of their own.
    neighbors
        The samples averaged at each cell.
    resolution
        Cells along each side: by default 500 for a feature map, 300 for a data map, else 200.
    count
        The number of panels, or of hard samples.
    features
        The one or two columns of a feature map, by name or else by position. By default the two
        that move the prediction most.
    at
        Where a feature map holds the other columns: a row's position, or NAME=VALUE for some.
    exact
        Query every point of a feature map.
    seed
        Of a data map's layout.
    """
    from boundarylens.analysis import figures
    from boundarylens.analysis.subjects import class_names_of, embed_subject, subjects_of
    from boundarylens.analysis.whole_figures import VIEWS, WholeFigures, opening_view
    from boundarylens.errors import BoundaryLensError
    from boundarylens.files import check_destination
    from boundarylens.limits import check_resolution

    suffix = check_destination(out, figures.FORMATS)
    check_resolution(200 if resolution is None else resolution)
    by_count = {1: "each-class", 3: "triple"}.get(len(classes or ()), "neighbors")
    chosen: str = view or (
        "feature" if features or at else "hard" if suffix == ".csv" else by_count
    )
    if (features and chosen != "feature") or (at and "feature" not in chosen):
        raise BoundaryLensError(f"the view {chosen!r} takes no --features or --at; leave them out")
    figures.check_request(chosen, suffix, len(models), len(classes or ()))
    sources, dataset = [model.source(text) for text in models], data.load()
    names = class_names_of(sources[0], dataset)
    references = [names[class_reference(text, names)] for text in classes or ()]
    subjects = subjects_of(sources)
    for subject in subjects:
        embed_subject(subject, dataset)
    if chosen == "neighbors" and not (view or classes):
        chosen = opening_view(subjects, suffix)
    if chosen in VIEWS:
        whole = WholeFigures(subjects, split, resolution, count, features, at, exact, seed)
        numbers = whole.write(chosen, out)
    else:
        settings = split, refit, neighbors, resolution or 200, count
        numbers = figures.Figures(subjects, references, *settings).write(chosen, out)
    if json:
        print_json(numbers | {"out": str(out)})
    else:
        print_lines(*(f"{key}: {_shown(value)}" for key, value in numbers.items()), f"Wrote {out}")


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_shown(each)}" for key, each in value.items())
    if isinstance(value, list | tuple):
        return " / ".join(map(_shown, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)
