"""The public functions that look at pairs of classes in a model's embedding."""

from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

from boundarylens.arguments import checked
from boundarylens.data.classes import ClassRef
from boundarylens.data.load import load_data
from boundarylens.embedding import embedding as embeddings
from boundarylens.embedding import evolution as evolutions
from boundarylens.embedding import hard_samples as hard
from boundarylens.embedding.chance import warn_at_chance
from boundarylens.embedding.embedding import Embedding
from boundarylens.embedding.interference import interference
from boundarylens.embedding.pair_map import pair_map
from boundarylens.errors import BoundaryLensError, unknown
from boundarylens.files import PathLike
from boundarylens.limits import check_count
from boundarylens.models.load import load_model
from boundarylens.progress import progress_bar
from boundarylens.results.maps import Maps
from boundarylens.runs.checkpoint import Checkpoint
from boundarylens.runs.launchers import Slurm
from boundarylens.runs.run import Run, open_reference
from boundarylens.runs.shards import embed_in_shards


@checked
def embed(
    model: Any, samples: Any, *, executor: Executor | Slurm | None = None, shards: int = 16
) -> Embedding:
    """Run samples through a model, and keep their features and logits.

    The features are what the model's final linear layer receives, in eval mode. Pair maps, spectra
    and the other views of an embedding need no further calls to the model. You are warned if the
    accuracy is no better than chance, which usually means that the preprocessing is wrong.

    Args:
        model: The model, as anything that `load_model` takes.
        samples: The labelled samples, as anything that `load_data` takes. Of two splits, the test
            split is used.
        executor: Any `concurrent.futures.Executor`, or a `Slurm`, whose workers each take a shard
            of the samples. They must be able to import the model's code, and a cluster's nodes
            must share the working folder. By default this process does the work.
        shards: The number of parts into which an executor's work is split.

    Returns:
        An `Embedding`. Its `features` are None if the model has no final linear layer.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> embedding = bl.embed(model, (x, y))
        >>> embedding.logits.shape, embedding.accuracy > 0.9
        ((150, 3), True)
    """
    classifier = load_model(model)
    own = load_data(samples).held_out
    if executor is None:
        embedding = embeddings.embed(classifier, own)
    else:
        embedding = embed_in_shards(classifier, own, executor, shards)
    warn_at_chance(embedding, classifier.name)
    return embedding


@checked
def class_maps(
    embedding: Embedding,
    a: ClassRef,
    *,
    count: int = 12,
    resolution: int = 200,
    axes: Embedding | None = None,
) -> Maps:
    """Map one class's boundary with each of the classes that it is most confused with.

    Args:
        embedding: An embedding from `embed(model, samples)` or `Run.embedding`.
        a: The class, as a name or as a model output index.
        count: The largest number of other classes to map it against.
        resolution: The number of grid points along each side.
        axes: The embedding whose principal components to use, from `embed`. Pass the training
            embedding to see test samples on the training axes.

    Returns:
        A list of pair maps, the most confused first. `plot.maps` draws them side by side.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> embedding = bl.embed(model, (x, y))
        >>> [each.title for each in bl.class_maps(embedding, 1, resolution=20)]
        ['1 / 2', '1 / 0']
    """
    (own,) = embedding.resolve(a)
    confusion = interference(embedding)
    fitted = embedding if axes is None else axes
    others = [c for c, n in enumerate(embedding.counts) if n and fitted.counts[c] and c != own]
    others.sort(key=lambda other: -confusion.rate(own, other))
    chosen = others[: check_count("count", count, 1, 100)]
    return Maps(
        pair_map(embedding, own, other, resolution=resolution, axes=axes) for other in chosen
    )


@checked
def evolution(
    run: Run | PathLike | tuple[Run, Checkpoint],
    a: ClassRef,
    b: ClassRef,
    *,
    split: str = "train",
    view: str = "neighbors",
    resolution: int = 200,
) -> evolutions.Evolution:
    """Follow the boundary between two classes through the checkpoints of a run.

    It reads the features that the run stored, so it does not need the model.

    Args:
        run: A run or its folder, as `Recorder` or `train` wrote it. "RUN@40" stops at epoch 40.
        a: The first class, as a name or as a model output index.
        b: The second class.
        split: Whether to map the "train" or the "test" samples. Test samples are shown on the axes
            of the training samples.
        view: Either "neighbors" for a `pair_map` at each checkpoint, or "exact" for an
            `exact_view`.
        resolution: The number of grid points along each side.

    Returns:
        An `Evolution`, for `plot.evolution`, `plot.complexity`, `plot.components` or
        `plot.animate`.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn.datasets import load_iris
        >>> data = load_iris(return_X_y=True)
        >>> net = bl.build_network("fc", (4,), classes=3, width=64)
        >>> recorder = bl.Recorder("runs/iris", data, train_samples=30)
        >>> for epoch in (1, 2):  # a real loop would train the network here
        ...     checkpoint = recorder.record(net, epoch)
        >>> bl.evolution("runs/iris", 1, 2, resolution=20).epochs
        [1, 2]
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


@checked
def hard_samples(
    source: Embedding | Run | PathLike | tuple[Run, Checkpoint],
    a: ClassRef | None = None,
    b: ClassRef | None = None,
    *,
    count: int = 100,
    split: str = "train",
) -> hard.HardSamples:
    """List the samples that lie farthest on the wrong side of a boundary, then those nearest to it.

    Args:
        source: An embedding from `embed`, or a run. For a run, the table also gives the epoch from
            which each sample stayed correct.
        a: One class of a pair, as a name or an index. Without a pair, each sample is measured
            against the other class that scores highest for it.
        b: The other class of the pair.
        count: The largest number of samples to list.
        split: For a run, whether to list its "train" or its "test" samples.

    Returns:
        A `HardSamples` table, which is also a sequence of its rows.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> embedding = bl.embed(model, (x, y))
        >>> hardest = bl.hard_samples(embedding, 1, 2, count=5)
        >>> len(hardest), hardest[0].prediction == hardest[0].label
        (5, False)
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
