"""`analyze`, and the Analysis that it returns."""

import platform
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from boundarylens.analysis import diff_pages, error_view, labels, run_story
from boundarylens.analysis.effort import effort_named
from boundarylens.analysis.embedding_view import model_content
from boundarylens.analysis.findings import findings
from boundarylens.analysis.input_view import input_content
from boundarylens.analysis.subjects import class_names_of, embed_subject, subjects_of
from boundarylens.classifier import RANDOM_ANSWERS
from boundarylens.data.classes import ClassRef, class_index
from boundarylens.data.load import load_data
from boundarylens.embedding.embedding import chance_warning
from boundarylens.errors import BoundaryLensError, warn
from boundarylens.files import PathLike, check_suffix, write_bytes, write_json
from boundarylens.limits import check_count, check_seed
from boundarylens.report.content import Content
from boundarylens.report.markup import framed
from boundarylens.report.page import report_html
from boundarylens.report.summary import summary
from boundarylens.version import __version__

FORMATS = (".html", ".json")
_SECTIONS: tuple[Any, ...] = (diff_pages.sections, run_story.sections, labels.sections)
_LIBRARIES = ("numpy", "scipy", "torch", "onnxruntime", "sklearn", "timm", "transformers")


@dataclass(frozen=True)
class Analysis:
    """What `analyze` found. In a notebook it shows as the report."""

    _content: Content

    @property
    def findings(self) -> list[str]:
        return list(self._content.findings)

    @property
    def notes(self) -> list[str]:
        """What is missing or left out, and why."""
        return list(self._content.notes)

    def to_dict(self) -> dict[str, Any]:
        """The numbers, as the JSON file has them."""
        return summary(self._content)

    def save(self, path: PathLike, *, points_per_class: int | None = None) -> None:
        """Write one self-contained .html file, or .json.

        `points_per_class` overrides the size budget for the samples drawn of the worst pairs.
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
    """Which classes interfere, how their boundary formed, and how stable the regions are.

    `source` is a model, a run or an Embedding, or a list or dict of several to set side by side.
    {"train": Embedding, "test": Embedding} is one model's two splits. A run needs no `data`.
    `effort` is "quick", "standard" or "paper". `pairs` are followed beside the worst ones.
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
    alarms, models = [], []
    for subject in subjects:
        embed_subject(subject, dataset)
        if message := chance_warning(subject.held_out, subject.name):
            warn(message)
            alarms.append(f"{message}.")
        if subject.classifier and subject.classifier.is_random:
            alarms.append(f"{subject.name} {RANDOM_ANSWERS}.")
        models.append(model_content(subject, spent, pairs, seed))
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
    first, last = (
        [f for s in sections if s.leads == leads for f in s.findings] for leads in (1, 0)
    )
    provenance = {
        "boundarylens": __version__,
        "effort": effort,
        "seed": str(seed),
        "python": platform.python_version(),
        **{name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules},
    }
    found = [*alarms, *first, *findings(models, inputs), *last]
    return Analysis(Content(models, inputs, found, [*notes, *general], provenance, sections))
