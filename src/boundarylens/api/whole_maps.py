"""The public functions that map all the classes at once: feature maps and data maps."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from boundarylens.api.naming import named_groups
from boundarylens.arguments import checked
from boundarylens.boundaries.data_map import DataSpace, data_maps
from boundarylens.boundaries.feature_map import FeatureSpace
from boundarylens.data.unlabelled import samples_for
from boundarylens.embedding import embedding as embeddings
from boundarylens.embedding.embedding import Embedding
from boundarylens.errors import BoundaryLensError
from boundarylens.files import PathLike
from boundarylens.limits import check_count
from boundarylens.models.load import load_model
from boundarylens.recomputing import recomputed
from boundarylens.results.maps import BoundaryMap, Maps
from boundarylens.runs.checkpoint import Checkpoint
from boundarylens.runs.run import Run, open_reference


@checked
def feature_map(
    model: Any,
    samples: Any,
    features: Any = None,
    *,
    at: int | Mapping[Any, Any] | None = None,
    resolution: int = 500,
    exact: bool = False,
) -> BoundaryMap:
    """Map a model's predictions over one or two columns of a table, in the columns' own units.

    The other columns are held fixed, so with more than two columns the map is one slice. Its
    `fidelity` is the share of the samples whose prediction that slice shows.

    Args:
        model: The model, as anything that `load_model` takes.
        samples: Anything that `load_data` takes, or inputs without labels. Of two splits, the test
            split is used.
        features: One or two columns, by name or by position. The default is the two that move the
            prediction most.
        at: Where to hold the other columns: at the row of this position, or at the values of a dict
            from columns to values. The default is a typical row.
        resolution: The number of grid points along each side.
        exact: Whether to ask the model about every grid point. By default it is asked near the
            boundaries, and the rest is interpolated and spot-checked.

    Returns:
        A `BoundaryMap`, for `plot.map`.

    Examples:
        >>> import boundarylens as bl
        >>> import numpy as np
        >>> rows = np.random.default_rng(0).normal(size=(200, 3))
        >>> found = bl.feature_map(lambda x: x[:, 2] - 0.5 * x[:, 0], rows, resolution=200)
        >>> found.features, list(found.held)
        (('x2', 'x0'), ['x1'])
    """
    return feature_maps([model], samples, features, at=at, resolution=resolution, exact=exact)[0]


@checked
@recomputed
def feature_maps(
    models: Sequence[Any] | Mapping[str, Any],
    samples: Any,
    features: Any = None,
    *,
    at: int | Mapping[Any, Any] | None = None,
    resolution: int = 500,
    exact: bool = False,
) -> Maps:
    """Make the same `feature_map` for several models, with their classes numbered alike.

    Args:
        models: The models as a list, or as a dict from names to models. Each is anything that
            `load_model` takes.
        samples: Anything that `load_data` takes, or inputs without labels. Of two splits, the test
            split is used.
        features: One or two columns, by name or by position. The default is the two that move the
            prediction most.
        at: Where to hold the other columns: at the row of this position, or at the values of a dict
            from columns to values. The default is a typical row.
        resolution: The number of grid points along each side.
        exact: Whether to ask the model about every grid point. By default it is asked near the
            boundaries, and the rest is interpolated and spot-checked.

    Returns:
        A list with one map for each model. `plot.maps` draws them side by side.

    Examples:
        >>> import boundarylens as bl
        >>> models = {"upright": lambda x: x[:, 0] > 0, "tilted": lambda x: x[:, 0] > x[:, 1]}
        >>> data = [[-2.5, 1.5], [3.5, 1.5], [1.5, -4.5]], [0, 1, 0]
        >>> [each.title for each in bl.feature_maps(models, data, [0, 1], resolution=20)]
        ['upright', 'tilted']
    """
    named = {name: group[0] for name, group in named_groups(models, groups=False).items()}
    loaded = list(named.values())
    space = FeatureSpace(loaded, *samples_for(loaded[0].fitted_columns, samples))
    found = space.maps(features, at, resolution, exact)
    return Maps(replace(each, title=name) for each, name in zip(found, named))


@checked
@recomputed
def feature_grid(
    model: Any,
    samples: Any,
    *,
    count: int = 6,
    at: int | Mapping[Any, Any] | None = None,
    resolution: int = 250,
    exact: bool = False,
) -> Maps:
    """Make a `feature_map` for each of several pairs of the columns that matter most to a model.

    Args:
        model: The model, as anything that `load_model` takes.
        samples: Anything that `load_data` takes, or inputs without labels. Of two splits, the test
            split is used.
        count: The largest number of pairs to map.
        at: Where to hold the other columns: at the row of this position, or at the values of a dict
            from columns to values. The default is a typical row.
        resolution: The number of grid points along each side.
        exact: Whether to ask the model about every grid point. By default it is asked near the
            boundaries, and the rest is interpolated and spot-checked.

    Returns:
        A list of maps. `plot.maps` draws them side by side.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> len(bl.feature_grid(model, (x, y), count=2, resolution=20))
        2
    """
    classifier = load_model(model)
    space = FeatureSpace([classifier], *samples_for(classifier.fitted_columns, samples))
    pairs = space.leading_pairs(check_count("count", count, 1, 45), at)
    return Maps(space.maps(pair, at, resolution, exact)[0] for pair in pairs)


@checked
@recomputed
def data_map(
    model: Any, samples: Any = None, *, seed: int = 0, resolution: int = 300
) -> BoundaryMap:
    """Show all the classes and up to 10,000 samples in one picture, for any model and any data.

    The samples are laid out by t-SNE, and each cell shows the model's answer for the mean of the
    samples nearest to it. The picture shows which samples and errors lie together. Its distances
    and areas mean nothing.

    Args:
        model: A model, as anything that `load_model` takes, or an `Embedding`.
        samples: Anything that `load_data` takes, or inputs without labels. Leave it out for an
            `Embedding`.
        seed: The seed of the random choices.
        resolution: The number of grid points along each side.

    Returns:
        A `BoundaryMap`, for `plot.map`. Its `place` method adds new samples to the layout.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> found = bl.data_map(model, (x[::5], y[::5]), resolution=20)
        >>> found.points.shape, found.place(x[1:4]).shape
        ((30, 2), (3, 2))
    """
    classifier = None if isinstance(model, Embedding) else load_model(model)
    if (classifier is None) != (samples is None):
        raise BoundaryLensError("a data map takes a model and its samples, or an Embedding alone")
    if classifier is None:
        return data_maps([DataSpace(model, None, None)], seed, resolution)[0]
    own, labeled = samples_for(classifier.fitted_columns, samples)
    space = DataSpace(embeddings.embed(classifier, own, labeled=labeled), own, classifier)
    found = replace(data_maps([space], seed, resolution)[0], title=classifier.name)
    return found if labeled else replace(found, point_labels=None, accuracy=None)


@checked
def data_evolution(
    run: Run | PathLike | tuple[Run, Checkpoint],
    *,
    split: str = "train",
    count: int = 12,
    seed: int = 0,
    resolution: int = 300,
) -> Maps:
    """Make a `data_map` of a run's stored samples at several checkpoints, all in one layout.

    Args:
        run: A run or its folder, as `Recorder` or `train` wrote it. "RUN@40" stops at epoch 40.
        split: Whether to map the "train" or the "test" samples.
        count: The largest number of checkpoints to map. They are spread evenly and end at the last.
        seed: The seed of the random choices.
        resolution: The number of grid points along each side.

    Returns:
        A list of maps in order of epoch, for `plot.animate` or `plot.maps`.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn.datasets import load_iris
        >>> data = load_iris(return_X_y=True)
        >>> net = bl.build_network("fc", (4,), classes=3, width=64)
        >>> recorder = bl.Recorder("runs/iris", data, train_samples=30)
        >>> for epoch in (1, 2):  # a real loop would train the network here
        ...     checkpoint = recorder.record(net, epoch)
        >>> len(bl.data_evolution("runs/iris", count=1, resolution=20))
        1
    """
    opened, last = open_reference(run)
    kept = opened.until(last)
    spread = np.linspace(len(kept) - 1, 0, check_count("count", count, 1, 200)).round()
    history = list(opened.history([kept[int(n)] for n in np.unique(spread)], {split}))
    spaces = [DataSpace(splits[split], None, None) for _, splits in history]
    found = data_maps(spaces, seed, resolution)
    return Maps(
        replace(each, title=checkpoint.label) for each, (checkpoint, _) in zip(found, history)
    )
