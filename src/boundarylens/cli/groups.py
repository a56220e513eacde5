"""boundarylens groups"""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from boundarylens.cli.flags import DataFlags, Json, ModelFlags, print_json, print_lines, print_table


def run(
    source: Annotated[str, Parameter(name="MODEL")],
    /,
    *,
    out: Annotated[Path | None, Parameter(name=["--out", "-o"])] = None,
    split: Literal["train", "test"] = "test",
    seed: int = 0,
    json: Json = False,
    model: ModelFlags = ModelFlags(),
    data: DataFlags = DataFlags(),
) -> None:
    """Find the groups of samples on which a model errs more than on the rest.

    Parameters
    ----------
    source
        A model, a run or stored outputs, named as for analyze.
    out
        Also write the groups: .html for a page, .csv, .json, or .png, .pdf or .svg for a picture.
    split
        The samples to search.
    seed
        The seed for the regions of the embedding.
    """
    from boundarylens.files import check_destination
    from boundarylens.questions.groups.result import FORMATS, weak_groups
    from boundarylens.questions.groups.view import HEADER, table_row

    if out:
        check_destination(out, FORMATS)
    found = weak_groups(model.source(source), data.load(), split=split, seed=seed)
    if out:
        found.save(out)
    if json:
        print_json(found.to_dict())
        return
    print_lines(*found.findings)
    if found:
        print_table(list(HEADER), [table_row(n, each) for n, each in enumerate(found, 1)])
    if out:
        print_lines(f"Wrote {out}")
