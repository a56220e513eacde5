"""The public function that finds the nearest boundary."""

from typing import Any

from boundarylens.arguments import checked
from boundarylens.boundaries import nearest
from boundarylens.data.classes import ClassRef
from boundarylens.data.load import load_data
from boundarylens.models.load import load_model


@checked
def nearest_boundary(
    model: Any,
    samples: Any,
    *,
    toward: ClassRef | None = None,
    steps: int | None = None,
    seed: int = 0,
    units: str = "data",
    bounds: tuple[Any, Any] | None = None,
) -> nearest.NearestBoundary:
    """Find, for each sample, the nearest input that the model puts in another class.

    Each point is checked on the model, so its L2 distance is an upper bound on the true one. Linear
    models and single trees are solved exactly, and other models are searched. In a table,
    categories and missing cells stay as they are.

    Args:
        model: The model, as anything that `load_model` takes.
        samples: The labelled samples, as anything that `load_data` takes. Of two splits, the test
            split is used.
        toward: The class to reach, as a name or an index. By default any other class will do.
        steps: The number of gradients to spend on each sample, by default 100. A model without
            gradients gets a round of queries for every 8 steps.
        seed: The seed of the random choices.
        units: Either "data", or "std" to measure each column of a table in its standard deviations.
        bounds: The lowest and the highest value that an input may take. By default pixels stay in
            their range, and a column that is never negative stays so.

    Returns:
        A `NearestBoundary`.

    Examples:
        >>> import boundarylens as bl
        >>> data = [[2.1, 1.05], [-0.6, -3.3]], [1, 0]
        >>> found = bl.nearest_boundary(lambda x: 3 * x[:, 0] + 4 * x[:, 1], data)
        >>> found.distance.round(2).tolist(), found.describe(0)
        ([2.1, 3.0], 'x0 2.1 to 0.8, x1 1.1 to -0.7')
    """
    held_out = load_data(samples).held_out
    return nearest.nearest_boundary(load_model(model), held_out, toward, steps, seed, units, bounds)
