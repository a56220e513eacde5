"""`suspect_labels`, and its section of a report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from boundarylens.analysis.label_history import LabelHistory, label_history, with_shifts
from boundarylens.analysis.subjects import Subject, subjects_of
from boundarylens.arguments import checked
from boundarylens.data.arrays import Array
from boundarylens.data.load import load_data
from boundarylens.diagnosis.evidence import Evidence
from boundarylens.diagnosis.pooling import Pool, epoch_weights, judge, memorising
from boundarylens.diagnosis.suspects import CLEAN_ESTIMATE, COLUMNS, Ranking
from boundarylens.errors import BoundaryLensError, unknown, warn
from boundarylens.files import PathLike, check_suffix, write_bytes, write_csv, write_json
from boundarylens.limits import check_count
from boundarylens.recomputing import recomputed
from boundarylens.report import markup
from boundarylens.report.content import ModelContent, Section
from boundarylens.report.finding import Finding, Level
from boundarylens.report.privacy import shown_files
from boundarylens.report.suspects import suspects_html, suspects_sheet
from boundarylens.results.wording import percent

FORMATS = (".csv", ".html", ".json")
_FORMAT_VERSION = 1
_NEGLIGIBLE_WEIGHT = 1e-3
_ON_A_PAGE, _IN_A_REPORT = 200, 48
_FEWEST_TO_ACT_ON = 10
_REPORT_ROWS = 5000
_UNDONE = 0.05
_LEAST_SKILL = 0.15  # of the way from chance to full accuracy


class SuspectLabels(Ranking):
    """The labels most likely to be wrong, as `suspect_labels` returns them.

    Each array has an entry for every sample, the most suspect first. `print` gives the finding, and
    a notebook shows the leading suspects.

    Attributes:
        name: The name of the model or run that judged the labels.
        split: Whether the "train" or the "test" labels were ranked.
        class_names: The name of each class index.
        indices: Each sample's position in the data.
        rows: Each sample's row in the data's source, which differs from its position in a subset.
        files: Each sample's file, or None if the data has no files.
        labels: The given class indices.
        suggested: The likeliest class indices.
        scores: The evidence against each label, which is positive where another class is likelier.
        estimated_count: How many of the first samples are likely to have a wrong label.
        epochs: The epochs whose evidence was used.
        weights: How much each of those epochs counted.
        margins: For each sample and epoch, the label's logit minus the highest other one.
        warnings: Reasons to doubt the ranking.
        samples: The inputs that are at hand for pictures, or None.
        places: Each sample's position among those inputs.
        has_splits: Whether the data has both a training and a test split.
        bindings: For each model that was asked, how it was called and how its answers were read.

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

    def to_frame(self) -> Any:
        """Return a row for each sample, the most suspect first, as in the CSV file."""
        import pandas as pd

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
            "Labels to check", self.name, findings, suspects_sheet(_shown(self), count)
        )

    def __repr__(self) -> str:
        return self.finding

    def _repr_html_(self) -> str:
        return markup.framed(self._page(_IN_A_REPORT))


