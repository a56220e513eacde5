"""boundarylens explain"""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from boundarylens.cli.flags import (
    MANY,
    DataFlags,
    Json,
    ModelFlags,
    allowed_change,
    class_reference,
    print_json,
    print_lines,
)


def run(
    source: Annotated[str, Parameter(name="MODEL")],
    /,
    *,
    sample: str,
    out: Annotated[Path | None, Parameter(name=["--out", "-o"])] = None,
    split: Literal["train", "test"] = "test",
    toward: str | None = None,
    fixed: Annotated[list[str] | None, MANY] = None,
    allowed: Annotated[list[str] | None, MANY] = None,
    json: Json = False,
    model: ModelFlags = ModelFlags(),
    data: DataFlags = DataFlags(),
) -> None:
    """Explain one prediction: what carries it into another class, and when it was learned.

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
    toward
        The class to reach. By default it is the label of an error, and otherwise the nearest class.
    fixed
        The columns that a row's flips must not change.
    allowed
        Limits on those flips, as in age=up amount=500..9000 home=rent,own.
    """
    from boundarylens.files import check_destination
    from boundarylens.inquiry.subjects import class_names_of
    from boundarylens.questions.explanation.result import FORMATS, explain

    if out:
        check_destination(out, FORMATS)
    index = int(sample) if sample.removeprefix("-").isdecimal() else sample
    classifier, dataset = model.load(source), data.load()
    aim = None if toward is None else class_reference(toward, class_names_of(classifier, dataset))
    rules = dict(map(allowed_change, allowed)) if allowed else None
    found = explain(classifier, dataset, index, split=split, toward=aim, fixed=fixed, allowed=rules)
    if out:
        found.save(out)
    if json:
        print_json(found.to_dict())
    else:
        print_lines(found, *([f"Wrote {out}"] if out else []))
