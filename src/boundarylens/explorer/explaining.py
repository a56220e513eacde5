"""The requests about one sample: what it is, what each model says, and why."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from boundarylens.explorer import browsing, editing
from boundarylens.explorer.bench import Desk, packed
from boundarylens.explorer.jobs import may_stop
from boundarylens.explorer.requests import OfSample
from boundarylens.measures.boundary_distance import STEPS
from boundarylens.progress import progress_bar
from boundarylens.questions.explanation.evidence import Asked, Evidence, gather
from boundarylens.questions.explanation.figure import captioned
from boundarylens.questions.explanation.findings import findings
from boundarylens.report import markup

_ASKED = Asked(peers=0, steps=STEPS, resolution=100)  # a reader is waiting
_DRAWING = threading.Lock()  # matplotlib's fonts are not safe on threads
_NO_LABELS = "The data has no labels, so the model's own predictions stand in for them here."


def glance(desk: Desk, request: OfSample) -> Iterator[str]:
    """For a drawn sample of which the page has no picture or text."""
    chosen = desk.chosen(request.sample)
    yield packed({"html": markup.sample_card(chosen.split.samples, chosen.position, "")})


def sample(desk: Desk, request: OfSample) -> Iterator[str]:
    """The first answer needs no model, so it does not wait for a busy one."""
    chosen = desk.chosen(request.sample)
    card = browsing.card(desk, chosen.split.name, chosen.position, desk.marks.all())
    found: dict[str, Any] = {"title": chosen.title, "card": card}
    if not (desk.can_ask and chosen.split.has_input(chosen.position)):
        yield packed(found)
        return
    found["form"] = editing.form(desk, chosen)
    yield packed(found)
    yield packed(found | {"answers": desk.panel.answers(chosen.alone)})


def explanation(desk: Desk, request: OfSample) -> Iterator[str]:
    """The sentences and the neighbours come first, and the figure when it is drawn."""
    chosen, model, train = desk.chosen(request.sample), desk.model, desk.splits["train"]
    assert train.samples is not None
    others = None if chosen.split is train else train.samples
    known = train.embedding if len(train.embedding) == len(train.samples) else None
    with progress_bar("Searching for the nearest boundary", None, "samples"):
        evidence = gather(model, chosen.samples, chosen.position, others, known, _ASKED)
    evidence = replace(evidence, model=desk.subject.name)
    sentences = findings(evidence, chosen.title)
    sentences[0] = sentences[0] if desk.subject.is_labelled else _NO_LABELS
    found = {"findings": sentences, "neighbors": _neighbors(desk, evidence)}
    yield packed(found)
    with progress_bar("Drawing", None, "figures"), _DRAWING:
        may_stop()
        figure = captioned(evidence, chosen.title)
    yield packed(found | {"figure": figure})


def _neighbors(desk: Desk, evidence: Evidence) -> list[dict[str, Any]]:
    marks = desk.marks.all()
    return [
        {
            "name": evidence.class_names[each.class_index],
            "cards": [browsing.card(desk, "train", row, marks) for row in each.rows.tolist()],
        }
        for each in evidence.neighbors
    ]
