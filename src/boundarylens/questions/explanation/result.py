"""`explain`, and the Explanation that it returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from boundarylens.arguments import checked
from boundarylens.boundaries.nearest_result import NearestBoundary
from boundarylens.boundaries.nearest_text import NearestTexts
from boundarylens.data.classes import ClassRef
from boundarylens.data.load import load_data
from boundarylens.data.samples import Samples
from boundarylens.embedding.embedding import Embedding
from boundarylens.errors import BoundaryLensError, listing, unknown
from boundarylens.files import PathLike, check_suffix, json_ready, write_bytes, write_json
from boundarylens.limits import check_count
from boundarylens.models.load import load_model
from boundarylens.plot import saving
from boundarylens.questions.explanation.evidence import Asked, Evidence, gather
from boundarylens.questions.explanation.figure import captioned, explanation
from boundarylens.questions.explanation.findings import findings
from boundarylens.questions.explanation.swap import Swap
from boundarylens.report import markup
from boundarylens.results.binding import Binding

FORMATS = (".png", ".pdf", ".svg", ".html", ".json")
_PEERS, _STEPS, _ALTERNATIVES = 20, 60, 2
_SHARES = ("crossing", "control", "from_strangers")
_TITLES = {"train": "Training sample", "test": "Test sample", "all": "Sample"}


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
        history, samples = found.history, found.samples
        nearest = _way(found.boundary, names)
        return json_ready(
            {
                **{"format": "boundarylens-explanation", "version": 1, "model": found.model},
                **{"findings": self.findings, "notes": self.notes, "binding": str(self.binding)},
                **samples.ids.record(found.index),
                **{"label": names[found.label], "prediction": names[found.prediction]},
                "runner_up": None if found.runner_up is None else names[found.runner_up],
                "probabilities": None
                if found.probabilities is None
                else dict(zip(names, found.probabilities)),
                "neighbors": [
                    {
                        "class": names[e.class_index],
                        "rows": found.train.ids.row[e.rows],
                        "distances": e.distances,
                    }
                    for e in found.neighbors
                ],
                "nearest_boundary": nearest
                and nearest | {"others_of_its_class": found.peer_distances},
                "toward": None if found.aim is None else names[found.aim],
                "crossing": _way(found.crossing, names),
                "parts": found.swap and _parts(found.swap, found.train),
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
        if suffix == ".html":
            page = markup.page(
                "One prediction of",
                self.evidence.model,
                self.findings,
                captioned(self.evidence, self.title),
            )
            write_bytes(path, page.encode())
        else:
            with saving.offscreen():
                saving.save(explanation(self.evidence, str(self).splitlines()), path)

    def _repr_html_(self) -> str:
        return markup.joined(
            [
                markup.tag("ul", markup.list_items(self.findings)),
                captioned(self.evidence, self.title),
            ]
        )


def _way(found: NearestBoundary | None, names: tuple[str, ...]) -> dict[str, Any] | None:
    if found is None or not found.found[0]:
        return None
    way = {"distance": found.distance[0], "target": names[found.target[0]]}
    way |= {key: getattr(found, key) for key in ("units", "method", "engine")}
    way["changes"] = None if found.worded is None else found.changes(0)
    if isinstance(found, NearestTexts):
        own = found.words[0]
        way |= {"text": own.counterfactual, "word_effects": list(zip(own.words, own.effects))}
    others = (_way(each, names) for each in found.alternatives)
    return way | {"alternatives": list(filter(None, others))}


def _parts(swap: Swap, train: Samples) -> dict[str, Any]:
    shown, is_table = swap.parts if swap.stands_out else (), train.kind != "image"
    places = ([] if is_table else np.nonzero(swap.masks[part, 0]) for part in shown)
    return {
        "deciding": [swap.names[part] for part in shown],
        "boxes": [[x[0], y[0], x[-1] + 1, y[-1] + 1] for y, x in filter(None, places)],
        "donor_row": train.ids.row[swap.donor] if shown else None,
        **{key: getattr(swap, key) if swap.parts else None for key in _SHARES},
        "column_effects": dict(zip(swap.names, swap.effects))
        if is_table and swap.effects is not None
        else None,
    }


@checked
def explain(
    model: Any,
    data: Any,
    index: int | PathLike,
    *,
    split: str = "test",
    toward: ClassRef | None = None,
    fixed: Any = None,
    allowed: Mapping[Any, Any] | None = None,
    embedding: Embedding | None = None,
) -> Explanation:
    """Show why a model predicts what it does for one sample, and how close the decision was.

    It shows what carries the sample into another class: a part of an image, some words of a text,
    or a row's columns and flips. It also has the class probabilities and the most similar training
    samples, and for a run how the prediction changed over the epochs.

    Args:
        model: The model, as anything that `load_model` takes.
        data: The labelled data, as anything that `load_data` takes. With a run it may be None.
        index: The sample's position in its split, or its file. If `data` is None, it is the
            position in the data that the run was recorded on.
        split: Whether the sample is in the "test" or the "train" split.
        toward: The class to reach, as a name or an index. By default it is the label if the
            prediction is wrong, and otherwise the class of the nearest boundary.
        fixed: The columns of a table that a flip must not change, as for `nearest_boundary`.
        allowed: By column, the changes that a flip may make, as for `nearest_boundary`.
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
    number = samples.ids.row[position] if data is None else position
    title = f"{_TITLES[split if dataset.test else 'all']} {number}"
    train = None if samples is dataset.train else dataset.train
    rules = {k: v for k, v in (("fixed", fixed), ("allowed", allowed)) if v is not None}
    asked = Asked(_PEERS, _STEPS, toward, _ALTERNATIVES, rules)
    return Explanation(gather(classifier, samples, position, train, embedding, asked), title)


def _position(samples: Samples, index: int | PathLike, *, by_row: bool) -> int:
    if isinstance(index, Integral) and by_row:
        if not len(found := np.flatnonzero(samples.ids.row == index)):
            raise BoundaryLensError(f"the run did not record sample {index}; pass --data (data=)")
        return int(found[0])
    if isinstance(index, Integral) or not isinstance(index, str | Path):
        return check_count("the sample's index", index, 0, len(samples) - 1)
    files, wanted = (
        [] if samples.ids.file is None else list(map(Path, samples.ids.file)),
        Path(index),
    )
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
