"""For each model of a report: the worst error of its leading pairs, and its distances by class."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from scipy import special

from boundarylens.boundaries.nearest import affordable
from boundarylens.classifier.outputs import strongest_rivals
from boundarylens.classifier.trial import spread
from boundarylens.data.arrays import Array
from boundarylens.data.identities import Identities
from boundarylens.data.words import word_spans
from boundarylens.deadline import Limit
from boundarylens.embedding.embedding import Embedding
from boundarylens.embedding.interference import Pair
from boundarylens.errors import BoundaryLensError
from boundarylens.inquiry import Inquiry
from boundarylens.inquiry.budget import Wish
from boundarylens.inquiry.paces import CROSSING_PLANE, Pace
from boundarylens.inquiry.subjects import Subject
from boundarylens.measures import MEASURES
from boundarylens.measures.boundary_distance import STEPS
from boundarylens.questions.explanation import swap
from boundarylens.questions.explanation.evidence import Asked, gather
from boundarylens.questions.explanation.result import Explanation
from boundarylens.report.privacy import shown
from boundarylens.results.intervals import median_interval
from boundarylens.results.scores import Score

_QUERIES_A_WORD = 3
_DRAWING = 1.0  # seconds for an explanation's figure
_SHARE = 0.5  # of the time that is left, beyond which the explanations are brief
_BRIEF_PLANE, _BRIEF_SEARCH = 100, 110  # queries
_BRIEF = Asked(0, 12, resolution=100, limit=Limit(queries=_BRIEF_PLANE))


@dataclass(frozen=True, eq=False)
class WorstErrors:
    """`ids` are those of the split's samples, as a page may name them."""

    split: str
    ids: Identities
    explanations: Mapping[Pair, Explanation]
    by_class: Mapping[str, Mapping[str, Any]]

    def to_dict(self) -> dict[str, Any]:
        explanations = [
            each.to_dict() | {"file": self.ids.record(each.evidence.index)["file"]}
            for each in self.explanations.values()
        ]
        return {
            "errors": {"explanations": explanations, "boundary_distance_by_class": self.by_class}
        }


def numbers(found: Mapping[int, WorstErrors]) -> dict[str, Any]:
    first, *others = (found[n].to_dict() if n in found else {} for n in range(max(found) + 1))
    return first | {"other_models": others}


def _asked(inquiry: Inquiry) -> dict[int, Pace]:
    """By position, the pace of each model that can be asked about its held-out samples."""
    numbered = (n for n, each in enumerate(inquiry.subjects) if each.classifier)
    return {n: p for n, p in zip(numbered, inquiry.paces) if inquiry.subjects[n].held_out_samples}


def _chosen(inquiry: Inquiry, number: int) -> dict[Pair, int]:
    """The surest error of each leading pair or, for a model without errors, its closest call."""
    content, held_out = inquiry.results["confusion"][number], inquiry.subjects[number].held_out
    found = {}
    for a, b in content.ranked[: 1 if number else inquiry.effort.followed_pairs]:
        rows = held_out.rows((a, b))
        if len(rows := rows[held_out.predictions[rows] == a + b - held_out.labels[rows]]):
            found[a, b] = int(rows[_log_odds_of_prediction(held_out.logits[rows]).argmax()])
    if found or held_out.accuracy < 1 or not held_out.has_scores:
        return found
    rivals, leads = strongest_rivals(held_out.logits, held_out.labels)
    row = int(leads.argmin())
    a, b = sorted((int(held_out.labels[row]), int(rivals[row])))
    return {(a, b): row}


def _in_full(inquiry: Inquiry) -> Asked:
    return Asked(inquiry.effort.peers, STEPS)


