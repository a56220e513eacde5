"""boundarylens labels"""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from boundarylens.cli.flags import (
    DataFlags,
    Json,
    ModelFlags,
    Models,
    print_json,
    print_lines,
    print_table,
)

_PRINTED = 10


def run(
    models: Models,
    /,
    *,
    out: Annotated[Path | None, Parameter(name=["--out", "-o"])] = None,
    split: Literal["train", "test"] = "train",
    top: int | None = None,
    shifts: Annotated[bool | None, Parameter(negative="--no-shifts")] = None,
    refit: Annotated[bool | None, Parameter(negative="--no-refit")] = None,
    json: Json = False,
    model: ModelFlags = ModelFlags(),
    data: DataFlags = DataFlags(),
) -> None:
    """List the labels that are most likely to be wrong. Several runs pool their evidence.

    Parameters
    ----------
    out
        Also write the ranking: .csv, .json, or .html with pictures.
    split
        The samples to rank.
    top
        Keep only this many, the most suspect.
    shifts
        Ask the model about shifted copies of each training image, for which it has not memorised
        the label. By default that is done where it is quick or much needed.
    refit
        Judge by clones of an estimator, each fitted without the labels that it judges. By default
        that is done if it takes under a minute.
    """
    from boundarylens.files import check_destination
    from boundarylens.limits import check_count
    from boundarylens.questions.labels.result import FORMATS, suspect_labels

    if out:
        check_destination(out, FORMATS)
    if top is not None:
        check_count("--top", top, 1, 10**9)
    found = suspect_labels(
        [model.source(text) for text in models],
        data.load(),
        split=split,
        shifts=shifts,
        refit=refit,
    )
    if out:
        found.save(out, count=top)
    if json:
        print_json(found.to_dict(top))
        return
    print_lines(found.finding)
    source = "row" if found.ids.file is None else "file"
    header = [source, "label", "suggested", "score"]
    listed = found.to_dict(top if top and not out else min(top or _PRINTED, _PRINTED))["suspects"]
    print_table(header, [[str(each[key]) for key in header] for each in listed])
    if out:
        print_lines(f"Wrote {out}")
