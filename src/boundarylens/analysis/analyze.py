"""`analyze`, and the Analysis that it returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from boundarylens.analysis import diff_pages, error_view, findings, labels, run_story
from boundarylens.analysis.effort import effort_named
from boundarylens.analysis.embedding_view import model_content
from boundarylens.analysis.input_view import input_content
from boundarylens.analysis.observations import observations
from boundarylens.analysis.provenance import provenance
from boundarylens.analysis.subjects import class_names_of, embed_subject, subjects_of
from boundarylens.data.classes import ClassRef, class_index
from boundarylens.data.load import load_data
from boundarylens.errors import BoundaryLensError
from boundarylens.files import PathLike, check_suffix, write_bytes, write_json
from boundarylens.limits import check_count, check_seed
from boundarylens.report.content import Content, ModelContent
from boundarylens.report.finding import Finding
from boundarylens.report.markup import framed
from boundarylens.report.page import report_html
from boundarylens.report.summary import summary

FORMATS = (".html", ".json")
_SECTIONS: tuple[Any, ...] = (diff_pages.sections, run_story.sections, labels.sections)


@dataclass(frozen=True)
class Analysis:
    """What `analyze` found. It prints as its findings, and in a notebook it shows as the report.

    >>> import numpy as np
    >>> from boundarylens import Embedding
    >>> labels = np.arange(200) % 2
    >>> analysis = analyze(Embedding(None, np.eye(2)[labels], labels), effort="quick")
    >>> analysis.to_dict()["accuracy"]["test"]
    1.0
    """

    _content: Content

    @property
    def findings(self) -> list[str]:
        """At most six, ordered by consequence. Each ends with a next step."""
        return [str(each) for each in self._content.leading]

    @property
    def notes(self) -> list[str]:
        """These sentences say what is missing from the report or left out, and why."""
        return list(self._content.notes)

    def to_dict(self) -> dict[str, Any]:
        """Return the findings and all the numbers, as the JSON file has them."""
        return summary(self._content)

    def save(self, path: PathLike, *, points_per_class: int | None = None) -> None:
        """Write the report as one self-contained .html file, or its numbers as .json.

        Parameters
        ----------
        path
            The file to write, whose suffix decides the format.
        points_per_class
            How many samples of each class the worst pairs draw, in place of the size budget.
        """
        if check_suffix(path, FORMATS) == ".json":
            write_json(path, self.to_dict())
            return
        if points_per_class is not None:
            check_count("points_per_class", points_per_class, 10, 1_000_000)
        write_bytes(path, report_html(self._content, points_per_class).encode())

    def __repr__(self) -> str:
        return "\n".join(self.findings)

    def _repr_html_(self) -> str:
        return framed(report_html(self._content, None))


def analyze(
    source: Any,
    data: Any = None,
    *,
    effort: str = "standard",
    seed: int = 0,
    pairs: Sequence[tuple[ClassRef, ClassRef]] = (),
) -> Analysis:
    """Say whether a run is healthy, what a model confuses, and which labels to check.

    Given several models, it also says what changed from the first one to each of the others.

    Parameters
    ----------
    source
        A model, a run or an Embedding, or a list or dict of up to twelve of them.
        `{"train": Embedding, "test": Embedding}` is one model's two splits.
    data
        Labelled samples, in any form that `load_data` takes. A run or an Embedding needs none.
    effort
        "quick", "standard" or "paper" sets how many planes and samples the scores are taken on.
    seed
        It decides which planes and samples those are.
    pairs
        Pairs of classes to follow over a run, beside the most confused ones.

    Examples
    --------
    >>> import numpy as np
    >>> from boundarylens import Embedding
    >>> labels = np.arange(300) % 3
    >>> predictions = np.where(np.arange(300) < 9, 1, labels)
    >>> outputs = Embedding(None, np.eye(3)[predictions], labels, ["cat", "dog", "fox"])
    >>> analyze({"net": outputs}, effort="quick").findings[0].partition(":")[0]
    'net is right on 98.0 % of 300 samples'
    """
    spent, seed = effort_named(effort), check_seed(seed)
    if any(isinstance(pair, str | int) or len(pair) != 2 for pair in pairs):
        raise BoundaryLensError("pairs must be a list of pairs, such as [('cat', 'dog')]")
    subjects = subjects_of(source)
    dataset = None if data is None else load_data(data)
    for subject in subjects:  # so that a mistake is reported before the long work
        if subject.classifier and dataset:
            names = class_names_of(subject.classifier, dataset)
            for reference in (each for pair in pairs for each in pair):
                class_index(reference, names)
    found: list[Finding] = []
    models: list[ModelContent] = []
    for number, subject in enumerate(subjects):
        embed_subject(subject, dataset)
        found += findings.alarms(subject, number)
        models.append(model_content(subject, spent, pairs, seed, models[0] if models else None))
        found += findings.of_model(models[-1], number)
    general: list[str] = []
    inputs = input_content(subjects, spent, seed, general)
    sections = [each for build in _SECTIONS for each in build(subjects, models, spent, seed)]
    sections += error_view.sections(
        subjects[0], models[0], inputs, spent.for_cost(subjects[0].cost)
    )
    notes = [
        note if len(subjects) == 1 else f"{subject.name}: {note}"
        for subject in subjects
        for note in subject.notes
    ]
    found += [each for section in sections for each in section.findings]
    origin = provenance(subjects, {"effort": effort, "seed": seed})
    said = observations(models, inputs)
    return Analysis(Content(models, inputs, found, said, [*notes, *general], origin, sections))
