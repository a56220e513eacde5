"""boundarylens analyze"""

import sys
from dataclasses import asdict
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
    print_lines,
)


def run(
    models: Models,
    /,
    *,
    out: Out = Path("report.html"),
    effort: Literal["quick", "standard", "paper"] = "standard",
    budget: float | None = None,
    classes: Annotated[list[tuple[str, str]] | None, Parameter(consume_multiple=True)] = None,
    seed: int = 0,
    fail_on: Annotated[list[str] | None, Parameter(consume_multiple=True, negative=())] = None,
    json: Json = False,
    model: ModelFlags = ModelFlags(),
    data: DataFlags = DataFlags(),
) -> int:
    """Write a report on one or more models or runs. Ctrl-C writes the report so far.

    Parameters
    ----------
    out
        The report: .html or .json.
    effort
        How much to measure. A slow model's planes and scores get 10 seconds at quick, 90 at
        standard, and whatever they take at paper. Quick takes a sample of a large training split.
    budget
        The seconds for the whole command. The scores use as many planes and samples as fit. The
        effort's samples go through the model once, however long that takes.
    classes
        Pairs to follow beside the worst ones, as in: cat dog ship truck.
    seed
        Decides the triplets and rays.
    fail_on
        Exit with status 1 if a fault of one of these kinds is found, or could not be tested for,
        as in: chance leak wrong_labels.
    """
    from boundarylens.inquiry.budget import Budget

    clock = Budget(budget)  # the imports and the loading count too

    from boundarylens.analysis.analyze import FORMATS, concluded, inquired
    from boundarylens.analysis.diagnoses import check_kinds, failures
    from boundarylens.files import check_destination
    from boundarylens.inquiry.subjects import class_names_of

    check_destination(out, FORMATS)
    kinds = check_kinds(fail_on or ())
    sources, options = [model.source(text) for text in models], asdict(data)
    dataset = options.pop("data")
    if classes or dataset is None:
        dataset, options = data.load(), {}
    names = class_names_of(sources[0], dataset) if classes else ()
    pairs: Any = [[class_reference(text, names) for text in pair] for pair in classes or ()]
    with clock.surviving_ctrl_c():
        analysis = concluded(inquired(sources, dataset, effort, seed, pairs, clock, **options))
        if clock.interrupted:
            print("Writing the report so far; press Ctrl-C again to do without.", file=sys.stderr)
        analysis.save(out)
    if json:
        print_json(analysis.to_dict())
    else:
        notes = (f"Note: {each}" for each in analysis.notes)
        print_lines(analysis.summary, *analysis.findings, *notes, f"Wrote {out}")
    reasons = failures(kinds, analysis.diagnoses, analysis.tested)
    for reason in reasons:
        print(reason, file=sys.stderr)
    return 130 if clock.interrupted else int(bool(reasons))
