"""The public functions that take any model, run or data, and call the mathematics below."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from boundarylens.boundaries.data_map import DataSpace, data_maps
from boundarylens.boundaries.feature_map import FeatureSpace
from boundarylens.boundaries.map_samples import samples_for
from boundarylens.classifier import Classifier
from boundarylens.data.classes import ClassRef
from boundarylens.data.load import load_data
from boundarylens.data.samples import Samples
from boundarylens.embedding import embedding as embeddings
from boundarylens.embedding import evolution as evolutions
from boundarylens.embedding import hard_samples as hard
from boundarylens.embedding.embedding import Embedding
from boundarylens.embedding.interference import interference
from boundarylens.embedding.pair_map import pair_map
from boundarylens.errors import BoundaryLensError, unknown, warn
from boundarylens.files import PathLike
from boundarylens.limits import check_count
from boundarylens.models.load import load_model
from boundarylens.planes import comparison, grid_scores, margins
from boundarylens.planes import plane_map as maps
from boundarylens.planes.columns import for_blending, held_note
from boundarylens.planes.plane import Plane, Planes, require_numbers
from boundarylens.progress import progress_bar
from boundarylens.results.maps import BoundaryMap
from boundarylens.results.scores import Score
from boundarylens.runs.checkpoint import Checkpoint
from boundarylens.runs.run import Run, open_reference
from boundarylens.zoo import Architecture


def _samples(source: Any) -> Samples:
    """Samples as they are; of anything else that `load_data` takes, the held-out split."""
    return load_data(source).held_out


def _checked_planes(planes: Planes) -> Planes:
    if not isinstance(planes, Planes):
        raise BoundaryLensError(
            f"a score needs Planes, not a {type(planes).__name__}; "
            "make them with sample_planes(samples, count) or Planes(samples, triplets)"
        )
    return planes


def _blended(models: Sequence[Classifier], samples: Samples) -> Samples:
    """The samples for a score between rows, which has no other place to say what it held fixed."""
    samples = for_blending(models, samples)
    require_numbers(samples)
    if note := held_note(samples):
        warn(note)
    return samples


def distinct_names(names: Iterable[str]) -> list[str]:
    """
    >>> distinct_names(["net", "other", "net"])
    ['net (1)', 'other', 'net (2)']
    """
    names = list(names)
    total, seen = Counter(names), Counter[str]()
    result = []
    for name in names:
        seen[name] += 1
        result.append(name if total[name] == 1 else f"{name} ({seen[name]})")
    return result


def build_network(
    name: str,
    input_shape: Sequence[int] = (3, 32, 32),
    classes: int = 10,
    *,
    width: float | None = None,
) -> Any:
    """A freshly initialised torch module from the zoo. Runs of it reload without its code."""
    return Architecture(name, tuple(input_shape), classes, width).build()


def embed(model: Any, samples: Samples) -> Embedding:
    """The final linear layer's input and the logits for each sample, in eval mode."""
    classifier = load_model(model)
    embedding = embeddings.embed(classifier, _samples(samples))
    embeddings.warn_at_chance(embedding, classifier.name)
    return embedding


def class_maps(
    embedding: Embedding,
    a: ClassRef,
    *,
    count: int = 12,
    resolution: int = 200,
    axes: Embedding | None = None,
) -> list[BoundaryMap]:
    """One class's pair maps against the `count` others most confused with it (Yao, Fig. 2)."""
    (own,) = embedding.resolve(a)
    confusion = interference(embedding)
    fitted = embedding if axes is None else axes
    others = [c for c, n in enumerate(embedding.counts) if n and fitted.counts[c] and c != own]
    others.sort(key=lambda other: -confusion.rate(own, other))
    chosen = others[: check_count("count", count, 1, 100)]
    return [pair_map(embedding, own, other, resolution=resolution, axes=axes) for other in chosen]


def evolution(
    run: Run | PathLike | tuple[Run, Checkpoint],
    a: ClassRef,
    b: ClassRef,
    *,
    split: str = "train",
    view: str = "neighbors",
    resolution: int = 200,
) -> evolutions.Evolution:
    """A pair at every checkpoint of a run, from its stored features. "RUN@40" stops there.

    `view` is "neighbors" for pair maps or "exact". Test samples go on the training axes.
    """
    if view not in evolutions.VIEWS:
        raise unknown("view", view, evolutions.VIEWS)
    opened, last = open_reference(run)
    kept, snapshots = [], []
    with progress_bar("Following the pair", len(opened.checkpoints), "checkpoints") as bar:
        for checkpoint, splits in opened.history(opened.until(last), {"train", split}):
            kept.append(checkpoint)
            snapshots.append(evolutions.snapshot(splits, a, b, [(view, split)], resolution))
            bar.update()
    snapshots = evolutions.aligned(snapshots)
    titles = [c.label if split == "train" else f"{split}: {c.label}" for c in kept]
    return evolutions.Evolution(
        epochs=[checkpoint.epoch for checkpoint in kept],
        train_accuracy=[checkpoint.train_accuracy for checkpoint in kept],
        milestones=[n for n, each in enumerate(kept) if each.milestone or each is kept[-1]],
        maps=[replace(s.maps[view, split], title=title) for s, title in zip(snapshots, titles)],
        spectra=[each.spectrum for each in snapshots],
        complexity=[each.complexity for each in snapshots],
    )


