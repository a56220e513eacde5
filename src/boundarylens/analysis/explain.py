"""`nearest_boundary` and `explain`, and the Explanation that it returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from boundarylens.arguments import checked
from boundarylens.boundaries import nearest
from boundarylens.classifier import Classifier
from boundarylens.classifier.outputs import strongest_rivals
from boundarylens.data.classes import ClassRef
from boundarylens.data.load import load_data
from boundarylens.data.samples import Samples
from boundarylens.diagnosis.explanation import Evidence, History, gather
from boundarylens.diagnosis.explanation_findings import findings
from boundarylens.embedding.embedding import Embedding
from boundarylens.errors import BoundaryLensError, listing, unknown
from boundarylens.files import PathLike, check_suffix, json_ready, write_bytes, write_json
from boundarylens.limits import check_count
from boundarylens.models.load import load_model
from boundarylens.planes.columns import for_showing
from boundarylens.recomputing import recomputed
from boundarylens.results.binding import Binding

FORMATS = (".png", ".pdf", ".svg", ".html", ".json")
_PEERS, _STEPS, _RELOADED = 20, 60, 24
_TITLES = {"train": "Training sample", "test": "Test sample", "all": "Sample"}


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


@dataclass(frozen=True, eq=False)
class Explanation:
    """Why a model predicts what it does for one sample, as `explain` returns it.

    `print` gives its findings, and a notebook adds its figure.

    Attributes:
        evidence: The measurements behind the findings. `to_dict` gives them as plain values.
        title: The sample's name, such as "Test sample 17".

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> why = bl.explain(model, (x, y), 0)
        >>> why.title, why.to_dict()["prediction"]
        ('Sample 0', '0')
        >>> why.save("why.json")
    """

    evidence: Evidence
    title: str

    @property
    def findings(self) -> list[str]:
        """The explanation, as sentences."""
        return findings(self.evidence, self.title)

    @property
    def binding(self) -> Binding:
        """How the model was called and how its answers were read."""
        return self.evidence.binding

    @property
    def notes(self) -> list[str]:
        """What is left out, and why."""
        return list(self.evidence.notes)

    def __repr__(self) -> str:
        return "\n".join([*self.findings, *(f"Note: {note}" for note in self.notes)])

    def to_dict(self) -> dict[str, Any]:
        """Return the numbers as the JSON file has them."""
        found, names = self.evidence, self.evidence.class_names
        boundary, history, samples = found.boundary, found.history, found.samples
        crossing = None
        if boundary and boundary.found[0]:
            crossing = {"distance": boundary.distance[0], "target": names[boundary.target[0]]}
            crossing |= {key: getattr(boundary, key) for key in ("units", "method", "engine")}
            crossing |= {"changes": None if samples.quantities is None else boundary.changes(0)}
            crossing |= {"others_of_its_class": found.peer_distances}
        return json_ready(
            {
                **{"format": "boundarylens-explanation", "version": 1, "model": found.model},
                **{"findings": self.findings, "notes": self.notes, "index": found.index},
                "binding": str(self.binding),
                "row": samples.rows[found.index],
                "file": None if samples.files is None else samples.files[found.index],
                **{"label": names[found.label], "prediction": names[found.prediction]},
                "runner_up": None if found.runner_up is None else names[found.runner_up],
                "probabilities": None
                if found.probabilities is None
                else dict(zip(names, found.probabilities)),
                "neighbors": [
                    {
                        "class": names[e.class_index],
                        "rows": found.train.rows[e.rows],
                        "distances": e.distances,
                    }
                    for e in found.neighbors
                ],
                "nearest_boundary": crossing,
                "history": history
                and vars(history) | {"predictions": [names[c] for c in history.predictions]},
            }
        )

    def save(self, path: PathLike) -> None:
        """Write the explanation to a file.

        Args:
            path: The file to write. It ends in .png, .pdf, .svg or .html for the figure with its
                sentences, or in .json for the numbers.
        """
        suffix = check_suffix(path, FORMATS)
        if suffix == ".json":
            write_json(path, self.to_dict())
            return
        # These need matplotlib, which the numbers do not wait for.
        from boundarylens.plot import explanation, saving
        from boundarylens.report import markup

        if suffix == ".html":
            page = markup.page(
                "One prediction of", self.evidence.model, self.findings, self._figure()
            )
            write_bytes(path, page.encode())
        else:
            with saving.offscreen():
                saving.save(explanation.explanation(self.evidence, str(self).splitlines()), path)

    def _figure(self) -> Any:
        from boundarylens.plot.explanation import explanation
        from boundarylens.report import markup

        caption = f"{self.title}, with the training samples nearest to it."
        if self.evidence.plane:
            caption += " The plane's two axes have scales of their own."
        return markup.figure(lambda: explanation(self.evidence), " ".join([caption, *self.notes]))

    def _repr_html_(self) -> str:
        from boundarylens.report import markup

        return markup.joined([markup.tag("ul", markup.list_items(self.findings)), self._figure()])


@checked
def explain(
    model: Any,
    data: Any,
    index: int | PathLike,
    *,
    split: str = "test",
    embedding: Embedding | None = None,
) -> Explanation:
    """Show why a model predicts what it does for one sample, and how close the decision was.

    The explanation has the class probabilities, the most similar training samples and the nearest
    input of another class. For a run it also shows how the prediction changed over the epochs.

    Args:
        model: The model, as anything that `load_model` takes.
        data: The labelled data, as anything that `load_data` takes. With a run it may be None.
        index: The sample's position in its split, or its file. If `data` is None, it is the
            position in the data that the run was recorded on.
        split: Whether the sample is in the "test" or the "train" split.
        embedding: The result of `embed(model, data.train)`. It saves time when you explain several
            samples.

    Returns:
        An `Explanation`.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> bl.explain(model, (x, y), 70).to_dict()["label"]
        '1'
    """
    classifier = load_model(model)
    run = classifier.origin[0] if classifier.origin else None
    dataset = load_data(data) if data is not None else run and run.data
    if not dataset:
        raise BoundaryLensError("there are no samples to explain; pass --data (data=)")
    if split not in ("train", "test"):
        raise unknown("split", split, ("train", "test"))
    samples = dataset.train if split == "train" else dataset.held_out
    if embedding is not None and len(embedding) != len(dataset.train):
        raise BoundaryLensError(
            "embedding= must be that of the training samples; pass embed(model, data.train)"
        )
    position = _position(samples, index, by_row=data is None)
    number = samples.rows[position] if data is None else position
    title = f"{_TITLES[split if dataset.test else 'all']} {number}"
    train = None if samples is dataset.train else dataset.train
    return explained(
        classifier, samples, position, train, embedding, title, peers=_PEERS, steps=_STEPS
    )


@recomputed
def explained(
    model: Classifier,
    samples: Samples,
    position: int,
    train: Samples | None,
    embedding: Embedding | None,
    title: str,
    **effort: Any,
) -> Explanation:
    model = model.bind(samples)
    samples = for_showing([model], samples)
    train = train and for_showing([model], train)
    history = _history(model, model.match(samples), position) if model.origin else None
    return Explanation(
        gather(model, samples, position, train, embedding, history=history, **effort), title
    )


def _position(samples: Samples, index: int | PathLike, *, by_row: bool) -> int:
    if isinstance(index, Integral) and by_row:
        if not len(found := np.flatnonzero(samples.rows == index)):
            raise BoundaryLensError(f"the run did not record sample {index}; pass --data (data=)")
        return int(found[0])
    if isinstance(index, Integral) or not isinstance(index, str | Path):
        return check_count("the sample's index", index, 0, len(samples) - 1)
    files, wanted = [] if samples.files is None else list(map(Path, samples.files)), Path(index)
    matches = [
        n for n, file in enumerate(files) if file.parts[-len(wanted.parts) :] == wanted.parts
    ]
    matches = matches or [
        n
        for n, file in enumerate(files)
        if file.name == wanted.name and file.resolve() == wanted.resolve()
    ]
    if len(matches) != 1:
        several = f"; it could be {listing(files[n] for n in matches)}" if matches else ""
        raise BoundaryLensError(
            f"{index} does not name one sample of this split{several}; "
            "give its whole path, its index, or --split"
        )
    return matches[0]


def _history(model: Classifier, samples: Samples, position: int) -> History | None:
    """From the stored logits if the run recorded this sample, and otherwise from its weights."""
    assert model.origin is not None
    (run, last), sample = model.origin, samples.take([position])
    own, timeline = model.scores(sample)[0], list[tuple[float, Any]]()
    for split in run.splits:
        for row in np.flatnonzero(run.indices(split) == samples.rows[position]):
            if np.allclose(run.embedding(last, split).logits[row], own, rtol=1e-2, atol=1e-2):
                timeline = [(epoch, each.logits[row]) for epoch, each in run.timeline(last, split)]
    if not timeline:
        kept: Sequence[Any] = list(filter(run.has_weights, run.until(last)))
        kept = kept[:: -max(1, len(kept) // _RELOADED)][::-1]
        earlier = (model.with_weights(run.weights_file(each)).bind(samples) for each in kept)
        timeline = [(each.epoch, then.scores(sample)[0]) for each, then in zip(kept, earlier)]
    if len(timeline) < 2:
        return None
    epochs, logits = map(np.array, zip(*timeline))
    leads = strongest_rivals(logits, np.full(len(logits), samples.labels[position]))[1]
    return History(epochs, logits.argmax(axis=1), leads)
