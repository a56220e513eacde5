"""boundarylens analyze"""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from boundarylens.cli.flags import (
    DataFlags,
    Json,
    ModelFlags,
    Models,
    Out,
    class_reference,
    print_json,
)


def run(
    models: Models,
    /,
    *,
    out: Out = Path("report.html"),
    effort: Literal["quick", "standard", "paper"] = "standard",
    classes: Annotated[list[tuple[str, str]] | None, Parameter(consume_multiple=True)] = None,
    seed: int = 0,
    json: Json = False,
    model: ModelFlags = ModelFlags(),
    data: DataFlags = DataFlags(),
) -> None:
    """Write a report on one or more models or runs.

    Parameters
    ----------
    out
        The report: .html or .json.
    effort
        How many triplets and rays to spend.
    classes
        Pairs to follow beside the worst ones, as in: cat dog ship truck.
    seed
        Decides the triplets and rays.
    """
    from boundarylens.analysis.analyze import FORMATS, analyze
    from boundarylens.analysis.subjects import class_names_of
    from boundarylens.files import check_destination

    check_destination(out, FORMATS)
    sources, dataset = [model.source(text) for text in models], data.load()
    names = class_names_of(sources[0], dataset) if classes else ()
    pairs: Any = [[class_reference(text, names) for text in pair] for pair in classes or ()]
    analysis = analyze(sources, dataset, effort=effort, seed=seed, pairs=pairs)
    analysis.save(out)
    if json:
        print_json(analysis.to_dict())
    else:
        print(*analysis.findings, *(f"Note: {n}" for n in analysis.notes), f"Wrote {out}", sep="\n")
