"""boundarylens drift"""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from boundarylens.cli.flags import DataFlags, Json, Limit, ModelFlags, print_json, print_lines


def run(
    source: Annotated[str, Parameter(name="MODEL")],
    /,
    *,
    new: str,
    out: Annotated[list[Path] | None, Parameter(name=["--out", "-o"])] = None,
    max_drop: Limit = None,
    split: Literal["train", "test"] | None = None,
    seed: int = 0,
    json: Json = False,
    model: ModelFlags = ModelFlags(),
    data: DataFlags = DataFlags(),
) -> int:
    """Find whether new data has moved, and the accuracy to expect. With a limit, it is a gate.

    Parameters
    ----------
    source
        The model, named as for analyze. --data gives labelled samples that it was not trained on.
    new
        The new samples, as a file or a folder. They need no labels, and any are ignored.
    out
        .html for people, .png for the picture, .csv of the samples by novelty, or .json. It can
        be repeated.
    max_drop
        Exit with status 1 unless a larger drop in accuracy is ruled out. It is a share, so 0.01
        is one point.
    split
        The reference samples in --data; by default the test split.
    seed
        The seed of the random choices.
    """
    from boundarylens.files import check_destination
    from boundarylens.limits import check_limit
    from boundarylens.questions.drift.result import FORMATS, drift_of

    for path in out or ():
        check_destination(path, FORMATS)
    check_limit("--max-drop", max_drop)
    loaded = model.load(source)
    options = {"layout": data.layout, "image_size": data.image_size}
    found = drift_of(loaded, data.split(split, [loaded]), new, seed, **options)
    gate = None if max_drop is None else found.gate(max_drop)
    for path in out or ():
        found.save(path, gate=gate)
    if json:
        print_json(found.to_dict(gate))
    else:
        reasons = [] if gate is None else [gate.reason]
        print_lines(*found.findings, *reasons, *(f"Wrote {path}" for path in out or ()))
    return int(gate is not None and not gate.passed)