@checked
@recomputed
def suspect_labels(
    source: Any, data: Any = None, *, split: str = "train", shifts: bool | None = None
) -> SuspectLabels:
    """Rank the samples by how likely their label is wrong, and estimate how many are.

    A run is the best source, because a network usually learns the right labels before it memorises
    the wrong ones. A single model works best on samples that it was not trained on.

    Args:
        source: A run, a model or an `Embedding`. Several of them, in a list, pool their evidence.
        data: The labelled data, as anything that `load_data` takes. An embedding needs none, and
            for a run it only adds the pictures.
        split: Whether to rank the "train" or the "test" labels.
        shifts: Whether to ask the model about eight shifted copies of each training image, for
            which it has not memorised the label. By default that is done where it is quick, or
            where the model has memorised its labels and no earlier checkpoint can judge them.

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
    subjects = subjects_of(source)
    histories = [label_history(each, dataset, split) for each in subjects]
    if split == "train":
        histories = [with_shifts(h, s.classifier, shifts) for h, s in zip(histories, subjects)]
    found = _ranked(histories, split)
    for message in found.warnings:
        warn(message)
    return found


def _shown(ranking: SuspectLabels) -> SuspectLabels:
    return replace(ranking, files=shown_files(ranking.files))


def _ranked(histories: Sequence[LabelHistory], split: str) -> SuspectLabels:
    first = histories[0]
    weighted = [
        (weight, evidence if each is first else evidence.subset(_as_in(first, each)))
        for each in histories
        for weight, evidence in _weighted(each)
    ]
    pool = Pool(sorted(weighted, key=lambda pair: -pair[0]))
    found = judge(pool, len(first.class_names), max(memorising(each.traces) for each in histories))
    order = np.argsort(-found.scores, kind="stable")
    doubts = (_doubt(each, split) for each in histories)
    warnings = (*(text for each in histories for text in each.warnings), *filter(None, doubts))
    return SuspectLabels(
        name=", ".join(each.name for each in histories),
        split=split,
        class_names=first.class_names,
        indices=first.indices[order],
        rows=first.rows[order],
        files=None if first.files is None else first.files[order],
        labels=first.labels[order],
        suggested=found.suggested[order],
        scores=found.scores[order],
        estimated_count=found.wrong_count if any(map(_can_judge, histories)) else 0,
        epochs=np.array([trace.epoch for trace in first.traces]),
        weights=epoch_weights(first.traces),
        margins=np.column_stack([evidence.margins[order] for _, evidence in first.steps]),
        warnings=warnings,
        samples=first.samples,
        bindings=tuple(each.binding for each in histories if each.binding),
        places=first.places[order],
        has_splits=len(first.steps) > 1 or first.traces[0].test_accuracy is not None,
    )


def _weighted(history: LabelHistory) -> list[tuple[float, Evidence]]:
    """Shifted images count as much as all the checkpoints, and replace those that memorised."""
    weights = epoch_weights(history.traces)
    steps = [
        (float(weight), evidence)
        for weight, (_, evidence) in zip(weights, history.steps)
        if weight > _NEGLIGIBLE_WEIGHT * weights.max()
    ]
    if history.shifted is None:
        return steps
    if history.has_memorised:
        return [(1.0, history.shifted)]
    return [(0.5, history.shifted), *((weight / 2, evidence) for weight, evidence in steps)]


def _as_in(first: LabelHistory, other: LabelHistory) -> Array:
    """The other's rows in the first one's order."""
    if len(first.indices) == len(other.indices) and first.class_names == other.class_names:
        rows = np.argsort(other.indices)[np.argsort(np.argsort(first.indices))]
        if np.array_equal((first.rows, first.labels), (other.rows[rows], other.labels[rows])):
            return rows
    raise BoundaryLensError(
        f"{first.name} and {other.name} do not have the same samples and labels; "
        "rank them one at a time"
    )


def _can_judge(history: LabelHistory) -> bool:
    """To a model near chance, most labels would look wrong."""
    shares = np.bincount(history.labels) / len(history.labels)
    accuracy, chance = max(evidence.accuracy for _, evidence in history.steps), shares @ shares
    return bool(accuracy >= chance + _LEAST_SKILL * (1 - chance))


def _doubt(history: LabelHistory, split: str) -> str | None:
    """Why the checkpoint that counts most is a poor judge, if it is."""
    trace, evidence = history.leading
    if not _can_judge(history):
        return (
            f"{history.name} is right on only {percent(evidence.accuracy)} of the samples, so it "
            "cannot judge their labels; check its preprocessing, or train it longer"
        )
    if split == "test" or not history.has_memorised:
        return None
    # Shifts have undone it if the model does no better on them than on new images.
    if history.shifted and history.shifted.accuracy <= (trace.test_accuracy or 0.9) + _UNDONE:
        return None
    return (
        f"{history.name} predicts {percent(trace.train_accuracy)} of these labels, so it may have "
        "memorised the wrong ones, and the ranking and the count then miss them; use a run that "
        "was recorded from its first epoch, or samples that it was not trained on"
    )


def ranking_of(subject: Subject, split: str = "train") -> SuspectLabels:
    """Of a subject that `analyze` has embedded, without asking its model again."""
    own = subject.run is not None and subject.data is subject.run[0].data
    history = label_history(subject, None if own else subject.data, split, stored_only=True)
    return _ranked([history], split)


def has_scores(subject: Subject) -> bool:
    stored = subject.run is None or subject.run[0].manifest["output"] != "labels"
    return stored and subject.held_out.has_scores


def sections(subjects: Sequence[Subject], models: Sequence[ModelContent]) -> list[Section]:
    """Each model's suspects. One that gives labels only has none."""
    found = {}
    for number, subject in enumerate(subjects):
        if not has_scores(subject):
            subject.notes.append("Suspect labels need scores, but the model gives labels only.")
            continue
        found[number] = [_shown(ranking_of(subject, split)) for split in subject.viewed]
        subject.notes += [f"Suspect labels: {text}." for text in found[number][0].warnings]
    if not found:
        return []

    def view(number: int) -> tuple[markup.Scope, markup.Html]:
        links = [
            _export(subjects[number], models[number], each, _REPORT_ROWS // len(found))
            for each in found[number]
        ]
        return {"models": [number]}, suspects_html(found[number], _IN_A_REPORT, links)

    numbers = {each.split: each.numbers(_IN_A_REPORT) for each in found.get(0, [])}
    # The labels are the same for every model, so one of them speaks for all in the findings.
    said = [_finding(each[0], number, number == min(found)) for number, each in found.items()]
    return [Section("suspect_labels", lambda: markup.scoped(map(view, found)), numbers, said)]


def _export(subject: Subject, model: ModelContent, ranking: Ranking, count: int) -> markup.Html:
    own = subject.measured.get(ranking.split) or subject.viewed[ranking.split]
    predicted = dict(zip(own.indices.tolist(), own.predictions.tolist()))
    records = [dict(zip(COLUMNS, row)) for row in ranking.table(count)]
    for record in records:
        prediction = predicted.get(record["index"])
        record["prediction"] = None if prediction is None else own.class_names[prediction]
    name = f"suspects-{ranking.split}.csv"
    link = markup.export(name, model.export_cells(ranking.split), records)
    cut = f"The file has the first {count:,}." if count < len(ranking) else ""
    return markup.joined([link, markup.tag("span", cut, class_="note")])


def _finding(ranking: Ranking, number: int, speaks: bool) -> Finding:
    count, share = ranking.estimated_count, ranking.estimated_count / len(ranking)
    claim = f"{ranking.headline.removesuffix('.')}, judging by {ranking.name}"
    link, is_many = {"at": "labels"}, share >= CLEAN_ESTIMATE and count >= _FEWEST_TO_ACT_ON
    evidence = "wrong labels on ambiguous samples would not show."
    step = "If you have time, check the first few."
    if count:
        evidence = (
            "that count is an estimate, which misses wrong labels on ambiguous samples."
            if is_many
            else "hard samples alone often give an estimate this small."
        )
        step = "Check them from the top, and stop where most of the labels are right."
    if ranking.warnings:
        evidence += " Read the note on suspect labels under Details before you trust it."
    evidence = " ".join([evidence, *ranking.remarks(), *_planted(ranking)])
    level: Level = "act" if is_many and speaks else "info"
    return Finding("labels", number, claim, evidence, step, link, level, share)


def _planted(ranking: Ranking) -> Iterator[str]:
    """Where the true labels are known, they say how good the ranking is."""
    samples, places = ranking.samples, ranking.places
    if samples is not None and samples.mislabeled.any() and (places >= 0).all():
        wrong = samples.mislabeled[places]
        yield (
            f"This data has {wrong.sum():,} wrong labels that were planted on purpose, and "
            f"{wrong[: ranking.estimated_count].sum():,} of them are among those."
        )