def hard_samples(
    source: Embedding | Run | PathLike,
    a: ClassRef | None = None,
    b: ClassRef | None = None,
    *,
    count: int = 100,
    split: str = "train",
) -> hard.HardSamples:
    """The samples farthest across, then nearest to, their boundary: of one pair, or of all.

    For a run, the table is of its recorded `split`, with the epoch from which each stayed correct.
    """
    if (a is None) != (b is None):
        raise BoundaryLensError("name both classes of the pair, or neither")
    since = None
    if not isinstance(source, Embedding):
        run, last = open_reference(source)
        since = hard.stayed_correct_from(run.timeline(last, split))
        source = run.embedding(last, split)
    classes = None if a is None or b is None else source.resolve(a, b)
    return hard.hard_samples(source, classes, count, since)


def plane_map(
    model: Any, plane: Plane, *, resolution: int = 500, exact: bool = False
) -> BoundaryMap:
    """The model's decision regions on a plane. `exact=True` queries every point."""
    return plane_maps([model], plane, resolution=resolution, exact=exact)[0]


def plane_maps(
    models: Sequence[Any] | Mapping[str, Any],
    plane: Plane,
    *,
    resolution: int = 500,
    exact: bool = False,
) -> list[BoundaryMap]:
    """One plane for several models, with their classes numbered alike. A dict names them."""
    if not isinstance(plane, Plane):
        raise BoundaryLensError(
            f"a map needs one Plane, such as planes[0], not a {type(plane).__name__}"
        )
    named = _groups(models, groups=False)
    found = maps.plane_maps([group[0] for group in named.values()], plane, resolution, exact)
    return [replace(each, title=name) for each, name in zip(found, named)]


def plane_evolution(
    run: Any, plane: Plane, *, resolution: int = 200, exact: bool = False
) -> list[BoundaryMap]:
    """One plane at each checkpoint that has weights.

    `run` is a run or, for your own architecture, `load_model(net, weights=RUN)`.
    """
    model = load_model(run)
    if model.origin is None:
        raise BoundaryLensError(f"{model.name} is not from a run, so it has no earlier checkpoints")
    opened, last = model.origin
    kept = opened.until(last)
    found = []
    with progress_bar("Following the plane", len(kept), "checkpoints") as bar:
        for checkpoint in filter(opened.has_weights, kept):
            earlier = model.with_weights(opened.weights_file(checkpoint))
            own = plane_map(earlier, plane, resolution=resolution, exact=exact)
            found.append(replace(own, title=checkpoint.label))
            bar.update()
    return found


def feature_map(
    model: Any,
    samples: Any,
    features: Any = None,
    *,
    at: int | Mapping[Any, Any] | None = None,
    resolution: int = 500,
    exact: bool = False,
) -> BoundaryMap:
    """The model's decision regions over one or two of a table's features, in their own units.

    `features` are names or positions; by default they are the two that move the prediction most.
    The others are held at a typical row, or `at` the row of that position, or at a dict's values.
    `samples` may be inputs without labels. `exact=True` queries every point.

    >>> rows = np.random.default_rng(0).normal(size=(200, 3))
    >>> found = feature_map(lambda x: x[:, 2] - 0.5 * x[:, 0], rows)
    >>> found.features, list(found.held), found.fidelity
    (('x2', 'x0'), ['x1'], 1.0)
    """
    return feature_maps([model], samples, features, at=at, resolution=resolution, exact=exact)[0]


def feature_maps(
    models: Sequence[Any] | Mapping[str, Any],
    samples: Any,
    features: Any = None,
    *,
    at: int | Mapping[Any, Any] | None = None,
    resolution: int = 500,
    exact: bool = False,
) -> list[BoundaryMap]:
    """The same `feature_map` for several models, with their classes numbered alike."""
    named = {name: group[0] for name, group in _groups(models, groups=False).items()}
    loaded = list(named.values())
    space = FeatureSpace(loaded, *samples_for(loaded[0], samples))
    found = space.maps(features, at, resolution, exact)
    return [replace(each, title=name) for each, name in zip(found, named)]


