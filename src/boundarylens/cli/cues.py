"""boundarylens cues"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from boundarylens.cli.flags import (
    DataFlags,
    Json,
    ModelFlags,
    percent,
    print_json,
    print_lines,
    print_table,
)

_PRINTED = 40


def run(
    source: Annotated[str, Parameter(name="MODEL")],
    /,
    *,
    new: str | None = None,
    out: Annotated[Path | None, Parameter(name=["--out", "-o"])] = None,
    queries: int | None = None,
    seed: int = 0,
    json: Json = False,
    model: ModelFlags = ModelFlags(),
    data: DataFlags = DataFlags(),
) -> None:
    """List the regions, words or columns that carry each class, and say which are shortcuts.

    Parameters
    ----------
    source
        The model or run, named as for analyze.
    new
        Labelled samples from elsewhere, read as --data is, in which a shortcut may fail.
    out
        Also write the cues: .html with pictures or examples, .png, .pdf, .svg, .csv or .json.
    queries
        About how many inputs to put to the model.
    seed
        It decides which samples give and receive the cues.
    """
    from boundarylens.files import check_destination
    from boundarylens.questions.cues.result import FORMATS, cues

    if out:
        check_destination(out, FORMATS)
    other = replace(data, data=new, metadata=None).load() if new else None
    found = cues(model.load(source), data.load(), new=other, queries=queries, seed=seed)
    if out:
        found.save(out)
    if json:
        print_json(found.to_dict())
        return
    print_lines(found)
    listed = found.to_dict()["cues"]
    rows = [
        [
            each["class"],
            each["cue"] + f" ({each['values']})" * bool(each["values"]),
            percent(each["effect"]),
            "shortcut" if each["shortcut"] else "decides alone" * each["decides_alone"],
        ]
        for each in sorted(listed, key=lambda each: not each["shortcut"])[:_PRINTED]
    ]
    if rows:
        print_table(["class", "cue", "carries across", ""], rows)
    if len(listed) > _PRINTED:
        print_lines(f"{len(listed) - _PRINTED:,} more are not shown; -o writes them all.")
    if out:
        print_lines(f"Wrote {out}")
