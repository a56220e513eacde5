"""boundarylens explain"""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from boundarylens.cli.flags import DataFlags, Json, ModelFlags, print_json, print_lines


def run(
    source: Annotated[str, Parameter(name="MODEL")],
    /,
    *,
    sample: str,
    out: Annotated[Path | None, Parameter(name=["--out", "-o"])] = None,
    split: Literal["train", "test"] = "test",
    json: Json = False,
    model: ModelFlags = ModelFlags(),
    data: DataFlags = DataFlags(),
) -> None:
    """Explain one prediction: its neighbours, its nearest boundary, and when it was learned.

    Parameters
    ----------
    source
        The model or run, named as for analyze.
    sample
        Its index in the split, its image file, or a table's line, as in rows.csv:12.
    out
        Also write the figure, as .png, .pdf, .svg or .html, or the numbers as .json.
    split
        Where the sample is.
    """
    from boundarylens.files import check_destination
    from boundarylens.questions.explanation.result import FORMATS, explain

    if out:
        check_destination(out, FORMATS)
    index = int(sample) if sample.removeprefix("-").isdecimal() else sample
    found = explain(model.load(source), data.load(), index, split=split)
    if out:
        found.save(out)
    if json:
        print_json(found.to_dict())
    else:
        print_lines(found, *([f"Wrote {out}"] if out else []))
