"""For a report's first model: the worst error of each leading pair, and its distances by class."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from boundarylens.boundaries.nearest import affordable
from boundarylens.classifier.trial import spread
from boundarylens.data.arrays import Array
from boundarylens.data.identities import Identities
from boundarylens.data.samples import Samples
from boundarylens.data.words import word_spans
from boundarylens.embedding.embedding import Embedding
from boundarylens.embedding.interference import Pair
from boundarylens.errors import BoundaryLensError
from boundarylens.inquiry import Inquiry
from boundarylens.inquiry.budget import Wish
from boundarylens.inquiry.paces import CROSSING_PLANE
from boundarylens.measures import MEASURES
from boundarylens.measures.boundary_distance import STEPS
from boundarylens.questions.explanation import swap
from boundarylens.questions.explanation.evidence import Asked, gather
from boundarylens.questions.explanation.result import Explanation
from boundarylens.report.privacy import shown
from boundarylens.results.intervals import median_interval
from boundarylens.results.scores import Score

_PEERS, _QUERIES_A_WORD = 10, 3
_DRAWING = 1.0  # seconds for an explanation's figure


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


def _confused(inquiry: Inquiry) -> list[Pair]:
    first = inquiry.results["confusion"][0]
    worst = first.ranked[: inquiry.effort.followed_pairs]
    return [pair for pair in worst if first.interference.errors(*pair)]


def price(inquiry: Inquiry) -> dict[str, Wish]:
    model, samples = inquiry.subjects[0].classifier, inquiry.subjects[0].held_out_samples
    if model is None or samples is None or not (count := len(_confused(inquiry))):
        return {}
    pace = inquiry.paces[0]
    searches = 2 + affordable(model, samples, _PEERS, 0) if pace.plain else 0
    searching = searches * MEASURES["boundary_distance"].queries * pace.searching
    seconds = searching + swap.QUERIES * pace.plain + CROSSING_PLANE * pace.on_planes + _DRAWING
    if samples.kind == "text":  # its words are searched, and it has neither a swap nor a plane
        words = np.mean([len(word_spans(str(text))) for text in samples.take(spread(samples))])
        seconds = searches * _QUERIES_A_WORD * float(words) * pace.plain + _DRAWING
    return {"errors": Wish("the explanations of errors", 1, count, seconds)}


def worst_errors(inquiry: Inquiry) -> WorstErrors | None:
    subject, wish = inquiry.subjects[0], inquiry.wishes.get("errors")
    if subject.classifier is None or (samples := subject.held_out_samples) is None:
        return None
    explanations = wish and inquiry.budget.spend(wish, partial(_explained, inquiry, samples))
    score = inquiry.results["further"].scores.get("boundary_distance", {}).get(subject.name)
    by_class = _by_class(subject.held_out, score) if score else {}
    if not (explanations or by_class):
        return None
    return WorstErrors(subject.held_out_split, shown(samples.ids), explanations or {}, by_class)


def _explained(inquiry: Inquiry, samples: Samples, count: int) -> dict[Pair, Explanation]:
    subject, found = inquiry.subjects[0], {}
    model, data, held_out = subject.classifier, subject.data, subject.held_out
    assert model is not None and data is not None
    train = data.train if data.test else None
    known = subject.measured["train"] if len(subject.measured["train"]) == len(data.train) else None
    for a, b in _confused(inquiry)[:count]:
        rows = held_out.rows((a, b))
        rows = rows[held_out.predictions[rows] == a + b - held_out.labels[rows]]
        row = int(rows[_log_odds_of_prediction(held_out.logits[rows]).argmax()])
        title = f"{'Test sample' if train else 'Sample'} {held_out.indices[row]}"
        try:
            evidence = gather(model, samples, row, train, known, Asked(_PEERS, STEPS))
            found[a, b] = Explanation(replace(evidence, model=subject.name), title)
        except BoundaryLensError as error:
            inquiry.note(f"{title} is not explained: {error}.", subject)
    return found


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
