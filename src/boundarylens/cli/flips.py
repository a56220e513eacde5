"""boundarylens flips"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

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
    print_table,
)
from boundarylens.errors import BoundaryLensError

_PRINTED = 10


def run(
    source: Annotated[str, Parameter(name="MODEL")],
    /,
    *,
    out: Annotated[Path | None, Parameter(name=["--out", "-o"])] = None,
    toward: str | None = None,
    predicted: str | None = None,
    rows: Annotated[list[int] | None, MANY] = None,
    fixed: Annotated[list[str] | None, MANY] = None,
    allowed: Annotated[list[str] | None, MANY] = None,
    reference: str | None = None,
    alternatives: int = 0,
    time_limit: float | None = None,
    units: Literal["std", "data"] | None = None,
    seed: int = 0,
    json: Json = False,
    model: ModelFlags = ModelFlags(),
    data: DataFlags = DataFlags(),
) -> None:
    """Find the smallest change that gives each row or text another class. No labels are needed.

    Parameters
    ----------
    source
        A model, in any form that the other commands take.
    out
        Also write every flip, with the changed row or text: .csv or .json.
    toward
        The class to reach. By default any other class will do.
    predicted
        Flip only the samples that the model puts in this class, such as the declined ones.
    rows
        Flip only the samples at these positions, counted from 0.
    fixed
        The columns that must not change.
    allowed
        Limits on columns, as in age=up debt=down amount=500..9000 term=..60 home=rent,own.
    reference
        The real rows that give ranges, categories and scales. By default they are the training
        split of --data, or else all of it.
    alternatives
        The number of further flips for each row, which change other columns.
    time_limit
        The seconds that the exact search of trees may spend on a row. The default is 5.
    units
        Measure a table's changes in standard deviations, the default, or in the data's own units.
    seed
        The seed of the search's random choices.
    """
    from boundarylens.boundaries.flips.table import TIME_LIMIT
    from boundarylens.boundaries.nearest import nearest_boundary
    from boundarylens.boundaries.nearest_result import FORMATS
    from boundarylens.data.unlabelled import splits_for
    from boundarylens.files import check_destination

    if out:
        check_destination(out, FORMATS)
    rules, options = dict(map(allowed_change, allowed or ())), asdict(data)
    if options.pop("data") is None:
        raise BoundaryLensError("there are no rows or texts to flip; pass --data")
    loaded = model.load(source)
    train, samples, labelled = splits_for(loaded.fitted_columns, data.data, **options)
    if samples.quantities is None and samples.kind != "text":
        raise BoundaryLensError("flips takes a table or texts; for an image, use explain")
    if reference:
        train, only, _ = splits_for(loaded.fitted_columns, reference, **options)
        train = train or only
    bound = loaded.bind(samples, labelled=labelled)
    found = nearest_boundary(
        *(loaded, samples, None if toward is None else class_reference(toward, bound.names())),
        seed=seed,
        units=units,
        rows=_chosen(bound, samples, rows, predicted),
        fixed=fixed,
        allowed=rules,
        reference=train,
        alternatives=alternatives,
        time_limit=TIME_LIMIT if time_limit is None else time_limit,
        labelled=labelled,
    )
    if out:
        found.save(out)
    if json:
        print_json(found.to_dict())
        return
    flips, header = found.to_dict()["flips"], ["row", "source", "target", "distance", "change"]
    print_lines(found)
    print_table(header, [[_cell(each[key]) for key in header] for each in flips[:_PRINTED]])
    if out:
        print_lines(f"Wrote {out}")
    elif flips[_PRINTED:]:
        print_lines(f"There are {len(flips) - _PRINTED:,} more; write them all with -o flips.csv")


def _cell(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else "" if value is None else str(value)


def _chosen(model: Any, samples: Any, rows: list[int] | None, predicted: str | None) -> Any:
    import numpy as np

    from boundarylens.classifier.outputs import predictions
    from boundarylens.limits import check_count

    chosen = np.arange(len(samples))
    if rows is not None:
        chosen = np.array([check_count("--rows", row, 0, len(samples) - 1) for row in rows])
    if predicted is None:
        return chosen
    classes = predictions(model.scores(model.view(samples).take(chosen)))
    if not len(chosen := chosen[classes == class_reference(predicted, model.names())]):
        raise BoundaryLensError(
            f"{model.name} puts none of the samples in the class {predicted}; "
            "name another with --predicted, or leave it out"
        )
    return chosen
