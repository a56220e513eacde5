"""boundarylens compare"""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from boundarylens.characters import printable
from boundarylens.cli.flags import (
    DataFlags,
    Json,
    Limit,
    ModelFlags,
    Models,
    print_json,
    print_lines,
)
from boundarylens.errors import BoundaryLensError


def run(
    models: Models,
    /,
    *,
    out: Annotated[Path | None, Parameter(name=["--out", "-o"])] = None,
    precision: float = 0.005,
    fail_under: Limit = None,
    group: bool = False,
    kind: str = "any",
    split: Literal["train", "test"] | None = None,
    seed: int = 0,
    json: Json = False,
    model: ModelFlags = ModelFlags(),
    data: DataFlags = DataFlags(),
) -> int:
    """Measure the share of points, on planes through samples, at which models agree.

    Those points are blends of samples, so this does not say whether one model may replace
    another. For such a gate, use `boundarylens diff OLD NEW --max-drop 0.01`.

    Parameters
    ----------
    out
        Also write the matrix: .json, .png, .pdf or .svg.
    precision
        The half-width of the 95 % intervals at which to stop. Few samples keep them wider.
    fail_under
        Exit with status 1 if any interval's lower end is below this, or a model is at chance. To
        gate a release, use diff.
    group
        Treat models of one name, as in RUN,name=vgg, as a group of runs.
    kind
        any, distinct, same, correct, mislabeled, shuffled or noise.
    split
        Where the triplets come from; by default the test split.
    seed
        Decides the triplets and the points.
    """
    import boundarylens as bl
    from boundarylens.data.copies import independent_rows
    from boundarylens.files import check_destination
    from boundarylens.questions.changes.chance import doubts_about

    suffix = out and check_destination(out, (".json", ".png", ".pdf", ".svg"))
    if fail_under is not None and not 0 <= fail_under <= 1:
        raise BoundaryLensError(
            f"--fail-under is a share from 0 to 1, such as 0.9, not {fail_under}"
        )
    loaded = [model.load(text) for text in models]
    groups: dict[str, list[Any]] = {}
    for each in loaded:
        groups.setdefault(each.name, []).append(each)
    samples = data.split(split, loaded)
    failures = []
    if fail_under is not None:
        samples = samples.subset(independent_rows(samples))
        failures = [each.text for each in doubts_about(loaded, samples)]
    result = bl.compare(
        groups if group else loaded, samples, precision=precision, kind=kind, seed=seed
    )
    if out:
        result.save(out) if suffix == ".json" else bl.plot.save(bl.plot.comparison(result), out)
    lowest = float(result.low.min())
    if fail_under is not None and not lowest >= fail_under:
        failures.append(f"agreement may be as low as {lowest:.4f}, under {fail_under}")
    passed = None if fail_under is None else not failures
    if json:
        record = result.to_dict()
        del record["cells"], record["protocol"]["triplets"]  # -o keeps them
        print_json(record | {"fail_under": fail_under, "passed": passed})
    else:
        print_lines(result)
    for failure in failures:
        print(printable(f"failed: {failure}"), file=sys.stderr)
    return int(passed is False)
