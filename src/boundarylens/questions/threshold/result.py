"""`choose_threshold`, and the ThresholdChoice that it returns."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from boundarylens.arguments import checked
from boundarylens.data.classes import ClassRef, class_index
from boundarylens.data.load import load_data
from boundarylens.data.samples import Dataset
from boundarylens.embedding.embedding import Embedding
from boundarylens.errors import BoundaryLensError, listing
from boundarylens.files import (
    PathLike,
    check_suffix,
    json_ready,
    write_csv,
    write_json,
    write_text,
)
from boundarylens.inquiry.subjects import bound, embedded, subjects_of
from boundarylens.limits import check_seed
from boundarylens.plot import saving
from boundarylens.questions.threshold import figure
from boundarylens.questions.threshold.curve import Curve, Share
from boundarylens.questions.threshold.findings import suggestion_words
from boundarylens.questions.threshold.suggestion import Suggestion, for_cost, for_recall
from boundarylens.questions.threshold.tradeoffs import (
    FEWEST,
    Tradeoffs,
    testable_classes,
    tradeoffs,
)
from boundarylens.recomputing import recomputed
from boundarylens.report import markup
from boundarylens.results.binding import Binding

FORMATS = (".html", ".json", ".csv", *saving.FORMATS)
_FORMAT_VERSION = 1
_CAPTION = "The curves are of all the samples. Bands and bars are 95 % intervals."


@dataclass(frozen=True, eq=False)
class ThresholdChoice:
    """A suggested threshold and the curves behind it, as `choose_threshold` returns them.

    `print` gives the suggestion in sentences, and a notebook shows the curves too.

    Examples:
        >>> import boundarylens as bl
        >>> scores = [-3, -2, -1, 0.5, -0.5, 1, 2, 3] * 20
        >>> outputs = bl.Embedding(None, scores, ([0] * 4 + [1] * 4) * 20)
        >>> found = bl.choose_threshold(outputs, recall=0.9)
        >>> found.positive, found.threshold, found.recall.value
        ('1', 0.377, 1.0)
        >>> list(found.to_frame())[:3], len(found.calibration()), found.to_dict()["setting"]
        (['threshold', 'recall', 'recall_low'], 8, 0.377)
        >>> found.save("threshold.csv")
    """

    _model: Tradeoffs
    _suggestion: Suggestion

    @property
    def _curve(self) -> Curve:
        return self._model.curves[0]

    @property
    def positive(self) -> str:
        """The name of the class whose probability the threshold is on."""
        return self._model.class_names[self._curve.index]

    @property
    def threshold(self) -> float:
        """The probability from which to predict that class."""
        return float(self._curve.thresholds[self._suggestion.position])

    @property
    def setting(self) -> float | None:
        """The same rule as `load_model(threshold=)` takes it, or None for over two classes.

        It differs from `threshold` if the positive class is the model's first.
        """
        return self._model.setting(self._curve, self._suggestion.position)

    @property
    def recall(self) -> Share:
        """The recall on the samples that did not choose it, with `.value`, `.low` and `.high`."""
        return self._suggestion.checked.recall

    @property
    def precision(self) -> Share:
        """The precision on those samples, with `.value`, `.low` and `.high`."""
        return self._suggestion.checked.precision

    @property
    def binding(self) -> Binding | None:
        """How the model was called and how its answers were read."""
        return self._model.binding

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each threshold: recall, precision and the errors, over all samples."""
        return self._curve.to_frame()

    def calibration(self) -> pd.DataFrame:
        """Return a row for each range of probabilities: their mean, and the class's true share."""
        return self._curve.calibration()

    def to_dict(self) -> dict[str, Any]:
        """Return the numbers as the JSON file has them."""
        chosen = self._suggestion
        record = {
            **{"format": "boundarylens-threshold", "version": _FORMAT_VERSION},
            **{"name": self._model.name, "class": self.positive, "findings": self._sentences()},
            **{"threshold": self.threshold, "setting": self.setting},
            **{"cost_ratio": chosen.cost_ratio, "wanted_recall": chosen.recall},
            **{"assured": chosen.is_assured, "saving": chosen.saving and chosen.saving._asdict()},
            "checked": {"suggested": chosen.checked.to_dict(), "now": chosen.now.to_dict()},
            "binding": self.binding and str(self.binding),
        }
        return json_ready(record | self._curve.to_dict())

    def save(self, path: PathLike) -> None:
        """Write the result to a file.

        Args:
            path: The file to write. It ends in .html for a page, in .png, .pdf or .svg for the
                curves, in .csv for their table, or in .json for all the numbers.
        """
        suffix = check_suffix(path, FORMATS)
        if suffix == ".json":
            write_json(path, self.to_dict())
        elif suffix == ".csv":
            table = self.to_frame()
            write_csv(path, list(table), json_ready(table.astype(object).to_numpy().tolist()))
        elif suffix == ".html":
            body = markup.figure(self._figure, _CAPTION)
            write_text(
                path, markup.page("A threshold for", self._model.name, self._sentences(), body)
            )
        else:
            with saving.offscreen():
                saving.save(self._figure(), path)

    def _sentences(self) -> list[str]:
        return suggestion_words(self._model, self._curve, self._suggestion)

    def _figure(self) -> Figure:
        return figure.curves(self.to_frame(), self.calibration(), self.positive, self.threshold)

    def __repr__(self) -> str:
        return "\n".join(self._sentences())

    def _repr_html_(self) -> str:
        sentences = markup.tag("ul", markup.list_items(self._sentences()))
        return markup.joined([sentences, markup.figure(self._figure, _CAPTION)])