def feature_grid(
    model: Any,
    samples: Any,
    *,
    count: int = 6,
    at: int | Mapping[Any, Any] | None = None,
    resolution: int = 250,
    exact: bool = False,
) -> list[BoundaryMap]:
    """A `feature_map` for each of `count` pairs of the features that move the prediction most."""
    classifier = load_model(model)
    space = FeatureSpace([classifier], *samples_for(classifier, samples))
    pairs = space.leading_pairs(check_count("count", count, 1, 45), at)
    return [space.maps(pair, at, resolution, exact)[0] for pair in pairs]


def data_map(
    model: Any, samples: Any = None, *, seed: int = 0, resolution: int = 300
) -> BoundaryMap:
    """All the classes and up to 10,000 samples in one picture, for any model and any data.

    The samples are laid out by t-SNE, and each cell shows the model's answer for the mean of the
    samples nearest to it. `samples` may be inputs without labels. An Embedding needs none.
    """
    if isinstance(model, Embedding) != (samples is None):
        raise BoundaryLensError("a data map takes a model and its samples, or an Embedding alone")
    if isinstance(model, Embedding):
        return data_maps([DataSpace(model, None, None)], seed, resolution)[0]
    classifier = load_model(model)
    own, labeled = samples_for(classifier, samples)
    space = DataSpace(embeddings.embed(classifier, own, labeled=labeled), own, classifier)
    found = replace(data_maps([space], seed, resolution)[0], title=classifier.name)
    return found if labeled else replace(found, point_labels=None, accuracy=None)


def data_evolution(
    run: Run | PathLike | tuple[Run, Checkpoint],
    *,
    split: str = "train",
    count: int = 12,
    seed: int = 0,
    resolution: int = 300,
) -> list[BoundaryMap]:
    """The `data_map` of a run's stored samples at `count` checkpoints, all in one layout."""
    opened, last = open_reference(run)
    kept = opened.until(last)
    spread = np.linspace(len(kept) - 1, 0, check_count("count", count, 1, 200)).round()
    history = list(opened.history([kept[int(n)] for n in np.unique(spread)], {split}))
    spaces = [DataSpace(splits[split], None, None) for _, splits in history]
    found = data_maps(spaces, seed, resolution)
    return [replace(each, title=checkpoint.label) for each, (checkpoint, _) in zip(found, history)]


def fragmentation(
    model: Any, planes: Planes, *, resolution: int = 50, exact: bool = False
) -> Score:
    """The mean number of connected single-class regions on a plane's grid."""
    classifier = load_model(model)
    _blended([classifier], _checked_planes(planes).samples)
    return grid_scores.fragmentation(classifier, planes, resolution, exact)


def reproducibility(
    a: Any, b: Any, planes: Planes, *, resolution: int = 50, exact: bool = False
) -> Score:
    """The mean share of a plane's grid on which two models predict the same class."""
    models = load_model(a), load_model(b)
    _blended(models, _checked_planes(planes).samples)
    return grid_scores.reproducibility(*models, planes, resolution, exact)


def margin(
    model: Any,
    samples: Samples,
    *,
    directions: int = 10,
    seed: int = 0,
    count: int = 5000,
    toward: str = "samples",
    max_distance: float | None = None,
) -> Score:
    """The ray margin: the median, over at most `count` samples, of the mean L2 distance along rays
    to a change of class.

    Rays go `toward` other "samples" or in "random" directions. One that has crossed nothing by
    `max_distance`, by default twice the median distance between samples, counts as that.
    """
    settings = directions, seed, count, toward, max_distance
    classifier = load_model(model)
    return margins.margin(classifier, _blended([classifier], _samples(samples)), *settings)


def compare(
    models: Sequence[Any] | Mapping[str, Any],
    samples: Samples,
    *,
    precision: float = 0.005,
    kind: str = "any",
    seed: int = 0,
) -> comparison.Comparison:
    """Reproducibility between every two models, until each half-width is at most `precision`.

    A dict names the models. An entry that is itself a list is a group, such as the seeds of one
    architecture.
    """
    groups = _groups(models, groups=True)
    blended = _blended([each for group in groups.values() for each in group], _samples(samples))
    return comparison.compare(groups, blended, precision, kind, seed)


def _groups(models: Any, *, groups: bool) -> dict[str, list[Classifier]]:
    if not isinstance(models, Mapping | list | tuple) or not models:
        raise BoundaryLensError("pass the models as a list, or as a dict from names to models")
    entries = models.values() if isinstance(models, Mapping) else models
    nested = (each if groups and isinstance(each, list | tuple) else [each] for each in entries)
    loaded = [[load_model(model) for model in group] for group in nested]
    if not all(loaded):
        raise BoundaryLensError("a group of models is empty; give each at least one")
    names = map(str, models) if isinstance(models, Mapping) else (g[0].name for g in loaded)
    return dict(zip(distinct_names(names), loaded))
