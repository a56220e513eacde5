"""For each text, the nearest text that the model puts in another class, counted in words."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from boundarylens.boundaries.close_words import CloseWords
from boundarylens.boundaries.flips.table import Request
from boundarylens.boundaries.nearest_result import NearestBoundary
from boundarylens.boundaries.word_search import STEPS, Setting, WordSearch
from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array, batches
from boundarylens.data.samples import Samples
from boundarylens.data.words import Span
from boundarylens.errors import BoundaryLensError
from boundarylens.limits import check_count, check_seed
from boundarylens.progress import progress_bar

_TEXTS_AT_ONCE, _LETTERS_AT_ONCE = 256, 40_000
_HEAVY = 5e7  # multiplications an input
_SINGLES, _SINGLES_IF_HEAVY = 1000, 128
_ROUNDING, _COARSE_ROUNDING = 1e-4, 5e-2  # of a lead, between batches of a network
_NAMED_CHANGES = 6


@dataclass(frozen=True, eq=False)
class WordChanges:
    """One text's words, and those that carry it across the boundary.

    Attributes:
        text: The text as it was given.
        spans: Where each word starts and ends in it.
        effects: For each word, how many logits of the lead of `source` over `rival` go with it. A
            word that speaks for the rival has a negative effect. If the model gives only labels, it
            is 1 where the word's removal alone changes the class, and else 0. It is NaN for a
            text's only word, and for a text that is in the class `toward` already.
        edits: By a word's position, the word that replaces it, or "" if it is removed.
        counterfactual: The text after the edits, as it was put to the model.
        source: The class that the model predicts for the text.
        target: The class that it predicts for the counterfactual, or -1 if none was found.
        rival: The class `toward`, or else the target, or else the runner-up if there is one.
        queries: The number of texts that the model was asked about.
        gradients: The number of gradients that were computed.
    """

    text: str
    spans: Sequence[Span]
    effects: Array
    edits: Mapping[int, str]
    counterfactual: str
    source: int
    target: int
    rival: int | None
    queries: int
    gradients: int

    @property
    def words(self) -> list[str]:
        """The text's words, as they are written."""
        return [self.text[start:end] for start, end in self.spans]

    def __repr__(self) -> str:
        if not self.edits:
            return "no change" if self.target >= 0 else "no change was found"
        words, shown = self.words, list(self.edits.items())[:_NAMED_CHANGES]
        removed = ", ".join(f'"{words[place]}"' for place, word in shown if not word)
        parts = [f"remove {removed}"] * bool(removed)
        parts += [f'replace "{words[n]}" by "{word}"' for n, word in shown if word]
        rest = len(self.edits) - len(shown)
        return "; ".join(parts + [f"change {rest:,} more word{'s' * (rest > 1)}"] * (rest > 0))


@dataclass(frozen=True, eq=False, repr=False)
class NearestTexts(NearestBoundary):
    """The result for texts, whose `words` has the `WordChanges` of each."""

    words: Sequence[WordChanges]


def word_changes(
    model: Classifier,
    texts: Sequence[Any],
    toward: int | None = None,
    reference: Sequence[Any] = (),
    steps: int | None = None,
    seed: int = 0,
) -> list[WordChanges]:
    """Search from each text with a bound model. Close words may come from the `reference` texts."""
    steps = STEPS if steps is None else check_count("steps", steps, 1, 10**6)
    texts, seed = [text if isinstance(text, str) else "" for text in texts], check_seed(seed)
    example, found = np.array(texts[:1], object), list[WordChanges]()
    rounding = _COARSE_ROUNDING if model.half_precision else _ROUNDING
    with (
        model.active(example, 40 * len(texts)),
        progress_bar(f"Nearest boundaries of {model.name}", len(texts), "texts") as bar,
    ):
        space = None
        with suppress(BoundaryLensError):  # queries alone will do
            space = model._text_space(example)
        setting = Setting(
            toward,
            steps,
            clearance=rounding if model.multiplications else 0,
            singles=_SINGLES_IF_HEAVY if model.multiplications > _HEAVY else _SINGLES,
            close=CloseWords(space, [text for text in reference if isinstance(text, str)]),
            foresee=space.foreseen if space and model.multiplications else None,
        )
        size = _LETTERS_AT_ONCE // (1 + sum(map(len, texts)) // len(texts))
        for part in batches(len(texts), int(np.clip(size, 1, _TEXTS_AT_ONCE))):
            searches = [WordSearch(t, setting, np.random.default_rng(seed)) for t in texts[part]]
            _in_step(model, searches)
            found += [_changes(search, toward) for search in searches]
            bar.update(len(searches))
    return found


def _in_step(model: Classifier, searches: Sequence[WordSearch]) -> None:
    """Run the searches, answering all their requests together."""
    requests = {running: next(running) for running in (each.run() for each in searches)}
    while requests:
        scores = model.scores(np.array([t for each in requests.values() for t in each], object))
        ends = np.cumsum([len(each) for each in requests.values()])
        for running, answer in zip(list(requests), np.split(scores, ends[:-1])):
            try:
                requests[running] = running.send(answer)
            except StopIteration:
                del requests[running]


def _changes(search: WordSearch, toward: int | None) -> WordChanges:
    edits = search.best or frozenset()
    target = -1 if search.best is None else search.predicted(edits)
    rival = target if toward is None and edits else search.rival()
    return WordChanges(
        text=search.text,
        spans=search.spans,
        effects=search.effects(rival),
        edits=dict(sorted(edits)),
        counterfactual=search.written(edits),
        source=search.source,
        target=target,
        rival=rival,
        queries=search.queries,
        gradients=search.gradients,
    )


def nearest_texts(
    model: Classifier, reference: Samples, request: Request, shared: dict[str, Any]
) -> NearestTexts:
    """`shared` holds the samples, and the other fields that every kind of result has."""
    if request.units not in (None, "words") or request.bounds is not None:
        raise BoundaryLensError(
            "the distance between texts is counted in words, and has no bounds; leave out units "
            "and bounds"
        )
    if reference.kind != "text":
        raise BoundaryLensError("the samples are texts, but the reference is not; pass texts as it")
    texts, others = (e.take(range(len(e))).tolist() for e in (shared["samples"], reference))
    words = word_changes(model, texts, request.toward, others, request.steps, request.seed)
    target = np.array([each.target for each in words])
    return NearestTexts(
        distance=np.where(target >= 0, [len(each.edits) for each in words], np.nan),
        points=np.array([w.counterfactual if w.target >= 0 else None for w in words], object),
        source=np.array([each.source for each in words]),
        target=target,
        found=target >= 0,
        queries=sum(each.queries for each in words),
        gradients=sum(each.gradients for each in words),
        method="removing or replacing words",
        units="words",
        class_names=model.names(),
        frame=None,
        engine=model.engine,
        worded=[(_listed(each), repr(each)) for each in words],
        words=words,
        **shared,
    )


def _listed(found: WordChanges) -> list[tuple[str, Any, Any]]:
    words = found.words
    return [(f"word {place + 1}", words[place], word) for place, word in found.edits.items()]
