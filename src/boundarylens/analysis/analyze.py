"""`analyze`, and the Analysis that it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import pandas as pd

from boundarylens.analysis.diagnoses import Diagnosis, summary, tested
from boundarylens.analysis.provenance import provenance
from boundarylens.analysis.steps import all_embedded, answered, sparing_blas
from boundarylens.arguments import checked
from boundarylens.data.classes import ClassRef, class_index
from boundarylens.environment import collecting_seldom
from boundarylens.errors import BoundaryLensError
from boundarylens.files import PathLike, check_suffix, json_ready, write_json, write_text
from boundarylens.inquiry import Inquiry
from boundarylens.inquiry.budget import Budget
from boundarylens.inquiry.effort import effort_named
from boundarylens.inquiry.subjects import class_names_of, subjects_of, with_data
from boundarylens.limits import check_count, check_seed
from boundarylens.questions import QUESTIONS
from boundarylens.recomputing import recomputed
from boundarylens.report.finding import Finding, leading, settled
from boundarylens.report.markup import framed
from boundarylens.report.opening import Opening
from boundarylens.report.page import Part, report_html
from boundarylens.report.payload import Payload
from boundarylens.report.privacy import without_input_folders

FORMATS = (".html", ".json")
_FORMAT_VERSION = 1
_NEEDS_LABELS = "To find out, pass labels."


@dataclass(frozen=True)
class Analysis:
    """What `analyze` found.

    It prints as its findings, and in a notebook it shows as the report.

    Examples:
        >>> import boundarylens as bl
        >>> outputs = bl.Embedding(None, [[2, 0], [0, 2], [2, 1], [0, 3]] * 50, [0, 1] * 100)
        >>> analysis = bl.analyze(outputs, effort="quick")
        >>> analysis.to_dict()["accuracy"]["test"]
        1.0
        >>> analysis.to_frame()["question"].tolist()
        ['confusion', 'thresholds', 'labels']
        >>> analysis.save("report.html")
    """

    _names: Sequence[str]
    _results: Mapping[str, Any]
    _findings: Sequence[Finding]
    _notes: Sequence[str]
    _provenance: Mapping[str, str]
    _preface: str = ""

    @property
    def _is_labelled(self) -> bool:
        return self._results["boundaries"][0].is_labelled

    @property
    def diagnoses(self) -> list[Diagnosis]:
        """Every fault that was found, and the main notes, the weightiest first."""
        return [
            Diagnosis(each.kind, each.level, self._names[each.model], str(each))
            for each in leading(self._findings)
        ]

    @property
    def tested(self) -> list[str]:
        """The kinds of fault that this input allowed a test for, whatever its outcome."""
        return tested(self._results)

    @property
    def summary(self) -> str:
        """One line that names the alarms, or says that there are none."""
        return summary(self.diagnoses, self.tested)

    @property
    def findings(self) -> list[str]:
        """The texts of the diagnoses."""
        return [each.text for each in self.diagnoses]

    @property
    def notes(self) -> list[str]:
        """These sentences say what is missing from the report or left out, and why."""
        return list(self._notes)

    def to_dict(self) -> dict[str, Any]:
        """Return the findings and all the numbers, as the JSON file has them."""
        record = {"format": "boundarylens-analysis", "version": _FORMAT_VERSION}
        record |= {"summary": self.summary, "diagnoses": list(map(asdict, self.diagnoses))}
        record |= {"tested": self.tested, "findings": self.findings, "notes": self.notes}
        # The first model's numbers stand at the top level, and the others' in a list.
        others: list[dict[str, Any]] = [{} for _ in self._names[1:]]
        for question in (each for each in QUESTIONS if each.name in self._results):
            numbers = dict(question.numbers(self._results[question.name]))
            for own, more in zip(others, numbers.pop("other_models", ())):
                own |= more
            record |= numbers
        record |= {"other_models": others, "provenance": self._provenance}
        return without_input_folders(json_ready(record))

    def to_frame(self) -> pd.DataFrame:
        """Return a table with a row for each finding of each model."""
        rows = [
            (self._names[e.model], e.question, e.kind, e.level, e.claim, e.evidence, e.step)
            for e in self._findings
        ]
        return pd.DataFrame(
            rows, columns=["model", "question", "kind", "level", "claim", "evidence", "step"]
        )

    @collecting_seldom
    def _page(self, points_per_class: int | None) -> str:
        classes = (name for model in self._results["boundaries"] for name in model.class_names)
        page, parts = Payload([*self._names, *classes], self._notes, points_per_class), []
        for each in QUESTIONS:
            view = each.view(found, page) if (found := self._results.get(each.name)) else None
            needs = each.needs if self._is_labelled or not each.needs_labels else _NEEDS_LABELS
            gist = each.gist(found) if found else {}
            parts.append(Part(each.name, each.tab, each.title, needs, each.within, view, gist))
        accuracies = [model.accuracy_words for model in self._results["boundaries"]]
        opening = Opening(
            dict(zip(self._names, accuracies)), self.summary, self.tested, self._preface
        )
        return report_html(opening, parts, self._findings, page, self._provenance)

    def save(self, path: PathLike, *, points_per_class: int | None = None) -> None:
        """Write the report as one self-contained .html file, or its numbers as .json.

        Args:
            path: The file to write, whose suffix decides the format.
            points_per_class: How many samples of each class the worst pairs draw, in place of
                the size budget.
        """
        if check_suffix(path, FORMATS) == ".json":
            write_json(path, self.to_dict())
            return
        if points_per_class is not None:
            check_count("points_per_class", points_per_class, 10, 1_000_000)
        write_text(path, self._page(points_per_class))

    def __repr__(self) -> str:
        return "\n".join([self.summary, *self.findings])

    def _repr_html_(self) -> str:
        return framed(self._page(None))


class Interrupted(KeyboardInterrupt):
    """Ctrl-C still stops the caller, who finds the report so far in `analysis`."""

    def __init__(self, analysis: Analysis) -> None:
        super().__init__("the report so far is this exception's .analysis")
        self.analysis = analysis


@checked
def analyze(
    source: Any,
    data: Any = None,
    *,
    effort: str = "standard",
    budget: float | None = None,
    seed: int = 0,
    pairs: Sequence[tuple[ClassRef, ClassRef]] = (),
) -> Analysis:
    """Say whether a run is healthy, what a model confuses, and which labels to check.

    Given several models, it also says what changed from the first one to each of the others.

    The quick and decisive steps come first. A score for which the time allows too few planes or
    samples is left out, and a note says which budget would get it. After Ctrl-C, the report so far
    is the `analysis` attribute of the KeyboardInterrupt, once a model has seen all the samples.

    Args:
        source: A model, a run or an Embedding, or a list or dict of up to twelve of them.
            `{"train": Embedding, "test": Embedding}` is one model's two splits.
        data: Labelled samples, in any form that `load_data` takes. A run or an Embedding needs
            none. Inputs without labels get the maps, planes and predictions, but no diagnosis.
        effort: "quick", "standard" or "paper" sets how many planes and samples the scores are
            taken on. A slow model gets as many of them as fit in 10 seconds, 90 seconds or any
            time, and always one plane and one explanation. Beside a test split, "quick" takes a
            stratified sample of 3,000 from a larger training split.
        budget: The seconds for the whole analysis, including saving it. The scores then use as
            many planes and samples as fit, up to those of "paper". The effort's samples go through
            the model once, however long that takes.
        seed: It decides which planes and samples those are.
        pairs: Pairs of classes to follow over a run, beside the most confused ones.

    Returns:
        An `Analysis`, whose `save` writes the report.

    Examples:
        >>> import boundarylens as bl
        >>> import numpy as np
        >>> labels = np.arange(300) % 3
        >>> predictions = np.where(np.arange(300) < 9, 1, labels)
        >>> outputs = bl.Embedding(None, np.eye(3)[predictions], labels, ["cat", "dog", "fox"])
        >>> bl.analyze({"net": outputs}, effort="quick").findings[0].partition(":")[0]
        'net is right on 98.0 % of 300 samples'
    """
    clock = Budget(budget)
    with clock.surviving_ctrl_c():
        analysis = concluded(inquired(source, data, effort, seed, pairs, clock))
    if clock.interrupted:
        raise Interrupted(analysis)
    return analysis


@recomputed
@collecting_seldom
def inquired(
    source: Any,
    data: Any,
    effort: str,
    seed: int,
    pairs: Sequence[tuple[ClassRef, ClassRef]],
    budget: Budget,
    *,
    every_sample: bool = False,
    **options: Any,
) -> Inquiry:
    """`options` are `load_data`'s."""
    spent, seed = effort_named(effort), check_seed(seed)
    spent = replace(spent, training_samples=None) if every_sample else spent
    if any(isinstance(pair, str | int) or len(pair) != 2 for pair in pairs):
        raise BoundaryLensError("pairs must be a list of pairs, such as [('cat', 'dog')]")
    loaded = [each.watched_by(budget.deadline) for each in subjects_of(source)]
    subjects, dataset = with_data(loaded, data, **options)
    if pairs and not subjects[0].is_labelled:
        raise BoundaryLensError("pairs of classes need labelled data; leave out --classes (pairs=)")
    for subject in subjects:  # so that a mistake is reported before the long work
        if pairs and subject.classifier and dataset:
            names = class_names_of(subject.classifier, dataset)
            for reference in (each for pair in pairs for each in pair):
                class_index(reference, names)
    with budget.job.running():
        subjects = all_embedded(subjects, dataset, spent, budget, seed)
        with sparing_blas(subjects):
            answered(inquiry := Inquiry(subjects, spent, seed, pairs, budget))
    return inquiry


def concluded(inquiry: Inquiry) -> Analysis:
    """What was found, without the models."""
    subjects, budget = inquiry.subjects, inquiry.budget
    results, given = inquiry.results, {} if budget.seconds is None else {"budget": budget.seconds}
    said = [f for q in QUESTIONS if q.name in results for f in q.findings(results[q.name])]
    findings = settled(said)
    origin = provenance(subjects, {"effort": inquiry.effort.name, **given, "seed": inquiry.seed})
    return Analysis([each.name for each in subjects], results, findings, inquiry.notes(), origin)
