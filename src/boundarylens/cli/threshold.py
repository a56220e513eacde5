"""boundarylens threshold"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from boundarylens.cli.flags import (
    DataFlags,
    Json,
    ModelFlags,
    class_reference,
    print_json,
    print_lines,
)


def run(
    source: Annotated[str, Parameter(name="MODEL")],
    /,
    *,
    positive: str | None = None,
    cost_ratio: float | None = None,
    recall: float | None = None,
    out: Annotated[Path | None, Parameter(name=["--out", "-o"])] = None,
    seed: int = 0,
    json: Json = False,
    model: ModelFlags = ModelFlags(),
    data: DataFlags = DataFlags(),
) -> None:
    """Suggest a threshold. Half of the test samples choose it, and the other half check it.

    Parameters
    ----------
    source
        A model, a run, or a model's stored outputs.
    positive
        The class to set against the rest. Of two classes, the default is the second.
    cost_ratio
        How many times as much a miss costs as a wrong inclusion. The default is 1.
    recall
        The share of the class that must be found, such as 0.9, in place of a cost ratio.
    out
        Also write the curves: .html, .png, .pdf, .svg, .csv or .json.
    seed
        Divides the samples into the two halves.
    """
    from boundarylens.files import check_destination
    from boundarylens.inquiry.subjects import class_names_of
    from boundarylens.questions.threshold.result import FORMATS, choose_threshold

    if out:
        check_destination(out, FORMATS)
    loaded, dataset = model.source(source), data.load()
    index = None if positive is None else class_reference(positive, class_names_of(loaded, dataset))
    found = choose_threshold(
        loaded, dataset, positive=index, cost_ratio=cost_ratio, recall=recall, seed=seed
    )
    if out:
        found.save(out)
    if json:
        print_json(found.to_dict())
    else:
        print_lines(found, *([f"Wrote {out}"] if out else []))
