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
)

View = Literal[
    "neighbors", "exact", "decision", "triple", "each-class", "spectrum", "interference",
    "forecast", "evolution", "components", "complexity", "hard",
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
    resolution: int = 200,
    count: int | None = None,
    json: Json = False,
    model: ModelFlags = ModelFlags(),
    data: DataFlags = DataFlags(),
) -> None:
    """Draw the boundary between two classes, or another view of the embedding.

    Parameters
    ----------
    out
        .png, .pdf or .svg; .gif or .mp4 animates a run; .csv lists the hard samples.
    classes
        By name, or else by index. By default the worst pair. One class is drawn against each
        other one, and three in three dimensions.
    view
        What to draw. evolution, components and complexity follow a run.
    split
        The samples to show. Test samples go on the training axes.
    refit
        Give test samples axes of their own.
    neighbors
        The samples averaged at each cell.
    resolution
        Cells along each side.
    count
        The number of panels, or of hard samples.
    """
    from boundarylens.analysis import figures
    from boundarylens.analysis.subjects import class_names_of, embed_subject, subjects_of
    from boundarylens.files import check_destination
    from boundarylens.limits import check_resolution

    suffix = check_destination(out, figures.FORMATS)
    check_resolution(resolution)
    by_count = {1: "each-class", 3: "triple"}.get(len(classes or ()), "neighbors")
    chosen = view or ("hard" if suffix == ".csv" else by_count)
    figures.check_request(chosen, suffix, len(models), len(classes or ()))
    sources, dataset = [model.source(text) for text in models], data.load()
    names = class_names_of(sources[0], dataset)
    references = [names[class_reference(text, names)] for text in classes or ()]
    subjects = subjects_of(sources)
    for subject in subjects:
        embed_subject(subject, dataset)
    request = figures.Figures(subjects, references, split, refit, neighbors, resolution, count)
    numbers = request.write(chosen, out)
    if json:
        print_json(numbers | {"out": str(out)})
    else:
        print(
            *(f"{key}: {_shown(value)}" for key, value in numbers.items()), f"Wrote {out}", sep="\n"
        )


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_shown(each)}" for key, each in value.items())
    if isinstance(value, list | tuple):
        return " / ".join(map(_shown, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)
