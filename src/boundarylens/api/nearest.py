"""The public function that finds the nearest boundary."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from boundarylens.arguments import checked
from boundarylens.boundaries import nearest
from boundarylens.boundaries.flips.table import TIME_LIMIT
from boundarylens.boundaries.nearest_result import NearestBoundary
from boundarylens.data.classes import ClassRef
from boundarylens.data.unlabelled import splits_for
from boundarylens.models.load import load_model


@checked
def nearest_boundary(
    model: Any,
    samples: Any,
    *,
    toward: ClassRef | None = None,
    fixed: Any = None,
    allowed: Mapping[Any, Any] | None = None,
    reference: Any = None,
    alternatives: int = 0,
    time_limit: float = TIME_LIMIT,
    steps: int | None = None,
    seed: int = 0,
    units: str | None = None,
    bounds: tuple[Any, Any] | None = None,
) -> NearestBoundary:
    """Find, for each sample, the nearest input that the model puts in another class.

    Each point is checked on the model, so its L2 distance is an upper bound on the true one. A
    table's row changes only to what a person could type in: categories that were seen, and numbers
    with their column's precision and range. Missing cells stay missing. Tree ensembles are solved
    exactly, and other models are searched. A text loses the fewest words that change its class, or
    has words replaced by close ones. Its distance is in words, and `.words` has each one's effect.

    Args:
        model: The model, as anything that `load_model` takes.
        samples: The samples, with or without labels, as anything that `load_data` takes. Of two
            splits, the test split is used.
        toward: The class to reach, as a name or an index. By default any other class will do.
        fixed: The columns of a table that must not change, by name or position.
        allowed: By column, the changes that are allowed: "up", "down", a range such as (0, 5000)
            or (None, 5000), or a list of categories.
        reference: The real rows from which ranges, categories and scales are read, such as the
            training data. By default they are the training split, or else the samples themselves.
            For texts, the texts from which close words are taken.
        alternatives: The number of further flips to look for in each row. Each one leaves a column
            alone that an earlier one changed.
        time_limit: The seconds that the exact search may spend on a row. It then gives the best
            point so far, and a lower bound.
        steps: The number of gradients to spend on each sample, by default 100. A model without
            gradients gets a round of queries for every 8 steps. A text's search widens with it.
        seed: The seed of the random choices.
        units: Either "data", or "std" to measure each column of a table in its standard deviations,
            which is the default for a table. A changed category counts as one.
        bounds: The lowest and the highest value that an input may take. By default pixels stay in
            their range, and a column in that of the reference.

    Returns:
        A `NearestBoundary`.

    Examples:
        >>> import boundarylens as bl
        >>> import pandas as pd
        >>> loans = pd.DataFrame({"income": [20, 35, 50, 80], "home": ["rent", "own"] * 2})
        >>> def approve(rows):
        ...     return rows["income"] + 40 * (rows["home"] == "own") > 55
        >>> bl.nearest_boundary(approve, loans[:1], reference=loans).describe(0)
        'home rent to own'
        >>> bl.nearest_boundary(approve, loans[:1], reference=loans, fixed=["home"]).describe(0)
        'income 20 to 56'
    """
    classifier = load_model(model)
    train, held_out, labelled = splits_for(classifier.fitted_columns, samples)
    if reference is not None:
        train, only, _ = splits_for(classifier.fitted_columns, reference)
        train = train or only
    found = nearest.nearest_boundary(
        *(classifier, held_out, toward, steps, seed, units, bounds),
        fixed=fixed,
        allowed=allowed,
        reference=train,
        alternatives=alternatives,
        time_limit=time_limit,
        labelled=labelled,
    )
    if (given := _given_frame(samples)) is None:
        return found
    layout = pd.DataFrame(False, given.index, given.columns)
    others = tuple(replace(each, layout=layout) for each in found.alternatives)
    return replace(found, layout=layout, alternatives=others)


def _given_frame(source: Any) -> pd.DataFrame | None:
    """The held-out inputs of `(X, y)` or of two such pairs, if they are a data frame."""
    if isinstance(source, tuple | list) and len(source) == 2:
        return _given_frame(source[isinstance(source[1], tuple)])
    return source if isinstance(source, pd.DataFrame) else None
