"""boundarylens diff"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from boundarylens.cli.flags import (
    MANY,
    DataFlags,
    Json,
    Limit,
    ModelFlags,
    class_reference,
    print_json,
    print_lines,
)
from boundarylens.errors import BoundaryLensError


def run(
    old: str,
    new: str,
    /,
    *,
    out: Annotated[list[Path] | None, Parameter(name=["--out", "-o"])] = None,
    max_drop: Limit = None,
    max_class_drop: Limit = None,
    max_group_drop: Limit = None,
    classes: Annotated[list[str] | None, MANY] = None,
    baseline: Annotated[list[str] | None, MANY] = None,
    split: Literal["train", "test"] | None = None,
    json: Json = False,
    model: ModelFlags = ModelFlags(),
    data: DataFlags = DataFlags(),
) -> int:
    """Show what changed from one model to another. With a limit, it is a gate for CI.

    Parameters
    ----------
    old
        The model in use, named as for analyze.
    new
        The model that is to replace it. A run stands for its last checkpoint, and RUN@best for
        the one with the best test accuracy.
    out
        .html for people, .md for a pull request, .csv of the changed samples, or .json. It can
        be repeated.
    max_drop
        Exit with status 1 unless the samples rule out a larger drop in accuracy, and both models
        beat chance. It is a share, so 0.01 is one point.
    max_class_drop
        The same for the recall of every class.
    max_group_drop
        The same for the accuracy and the recalls of the groups in --metadata: the values or bins
        of each column, and of each two. A group too small for it fails only on a clear drop.
    classes
        The classes that --max-class-drop applies to, if the samples do not have them all.
    baseline
        Other seeds of the old model, which show how much retraining alone changes.
    split
        The samples to use; by default the test split.
    """
    from boundarylens.data.unlabelled import unlabelled
    from boundarylens.files import check_destination
    from boundarylens.limits import check_limit
    from boundarylens.questions.changes.findings import sentences
    from boundarylens.questions.changes.gate import metadata_to_check
    from boundarylens.questions.changes.result import FORMATS, diff_of

    for path in out or ():
        check_destination(path, FORMATS)
    check_limit("--max-drop", max_drop)
    check_limit("--max-class-drop", max_class_drop)
    check_limit("--max-group-drop", max_group_drop)
    limits = max_drop, max_class_drop, max_group_drop
    is_gate = any(each is not None for each in (*limits, classes))
    loaded = [model.load(text) for text in (old, new, *(baseline or ()))]
    named = [name for each in loaded for name in each.fitted_columns or ()]
    bare = None if data.data is None else unlabelled(data.data, inputs=named, **asdict(data))
    if bare and is_gate:
        raise BoundaryLensError(
            f"a gate needs labels, and {data.data} has none; name a label column with --label"
        )
    suffixes = {path.suffix.lower() for path in out or ()}  # only these outputs show planes
    planes = {"agreement": bool(suffixes - {".csv"}), "pictures": ".html" in suffixes}
    samples = bare or data.split(split, loaded)
    if max_group_drop is not None:
        metadata_to_check(samples.ids)
    found = diff_of(loaded, samples, labelled=not bare, **planes)
    chosen = None if classes is None else [class_reference(c, found.class_names) for c in classes]
    gate = found.gate(*limits, classes=chosen) if is_gate else None
    for path in out or ():
        found.save(path, gate=gate)
    if json:
        print_json(found.to_dict(gate))
    else:
        reasons = [] if gate is None else gate.reasons
        said = [each for each in sentences(found, gate) if each not in " ".join(reasons)]
        print_lines(*said, *reasons, *(f"Wrote {path}" for path in out or ()))
    return int(gate is not None and not gate.passed)
