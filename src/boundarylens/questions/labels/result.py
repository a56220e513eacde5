"""`suspect_labels`, and the SuspectLabels that it returns."""

from dataclasses import replace
from typing import Any

import pandas as pd

from boundarylens.arguments import checked
from boundarylens.data.arrays import Array
from boundarylens.data.load import load_data
from boundarylens.errors import BoundaryLensError, unknown, warn
from boundarylens.files import PathLike, check_suffix, write_bytes, write_csv, write_json
from boundarylens.inquiry.subjects import subjects_of
from boundarylens.limits import check_count
from boundarylens.questions.labels.excusing import excusing, shortcuts_of
from boundarylens.questions.labels.history import label_history, with_shifts
from boundarylens.questions.labels.judging import ranked
from boundarylens.questions.labels.ranking import COLUMNS, Ranking
from boundarylens.questions.labels.unseen import with_unseen
from boundarylens.questions.labels.view import IN_A_REPORT, suspects_sheet
from boundarylens.recomputing import recomputed
from boundarylens.report import markup
from boundarylens.report.privacy import shown

FORMATS = (".csv", ".html", ".json")
_FORMAT_VERSION = 1
_ON_A_PAGE = 200


class SuspectLabels(Ranking):
    """The labels most likely to be wrong, as `suspect_labels` returns them.

    Each array has an entry for every sample, the most suspect first. `print` gives the finding, and
    a notebook shows the leading suspects.

    Attributes:
        name: The name of the model or run that judged the labels.
        split: Whether the "train" or the "test" labels were ranked.
        class_names: The name of each class index.
        ids: Each sample's position in the data, its row in the data's source, and its file.
        labels: The given class indices.
        suggested: The likeliest class indices.
        scores: The evidence against each label, which is positive where another class is likelier.
        count: The numbers behind `estimated_count` and `count_range`.
        epochs: The epochs whose evidence was used.
        weights: How much each of those epochs counted.
        margins: For each sample and epoch, the label's logit minus the highest other one.
        warnings: Reasons to doubt the ranking.
        samples: The inputs that are at hand for pictures, or None.
        places: Each sample's position among those inputs.
        has_splits: Whether the data has both a training and a test split.
        bindings: For each model that was asked, how it was called and how its answers were read.
        folds: The number of folds if an estimator was refitted, and otherwise None.
        judge: Whose disagreement with the labels was counted, in words.
        drawn_from: None, since every label of the split is ranked.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> y[7] = 2  # a wrong label: this flower is of class 0
        >>> found = bl.suspect_labels(model, (x, y))
        >>> found.to_frame().loc[0, ["label", "suggested"]].tolist()
        ['2', '0']
        >>> found.to_dict(count=1)["suspects"][0]["index"], found.numbers()["sample_count"]
        (7, 150)
        >>> found.commonest_changes()[0], next(found.table())[:2]
        (('2', '0', 1), (1, 7))
        >>> list(found.remarks())
        []
        >>> found.save("suspects.csv", count=10)
    """

    @property
    def rows(self) -> Array:
        """Each sample's row in the data's source, which differs from its position in a subset."""
        return self.ids.row

    @property
    def files(self) -> Array | None:
        """Each sample's file, or None if the data has no files."""
        return self.ids.file

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each sample, the most suspect first, as in the CSV file."""
        return pd.DataFrame(self.table(), columns=COLUMNS)

    def to_dict(self, count: int | None = None) -> dict[str, Any]:
        """Return the numbers as the JSON file has them.

        Args:
            count: How many of the most suspect samples to list. By default all are listed.
        """
        return {"format": "boundarylens-labels", "version": _FORMAT_VERSION} | self.numbers(count)

    def save(self, path: PathLike, *, count: int | None = None) -> None:
        """Write the ranking to a file.

        Args:
            path: The file to write. It ends in .csv, in .json, or in .html for a page with
                pictures.
            count: How many of the most suspect samples to write. By default a page has 200 and the
                other formats have all.
        """
        suffix = check_suffix(path, FORMATS)
        count = None if count is None else check_count("count", count, 1, 10**9)
        if suffix == ".csv":
            write_csv(path, COLUMNS, self.table(count))
        elif suffix == ".json":
            write_json(path, self.to_dict(count))
        else:
            write_bytes(path, self._page(count or _ON_A_PAGE).encode())

    def _page(self, count: int) -> str:
        findings = [self.finding, *(f"Note: {each}." for each in self.warnings)]
        return markup.page(
            "Labels to check",
            self.name,
            findings,
            suspects_sheet(replace(self, ids=shown(self.ids)), count),
        )

    def __repr__(self) -> str:
        return self.finding

    def _repr_html_(self) -> str:
        return markup.framed(self._page(IN_A_REPORT))


@checked
@recomputed
def suspect_labels(
    source: Any,
    data: Any = None,
    *,
    split: str = "train",
    shifts: bool | None = None,
    refit: bool | None = None,
) -> SuspectLabels:
    """Rank the samples by how likely their label is wrong, and estimate how many are.

    A run is the best source, because a network usually learns the right labels before it memorises
    the wrong ones. An estimator is judged out of fold, on clones. Any other single model works best
    on samples that it was not trained on. Where the test split shows that the model takes a
    shortcut, the samples that lack its cue are no suspects.

    Args:
        source: A run, a model or an `Embedding`. Several of them, in a list, pool their evidence.
        data: The labelled data, as anything that `load_data` takes. An embedding needs none, and
            for a run it only adds the pictures.
        split: Whether to rank the "train" or the "test" labels.
        shifts: Whether to ask the model about eight shifted copies of each training image, for
            which it has not memorised the label. By default that is done where it is quick, or
            where the model has memorised its labels and no earlier checkpoint can judge them.
        refit: Whether to fit clones of an estimator, so that each training label is judged by one
            that has not seen it. By default that is done if it takes under a minute.

    Returns:
        A `SuspectLabels`, the most suspect first.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> y[7] = 2  # a wrong label: this flower is of class 0
        >>> found = bl.suspect_labels(model, (x, y))
        >>> int(found.indices[0]), int(found.suggested[0])
        (7, 0)
    """
    if split not in ("train", "test"):
        raise unknown("split", split, ("train", "test"))
    dataset = None if data is None else load_data(data)
    if shifts and split == "test":
        raise BoundaryLensError("shifts apply to training labels only; leave the option out")
    if refit and split == "test":
        raise BoundaryLensError("refitting applies to training labels only; leave the option out")
    subjects = subjects_of(source)
    histories = [
        with_unseen(label_history(each, dataset, split), each.classifier, split, refit=refit)
        for each in subjects
    ]
    if split == "train":
        histories = [with_shifts(h, s.classifier, shifts) for h, s in zip(histories, subjects)]
    histories = [excusing(h, s, shortcuts_of(s, dataset)) for h, s in zip(histories, subjects)]
    found = SuspectLabels(**vars(ranked(histories, split)))
    for message in found.warnings:
        warn(message)
    return found