@checked
@recomputed
def choose_threshold(
    source: Any,
    data: Any = None,
    *,
    positive: ClassRef | None = None,
    cost_ratio: float | None = None,
    recall: float | None = None,
    seed: int = 0,
) -> ThresholdChoice:
    """Suggest the threshold on one class's probability for a cost ratio or a wanted recall.

    Half of the samples choose it, and the other half show how it does. They should be samples that
    the model was not trained on.

    Args:
        source: A model, as anything that `load_model` takes, a run, or an `Embedding`.
        data: The labelled data, as anything that `load_data` takes. Of two splits, the test split
            is used. A run or an embedding needs none.
        positive: The class to set against the rest, as a name or as a model output index. Of two
            classes, the default is the second.
        cost_ratio: How many times as much it costs to miss a sample of that class as to include
            another one wrongly. Without this and `recall`, both errors cost the same.
        recall: The share of that class that must be found, such as 0.9.
        seed: The seed that divides the samples into the two halves.

    Returns:
        A `ThresholdChoice`.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.make_classification(2000, class_sep=0.5, random_state=0)
        >>> model = linear_model.LogisticRegression().fit(x[:1000], y[:1000])
        >>> found = bl.choose_threshold(model, (x[1000:], y[1000:]), cost_ratio=4)
        >>> found.threshold < 0.5, bl.load_model(model, threshold=found.setting).threshold < 0.5
        (True, True)
    """
    _check_goal(cost_ratio, recall)
    subject, *others = subjects_of(source)
    if others:
        raise BoundaryLensError("a threshold is chosen for one model at a time; pass one")
    dataset = None if data is None else load_data(data)
    if dataset and subject.classifier:
        subject = bound([subject], dataset)[0]
        dataset = Dataset(dataset.held_out)
    subject = embedded(subject, dataset)
    found = tradeoffs(subject, [_class(subject.name, subject.held_out, positive)], check_seed(seed))
    if recall is not None:
        return ThresholdChoice(found, for_recall(found.curves[0], recall))
    return ThresholdChoice(found, for_cost(found.curves[0], cost_ratio or 1.0))


def _check_goal(cost_ratio: float | None, recall: float | None) -> None:
    if cost_ratio is not None and recall is not None:
        raise BoundaryLensError("a threshold serves one goal; give either a cost ratio or a recall")
    if cost_ratio is not None and not 0 < cost_ratio < math.inf:
        raise BoundaryLensError(f"a cost ratio is a number above 0, such as 5, not {cost_ratio:g}")
    if recall is not None and not 0 < recall <= 1:
        raise BoundaryLensError(f"a recall is a share up to 1, such as 0.9, not {recall:g}")


def _class(name: str, answers: Embedding, positive: ClassRef | None) -> int:
    names = answers.class_names
    if not answers.has_scores:
        raise BoundaryLensError(f"{name} gives only labels; pass a model that gives its scores")
    if positive is None and answers.outputs != 2:
        raise BoundaryLensError(
            f"{name} has {answers.outputs} classes ({listing(names)}); name the one to set against "
            "the rest with --positive (positive=)"
        )
    index = 1 if positive is None else class_index(positive, names)
    if index >= answers.outputs:
        raise BoundaryLensError(f"{name} has no output for {names[index]!r}; name another class")
    if index not in testable_classes(answers):
        raise BoundaryLensError(
            f"{answers.counts[index]:,} of the {len(answers):,} samples are {names[index]!r}; "
            f"pass at least {FEWEST} of that class, and {FEWEST} of others"
        )
    return index
