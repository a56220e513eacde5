"""`cues`, and the Cues that it returns."""

import os
from dataclasses import dataclass
from typing import Any

import pandas as pd

from boundarylens.arguments import checked
from boundarylens.data.load import load_data
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError
from boundarylens.files import (
    PathLike,
    check_suffix,
    json_ready,
    write_csv,
    write_json,
    write_text,
)
from boundarylens.limits import check_count, check_seed
from boundarylens.models.load import load_model
from boundarylens.plot import saving
from boundarylens.questions.cues.evidence import Evidence
from boundarylens.questions.cues.figure import cues_figure
from boundarylens.questions.cues.findings import of_model as findings_of
from boundarylens.questions.cues.searching import of_model, splits_of
from boundarylens.questions.cues.view import cues_html, left_out
from boundarylens.recomputing import recomputed
from boundarylens.report import markup
from boundarylens.results.binding import Binding

FORMATS = (".html", ".json", ".csv", *saving.FORMATS)
_FORMAT_VERSION = 1
_COLUMNS = ("class", "cue", "effect", "low", "high", "shortcut", "decides_alone", "values")


@dataclass(frozen=True, eq=False, repr=False)
class Cues:
    """What each class rests on, as `cues` returns it.

    `print` gives the finding, and a notebook shows the cues with pictures or examples.

    Examples:
        >>> import boundarylens as bl
        >>> import numpy as np
        >>> rows = np.random.default_rng(0).normal(size=(200, 3))
        >>> found = bl.cues(lambda x: x[:, [1]] * [-1, 1], (rows, (rows[:, 1] > 0) * 1))
        >>> found.to_frame().loc[0, ["class", "cue", "effect", "shortcut"]].tolist()
        ['0', 'x1', np.float64(1.0), np.False_]
        >>> found.to_dict()["cues"][0]["cue"]
        'x1'
        >>> found.save("cues.csv")
    """

    _found: Evidence
    binding: Binding

    @property
    def findings(self) -> list[str]:
        """What was found, and what was left out, in sentences."""
        said = [str(each) for each in findings_of(self._found)]
        said += self.binding.threshold_sentences()
        return [*said, *[left_out(self._found)] * bool(self._found.left_out)]

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each cue, class by class and the strongest first, as in the CSV file."""
        records = list(map(self._found.record, self._found.cues))
        return pd.DataFrame(records, columns=None if records else _COLUMNS)

    def to_dict(self) -> dict[str, Any]:
        """Return the findings and the numbers, as the JSON file has them."""
        record = {"format": "boundarylens-cues", "version": _FORMAT_VERSION}
        return json_ready(record | {"findings": self.findings} | self._found.numbers())

    def save(self, path: PathLike) -> None:
        """Write the cues to a file.

        Args:
            path: The file to write. It ends in .html for a page, in .png, .pdf or .svg for its
                picture, or in .csv or .json for the numbers.
        """
        suffix = check_suffix(path, FORMATS)
        if suffix == ".json":
            write_json(path, self.to_dict())
        elif suffix == ".csv":
            table = self.to_frame().astype(object)
            write_csv(path, list(table), table.where(table.notna(), None).to_numpy().tolist())
        elif suffix == ".html":
            write_text(path, self._page())
        elif self._found.cues:
            with saving.offscreen():
                saving.save(cues_figure(self._found), path)
        else:
            raise BoundaryLensError("no cue was found, so there is no picture; pass more samples")

    def _page(self) -> str:
        found = self._found
        said = (
            self.findings[:1] + self.binding.threshold_sentences()
        )  # the view says what was left out
        body = cues_html(found) if found.cues else markup.Html()
        return markup.page("What each class rests on", found.name, said, body)

    def __repr__(self) -> str:
        return "\n".join(self.findings)

    def _repr_html_(self) -> str:
        return markup.framed(self._page())


@checked
@recomputed
def cues(
    model: Any, data: Any = None, *, new: Any = None, queries: int | None = None, seed: int = 0
) -> Cues:
    """List the regions, words or columns that carry each class, and say which are shortcuts.

    A cue is taken from training samples of its class and put into samples of other classes. Its
    effect is the share of those that the model then puts in the class. It is a shortcut if it
    carries the class, and predicts it clearly less well in the test split or in `new`.

    Args:
        model: Anything that `load_model` takes.
        data: The labelled samples that it was trained on, with any test split, in a form that
            `load_data` takes. A run has its own.
        new: Labelled samples from elsewhere, in such a form. Of two splits, the test split is used.
        queries: About how many inputs to put to the model. The default is 40,000 for a light
            model, and down to 1,500 for a heavy one. Each class takes 200 to 2,000.
        seed: It decides which samples give and receive the cues.

    Returns:
        A `Cues`, whose `to_frame` has each class's strongest cue first.

    Examples:
        >>> import boundarylens as bl
        >>> import numpy as np
        >>> labels = np.arange(200) % 2
        >>> texts = [f"order {n}" + " asap" * label for n, label in enumerate(labels)]
        >>> later = [f"order {n}" for n in range(200)]
        >>> model = lambda batch: [[0.5, float("asap" in text)] for text in batch]
        >>> model = bl.load_model(model, output="logits")
        >>> found = bl.cues(model, (texts, labels), new=(later, labels))
        >>> found.to_frame().query("shortcut")[["class", "cue"]].to_numpy().tolist()
        [['1', 'asap']]
    """
    seed = check_seed(seed)
    queries = None if queries is None else check_count("queries", queries, 400, 10**8)
    classifier = load_model(model)
    run = classifier.origin[0] if classifier.origin else None
    dataset = load_data(data) if data is not None else run and run.data
    if not dataset:
        raise BoundaryLensError("there are no samples to take cues from; pass --data (data=)")
    given = splits_of(dataset)
    if new is not None:
        given["new"] = _read_like(dataset.train, new)
    bound = classifier.bind(dataset.train)
    return Cues(of_model(bound, given, seed, queries), bound.binding)


def _read_like(train: Samples, new: Any) -> Samples:
    """A table has the same label column, and keeps the same metadata from the model."""
    is_table = isinstance(new, str | os.PathLike | pd.DataFrame)
    data = load_data(new, label=train.label_column if is_table else None)
    described = () if train.metadata is None else train.metadata.columns
    kept = set(described).difference(train.columns or ()).intersection(data.train.columns or ())
    return (load_data(data, metadata=sorted(kept)) if kept else data).held_out