def _seconds(subject: Subject, pace: Pace, asked: Asked) -> float:
    model, samples = subject.classifier, subject.held_out_samples
    assert model is not None and samples is not None
    searches = 1 + (1 + affordable(model, samples, asked.peers, 0) if asked.peers else 0)
    if samples.kind == "text":  # its words are searched, and it has neither a swap nor a plane
        words = np.mean([len(word_spans(str(text))) for text in samples.take(spread(samples))])
        return searches * _QUERIES_A_WORD * float(words) * pace.plain + _DRAWING
    search, plane = _BRIEF_SEARCH, _BRIEF_PLANE * pace.plain
    if asked is not _BRIEF:
        search, plane = MEASURES["boundary_distance"].queries, CROSSING_PLANE * pace.on_planes
    return searches * search * pace.searching + swap.QUERIES * pace.plain + plane + _DRAWING


def price(inquiry: Inquiry) -> dict[str, Wish]:
    """The first round explains a sample of each model, and the others more of the first one's."""
    counts = {n: len(_chosen(inquiry, n)) for n in _asked(inquiry)}
    if not any(counts.values()):
        return {}
    full, brief = (
        sum(
            _seconds(inquiry.subjects[n], p, asked) for n, p in _asked(inquiry).items() if counts[n]
        )
        for asked in (_in_full(inquiry), _BRIEF)
    )
    key, each = ("brief errors", brief) if full > _SHARE * inquiry.budget.left else ("errors", full)
    return {key: Wish("the explanations of errors", 1, max(counts.values()), each, full)}


def worst_errors(inquiry: Inquiry) -> dict[int, WorstErrors] | None:
    """For each model by its position."""
    is_brief, done = "brief errors" in inquiry.wishes, list[tuple[int, Pair, Explanation]]()

    def explain(count: int) -> bool:
        # They are added one by one, so those that were finished in time are kept.
        done.extend(_explained(inquiry, _BRIEF if is_brief else _in_full(inquiry), count))
        return True

    if wish := inquiry.wishes.get("brief errors" if is_brief else "errors"):
        inquiry.budget.spend(wish, explain, kept=done)
    found, scores = {}, inquiry.results["further"].scores.get("boundary_distance", {})
    for number in _asked(inquiry):
        subject = inquiry.subjects[number]
        own = {pair: each for of, pair, each in done if of == number}
        score, samples = scores.get(subject.name), subject.held_out_samples
        by_class = _by_class(subject.held_out, score) if score else {}
        if samples and (own or by_class):
            found[number] = WorstErrors(subject.held_out_split, shown(samples.ids), own, by_class)
    return found or None


def _explained(
    inquiry: Inquiry, asked: Asked, count: int
) -> Iterator[tuple[int, Pair, Explanation]]:
    chosen = {number: list(_chosen(inquiry, number).items()) for number in _asked(inquiry)}
    for turn, number in product(range(count), chosen):
        subject = inquiry.subjects[number]
        model, data, samples = subject.classifier, subject.data, subject.held_out_samples
        assert model is not None and data is not None and samples is not None
        train, known = data.train if data.test else None, subject.measured["train"]
        for pair, row in chosen[number][turn : turn + 1]:
            title = f"{'Test sample' if train else 'Sample'} {subject.held_out.indices[row]}"
            try:
                embedding = known if len(known) == len(data.train) else None
                evidence = gather(model, samples, row, train, embedding, asked)
            except BoundaryLensError as error:
                inquiry.note(f"{title} is not explained: {error}.", subject)
                continue
            if subject.whole:
                among = f", among a sample of {len(data.train):,}"
                evidence = replace(evidence, nearness=evidence.nearness + among)
            yield number, pair, Explanation(replace(evidence, model=subject.name), title)


def _log_odds_of_prediction(logits: Array) -> Array:
    """It orders as the probability does, which would round to one."""
    ranked = np.sort(logits, axis=1)
    return ranked[:, -1] - special.logsumexp(ranked[:, :-1], axis=1)


def _by_class(held_out: Embedding, score: Score) -> dict[str, dict[str, Any]]:
    labels, found = held_out.labels[score.protocol.samples], {}
    for index in np.unique(labels):
        values = score.values[labels == index]
        numbers = len(values), np.median(values), *median_interval(values)
        found[held_out.class_names[index]] = dict(zip(("count", "median", "low", "high"), numbers))
    return found
