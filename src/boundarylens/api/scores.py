"""The public functions that score a model's decision regions."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from boundarylens.api.naming import named_groups
from boundarylens.arguments import checked
from boundarylens.classifier import Classifier
from boundarylens.classifier.binding import bind_all
from boundarylens.data.load import load_data
from boundarylens.data.samples import Samples
from boundarylens.errors import warn
from boundarylens.models.load import load_model
from boundarylens.planes import comparison, grid_scores, margins
from boundarylens.planes.columns import for_blending, held_note
from boundarylens.planes.plane import Planes, require_blends
from boundarylens.results.scores import Score


@checked
def fragmentation(
    model: Any, planes: Planes, *, resolution: int = 50, exact: bool = False
) -> Score:
    """Count the regions into which a model cuts a plane through three samples, on average.

    A region is a connected area of one predicted class. More regions mean a more ragged decision
    boundary. The count grows with the resolution, so compare only scores of equal resolution.

    Args:
        model: The model, as anything that `load_model` takes.
        planes: The planes from `sample_planes(samples, count)` or `Planes(samples, triplets)`.
        resolution: The number of grid points along each side.
        exact: Whether to ask the model about every grid point. By default it is asked near the
            boundaries, and the rest is interpolated and spot-checked.

    Returns:
        A `Score` with the mean count and its 95 % interval.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> score = bl.fragmentation(model, bl.sample_planes((x, y), 10))
        >>> len(score.values), 1 <= score.value <= 3
        (10, True)
    """
    classifier = load_model(model).bind(planes.drawn_from)
    _blended([classifier], planes.samples)
    return grid_scores.fragmentation(classifier, planes, resolution, exact)


@checked
def reproducibility(
    a: Any, b: Any, planes: Planes, *, resolution: int = 50, exact: bool = False
) -> Score:
    """Measure how much of a plane through three samples two models classify alike, on average.

    Two models can have the same accuracy and still disagree between the samples. `compare`
    estimates the same number with far fewer queries, and for many models at once.

    Args:
        a: The first model, as anything that `load_model` takes.
        b: The second model.
        planes: The planes from `sample_planes(samples, count)` or `Planes(samples, triplets)`.
        resolution: The number of grid points along each side.
        exact: Whether to ask the model about every grid point. By default it is asked near the
            boundaries, and the rest is interpolated and spot-checked.

    Returns:
        A `Score` with the mean share, from 0 to 1, and its 95 % interval.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> bl.reproducibility(model, model, bl.sample_planes((x, y), 10)).value
        1.0
    """
    first, second = bind_all([load_model(a), load_model(b)], planes.drawn_from)
    _blended([first, second], planes.samples)
    return grid_scores.reproducibility(first, second, planes, resolution, exact)


@checked
def margin(
    model: Any,
    samples: Any,
    *,
    directions: int = 10,
    seed: int = 0,
    count: int = 5000,
    toward: str = "samples",
    max_distance: float | None = None,
) -> Score:
    """Measure how far a sample can move along a straight line before its predicted class changes.

    This is the ray margin. Each sample's value is its mean L2 distance over several rays, in the
    units of the data, and the score is the median over the samples. `nearest_boundary` looks for
    the shortest way instead, which is usually far shorter.

    Args:
        model: The model, as anything that `load_model` takes.
        samples: The labelled samples, as anything that `load_data` takes. Of two splits, the test
            split is used.
        directions: The number of rays from each sample.
        seed: The seed of the random choices.
        count: The largest number of samples to measure.
        toward: Whether the rays point to other "samples" or in "random" directions.
        max_distance: The length at which a ray that has crossed nothing stops, and which it then
            counts as. The default is twice the median distance between samples.

    Returns:
        A `Score` with the median and its 95 % interval. Its `capped` is the share of rays that
        crossed nothing.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> score = bl.margin(model, (x, y), count=20, directions=3)
        >>> len(score.values), score.low <= score.value <= score.high
        (20, True)
    """
    settings = directions, seed, count, toward, max_distance
    held_out = load_data(samples).held_out
    classifier = load_model(model).bind(held_out)
    return margins.margin(classifier, _blended([classifier], held_out), *settings)


@checked
def compare(
    models: Sequence[Any] | Mapping[str, Any],
    samples: Any,
    *,
    precision: float = 0.005,
    kind: str = "any",
    seed: int = 0,
) -> comparison.Comparison:
    """Measure the `reproducibility` between every two of several models, to a given precision.

    It asks each model about a few points on many planes, and stops once the intervals are narrow
    enough. With few samples they stay wider than `precision`, and the result says so.

    Args:
        models: The models as a list, or as a dict from names to models. An entry that is itself a
            list is a group, such as the seeds of one architecture, and is also compared within
            itself.
        samples: The labelled samples, as anything that `load_data` takes. Of two splits, the test
            split is used.
        precision: The half-width that each 95 % interval should reach.
        kind: Which triplets of samples span the planes, as in `sample_planes`.
        seed: The seed of the random choices.

    Returns:
        A `Comparison`, for `plot.comparison`.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> rival = linear_model.RidgeClassifier().fit(x, y)
        >>> found = bl.compare({"ours": model, "rival": rival}, (x, y), precision=0.05)
        >>> found.matrix.shape, found.score("ours", "rival") > 0.5
        ((2, 2), True)
    """
    loaded, held_out = named_groups(models, groups=True), load_data(samples).held_out
    bound = bind_all([each for group in loaded.values() for each in group], held_out)
    blended, remaining = _blended(bound, held_out), iter(bound)
    groups = {name: list(islice(remaining, len(group))) for name, group in loaded.items()}
    return comparison.compare(groups, blended, precision, kind, seed)


def _blended(models: Sequence[Classifier], samples: Samples) -> Samples:
    """The samples for a score between rows, which has no other place to say what it held fixed."""
    samples = for_blending(models, samples)
    require_blends(samples)
    if note := held_note(samples):
        warn(note)
    return samples
