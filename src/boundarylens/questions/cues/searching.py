"""Finding a model's cues, whether or not it can be asked, and within a report's time."""

import time
from collections.abc import Mapping
from copy import copy
from dataclasses import replace

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.data.classes import find_name, name_index
from boundarylens.data.samples import Dataset, Samples
from boundarylens.errors import BoundaryLensError, unknown
from boundarylens.inquiry import Inquiry
from boundarylens.inquiry.budget import Wish
from boundarylens.inquiry.subjects import Subject
from boundarylens.planes.columns import for_showing
from boundarylens.questions.cues.evidence import Cue, Evidence, InReport
from boundarylens.questions.cues.observing import observed
from boundarylens.questions.cues.survey import Survey
from boundarylens.questions.cues.testing import FEWEST_QUERIES, MOST_QUERIES, tried

_QUERIES = {"quick": 2500, "standard": 8000, "paper": 40_000}
_USUAL_QUERIES, _FEWEST, _USUAL_WORK = 40_000, 1500, 7e11  # the last is in multiplications
_TIMED = 8


def usual_queries(model: Classifier) -> int:
    return int(np.clip(_USUAL_WORK / max(1, model.multiplications), _FEWEST, _USUAL_QUERIES))


def of_model(
    model: Classifier,
    given: Mapping[str, Samples],
    seed: int,
    queries: int | None = None,
    *,
    shortcuts_only: bool = False,
) -> Evidence:
    """`given` has the training split first. With `shortcuts_only`, sound data costs no query."""
    model = model.bind(given["train"])
    splits = {name: model.match(each) for name, each in given.items() if name != "new"}
    if "new" in given:
        splits["new"] = _like(model, given["train"], splits["train"], given["new"])
    if not splits["train"].unread:
        splits["train"] = for_showing([model], splits["train"])
    survey = Survey.of(splits, seed)
    if shortcuts_only:
        suspect = {each.label for each in survey.fallen}
        survey = replace(
            survey, found={k: v for k, v in survey.found.items() if k.label in suspect}
        )
    cues, used = tried(model, survey, queries or usual_queries(model), seed)
    return _evidence(model.name, survey, cues, used)


def _like(model: Classifier, data: Samples, matched: Samples, new: Samples) -> Samples:
    """They may have their columns in another order, fewer classes, or the model's class names."""
    is_table = new.quantities is not None and new.shape == data.shape
    viewed = model.view(new.arranged_like(data) if is_table else new)
    if viewed.shape != matched.shape:
        raise BoundaryLensError(
            f"the new inputs have the shape {viewed.shape}, but the data's have {matched.shape}; "
            "prepare both alike"
        )
    labels, rows = np.unique(data.labels, return_index=True)
    own = [data.class_names[each] if data.class_names else str(each) for each in labels]
    known = matched.class_names or ()
    names = [*own, *known, *map(str, range(len(known) * (new.class_names is None)))]
    targets = [*matched.labels[rows], *range(len(known)), *range(len(known))]
    index = name_index(list(dict.fromkeys(names)))
    first = [names.index(each) for each in dict.fromkeys(names)]
    found = []
    for name in new.used_names():
        if (place := find_name(name, index)) is None:
            raise unknown("class of the new samples", name, own)
        found.append(targets[first[place]])
    return viewed.relabeled(np.array(found), known)


def of_answers(subject: Subject, seed: int) -> Evidence | None:
    """For stored outputs or a run without its code. It needs the inputs of both splits."""
    splits, predictions = {}, {}
    for name in ("train", "test"):
        samples, answers = subject.samples(name), subject.viewed.get(name)
        if samples is None or answers is None or len(samples) > len(answers):
            return None
        splits[name], predictions[name] = copy(samples), answers.predictions
        splits[name].labels = answers.labels[: len(samples)]
        splits[name].class_names = answers.class_names
    survey = Survey.of(splits, seed)
    return replace(_evidence(subject.name, survey, observed(survey, predictions), 0), left_out=0)


def _evidence(name: str, survey: Survey, cues: list[Cue], queries: int) -> Evidence:
    train = survey.splits[0].samples
    left_out = len(np.unique(train.labels)) - len({each.label for each in cues})
    names = train.class_names or ()
    return Evidence(name, train.kind, names, cues, left_out, survey.is_tested, queries)


def splits_of(data: Dataset) -> dict[str, Samples]:
    return {name: each for name, each in vars(data).items() if each}


def price(inquiry: Inquiry) -> dict[str, Wish]:
    asked = [each for each in inquiry.subjects if each.classifier]
    seconds = sum(pace.plain or _timed(each) for each, pace in zip(asked, inquiry.paces))
    classes = max(len(each.held_out.class_names) for each in asked)
    most = _QUERIES[inquiry.effort.name if inquiry.budget.seconds is None else "paper"]
    most = min(most, MOST_QUERIES * classes)
    return {"cues": Wish("the cues", min(most, 3 * FEWEST_QUERIES), most, seconds)}


def _timed(subject: Subject) -> float:
    """The seconds for a query, of a model whose pace on blends is not known."""
    if not (subject.classifier and subject.data):
        return 0
    samples = subject.classifier.view(subject.data.train)
    batch, start = samples.take(range(min(_TIMED, len(samples)))), time.monotonic()
    subject.classifier.scores(batch)
    # A light model's time is that of the call, whatever the number of inputs.
    return max(0, time.monotonic() - start - 0.03) / len(batch)


def from_answers(inquiry: Inquiry) -> InReport:
    seed = inquiry.seed
    return InReport([None if s.classifier else of_answers(s, seed) for s in inquiry.subjects])


def from_transplants(inquiry: Inquiry) -> InReport:
    earlier = inquiry.results.get("cues")
    found = [None] * len(inquiry.subjects) if earlier is None else list(earlier.models)
    finished: list[int] = []

    def search(queries: int) -> bool:
        for number, subject in enumerate(inquiry.subjects):
            if subject.classifier and subject.data:
                try:
                    own = of_model(
                        subject.classifier, splits_of(subject.data), inquiry.seed, queries
                    )
                except BoundaryLensError as error:
                    inquiry.note(f"The cues are left out: {error}.", subject)
                else:
                    found[number] = replace(own, name=subject.name)
                    finished.append(number)
        return True

    inquiry.budget.spend(inquiry.wishes["cues"], search, kept=finished)
    return InReport(found)
