"""The fewest words of one text whose removal, or else replacement, changes its class.

The methods are generators. They yield texts and are sent their scores, so that a driver can fill
one batch from the searches of many texts.
"""

import heapq
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np

from boundarylens.boundaries.close_words import CloseWords
from boundarylens.classifier.outputs import predictions
from boundarylens.data.arrays import Array
from boundarylens.data.words import edited, word_spans

Edit = tuple[int, str]  # a word's position, and the word that takes its place or nothing
Edits = frozenset[Edit]
Asking = Generator[list[str], Array, None]

STEPS = 100
_ONE_BY_ONE = 8  # removed words, after which a step takes out several
_NONE: Edits = frozenset()
# Each of these is a number of queries at the usual `steps`.
_SECOND_WORDS, _LATER_WORDS = 16, 6
_SHORTER_TRIES, _RANDOM_TRIES = 12, 24
_FORESEEN_SWAPS, _BLIND_SWAPS = 8, 48
_SWAPPED_PLACES, _MOST_SWAPS = 24, 4
_WITH_GRADIENT = 4, 2
_SHORT_TEXT = 20  # words


@dataclass(frozen=True)
class Setting:
    """What the searches of one call share.

    `clearance` is how far across a text must be, so that another batch's rounding leaves it there.
    `singles` is the most words that are weighed one by one. `foresee` is `TextSpace.foreseen`.
    """

    toward: int | None
    steps: int
    clearance: float
    singles: int
    close: CloseWords
    foresee: Callable[[str, tuple[int, int], Sequence[str]], Array | None] | None


class WordSearch:
    """After `run`, `best` holds the fewest edits that the model has confirmed, or None."""

    def __init__(self, text: str, setting: Setting, rng: np.random.Generator) -> None:
        self.text, self.spans = text, word_spans(text)
        self._setting, self._rng = setting, rng
        self._words = [text[start:end].lower() for start, end in self.spans]
        self._half = max(1, len(self.spans) // 2)
        self.best: Edits | None = None
        self.queries = self.gradients = 0
        self._answers: dict[str, Array] = {}
        self._leads: dict[Edits, float] = {}
        self._gains: dict[Edit, float] = {}  # by how much an edit last cut the lead
        self._weighed: dict[int, Edits] = {}  # the removal that shows each word's effect

    def written(self, edits: Edits) -> str:
        return edited(self.text, self.spans, dict(edits))

    def answer(self, edits: Edits) -> Array:
        return self._answers[self.written(edits)]

    def predicted(self, edits: Edits) -> int:
        return int(predictions(self.answer(edits)[None])[0])

    def run(self) -> Asking:
        self._answers[self.text], self.queries = (yield [self.text])[0], 1
        self.source = self.predicted(_NONE)
        self._leads[_NONE] = self._lead(self._answers[self.text])
        if self.source == self._setting.toward:
            self.best = _NONE
            return
        yield from self._weigh()
        is_blind = self._answers[self.text].ndim == 0 or not any(self._gains.values())
        remove = self._remove_at_random if is_blind else self._remove
        if self.best is None or len(self.best) > 1:
            yield from remove()
        yield from self._shorten()
        if self.best is None or len(self.best) > self._half:
            yield from self._replace()
        if self.best is None:
            yield from self._keep_few()
        yield from self._put_back()

    def rival(self, edits: Edits = _NONE) -> int | None:
        """The class that the search aims at from there."""
        scores = self.answer(edits)
        if self._setting.toward is not None or not scores.ndim:
            return self._setting.toward
        return int(np.where(np.arange(len(scores)) == self.source, -np.inf, scores).argmax())

    def effects(self, rival: int | None) -> Array:
        """By how much the lead over `rival` falls without each word."""
        own, effects = self.answer(_NONE), np.full(len(self.spans), np.nan)
        for position, edits in self._weighed.items():
            if own.ndim:
                fall = own - self.answer(edits)
                effects[position] = (fall[self.source] - fall[rival]) / len(edits)
            else:
                effects[position] = (self.predicted(edits) != self.source) / len(edits)
        return effects

    def _many(self, usual: int) -> int:
        return max(1, round(usual * self._setting.steps / STEPS))

    def _lead(self, scores: Array) -> float:
        """It is negative across the boundary."""
        toward = self._setting.toward
        if not scores.ndim:
            return -1.0 if (scores != self.source if toward is None else scores == toward) else 1.0
        own = self.source if toward is None else toward
        lead = float(scores[own] - np.delete(scores, own).max()) * (1 if toward is None else -1)
        is_across = (scores.argmax() == own) == (toward is not None)
        return min(lead, -1e-30) if is_across else lead  # a tie goes as the model decides it

    def _is_across(self, edits: Edits) -> bool:
        return self._leads.get(edits, 1) < -self._setting.clearance

    def _ask(self, candidates: Iterable[Edits]) -> Asking:
        """A text without a word says nothing, and is never asked about."""
        texts = {
            edits: self.written(edits)
            for edits in candidates
            if edits not in self._leads
            and (len(edits) < len(self.spans) or any(word for _, word in edits))
        }
        if new := [text for text in dict.fromkeys(texts.values()) if text not in self._answers]:
            self._answers.update(zip(new, (yield new)))
            self.queries += len(new)
        self._leads |= {edits: self._lead(self._answers[text]) for edits, text in texts.items()}
        across = [*filter(self._is_across, texts), *filter(None, [self.best])]
        self.best = min(across, key=lambda edits: (len(edits), self._leads[edits]), default=None)

    def _ask_in_turn(self, candidates: Sequence[Edits]) -> Asking:
        """A few at a time, until one is across."""
        start = 0
        while start < len(candidates):
            few = candidates[start : start + 2 + start // 2]
            yield from self._ask(few)
            start += len(few)
            if any(map(self._is_across, few)):
                return

    def _weigh(self) -> Asking:
        """Each word is removed by itself. A long text starts with runs of words, and the runs that
        matter most are halved."""
        count, most = len(self.spans), self._setting.singles
        runs = np.array_split(np.arange(count), max(1, count if count <= most else most // 2))
        queue: list[tuple[float, list[int]]] = []
        while runs and len(self._leads) <= most:
            removals = [_removal(run.tolist()) for run in runs]
            yield from self._ask(removals)
            for run, edits in zip(runs, removals):
                if edits and edits in self._leads:
                    gain = self._leads[_NONE] - self._leads[edits]
                    self._weighed |= dict.fromkeys(run.tolist(), edits)
                    self._gains |= dict.fromkeys(sorted(edits), gain / len(edits))
                    if len(run) > 1:
                        heapq.heappush(queue, (-abs(gain), run.tolist()))
            halved = [heapq.heappop(queue)[1] for _ in range(min(4, len(queue)))]
            runs = [half for run in halved for half in np.array_split(run, 2)]

    def _ranked(self, base: Edits) -> list[Edit]:
        taken = {position for position, _ in base}
        removals = (edit for edit in self._gains if edit[0] not in taken)
        return sorted(removals, key=lambda edit: -self._gains[edit])

    def _nearest(self, candidates: Iterable[Edits]) -> Edits | None:
        return min(filter(self._leads.__contains__, candidates), key=self._leads.get, default=None)  # type: ignore[arg-type]

    def _remove(self) -> Asking:
        """Before a short text's removal is given up, every word is tried at every step."""
        yield from self._weigh_repeats()
        first = self._nearest(edits for edits in self._leads if len(edits) == 1) or _NONE
        yield from self._descend(first, self._promising)
        if self.best is None and len(self.spans) <= self._many(_SHORT_TEXT):
            yield from self._descend(first, lambda base, _: self._ranked(base))

    def _descend(self, base: Edits, options: Callable[[Edits, int], list[Edit]]) -> Asking:
        """Take out the word that does most, of those that promise most, and so on."""
        while len(base) < min(self._half, len(self.best) - 1 if self.best else self._half):
            stride = max(1, min((len(base) - _ONE_BY_ONE) // 2, self._half - len(base)))
            tried = {edit: base | {edit} for edit in options(base, stride)}
            yield from self._ask_in_turn(list(tried.values()))
            if not (asked := {e: edits for e, edits in tried.items() if edits in self._leads}):
                return
            self._gains |= {e: self._leads[base] - self._leads[edits] for e, edits in asked.items()}
            base = base.union(sorted(asked, key=lambda edit: -self._gains[edit])[:stride])
            yield from self._ask([base])

    def _promising(self, base: Edits, stride: int) -> list[Edit]:
        """The removals that did most before, in turn with those that a gradient points to."""
        known = self._ranked(base)
        by_gradient, by_gain = (self._many(n) + stride - 1 for n in _WITH_GRADIENT)
        if len(known) > by_gradient + by_gain:
            options = known[: self._setting.singles]
            if (gains := self._foreseen(base, [base | {edit} for edit in options])) is not None:
                hoped = [options[n] for n in np.argsort(-gains, kind="stable")[:by_gradient]]
                both = chain(*zip_longest(hoped, known[:by_gain]))
                return [edit for edit in dict.fromkeys(both) if edit]
        return known[: self._many(_SECOND_WORDS if len(base) == 1 else _LATER_WORDS) + stride - 1]

    def _foreseen(self, base: Edits, candidates: Iterable[Edits]) -> Array | None:
        if not self._setting.foresee or (rival := self.rival(base)) is None:
            return None
        others = [self.written(edits) for edits in candidates]
        gains = self._setting.foresee(self.written(base), (self.source, rival), others)
        self.gradients += gains is not None
        return gains

    def _weigh_repeats(self) -> Asking:
        """One copy of a word may do little while another stands."""
        places: dict[str, list[int]] = {}
        for position, word in enumerate(self._words):
            places.setdefault(word, []).append(position)
        repeats = [_removal(own) for own in places.values() if 1 < len(own) <= self._half]
        repeats.sort(key=lambda edits: -max(self._gains[edit] for edit in edits))
        yield from self._ask(repeats := repeats[: self._many(_SECOND_WORDS)])
        for edits in repeats:
            share = (self._leads[_NONE] - self._leads[edits]) / len(edits)
            self._gains |= {edit: max(self._gains[edit], share) for edit in edits}

    def _remove_at_random(self) -> Asking:
        """Where no word shows an effect, ever more of them are drawn."""
        count = len(self.spans)
        for size in np.unique(np.geomspace(2, max(2, self._half), 8).round().astype(int)):
            if size <= self._half and (self.best is None or size < len(self.best)):
                draws = (self._rng.permutation(count) for _ in range(self._many(_RANDOM_TRIES)))
                yield from self._ask_in_turn([_removal(each[:size].tolist()) for each in draws])

    def _put_back(self) -> Asking:
        """Until every edit is needed."""
        while (whole := self.best) and len(whole) > 1:
            yield from self._ask(whole - {edit} for edit in sorted(whole))
            spare = [edit for edit in sorted(whole) if self._is_across(whole - {edit})]
            if not spare:
                return
            for _, edit in sorted((self._leads[whole - {edit}], edit) for edit in spare):
                yield from self._ask([whole - {edit}])
                whole = whole - {edit} if self._is_across(whole - {edit}) else whole

    def _shorten(self) -> Asking:
        """Look for one word fewer: the words that were found last may need other company."""
        yield from self._put_back()
        while (whole := self.best) and len(whole) > 2:
            needed = {e: self._leads[whole - {e}] - self._leads[whole] for e in sorted(whole)}
            gains = self._gains | {e: max(self._gains[e], gain) for e, gain in needed.items()}
            leading = heapq.nlargest(self._many(_LATER_WORDS), gains, key=gains.__getitem__)
            hopes: dict[Edits, float] = {}
            for base, lead in self._leads.items():
                for edit in leading if len(base) == len(whole) - 2 else ():
                    if (edits := base | {edit}) not in self._leads:
                        hopes[edits] = min(hopes.get(edits, np.inf), lead - gains[edit])
            yield from self._ask_in_turn(
                heapq.nsmallest(self._many(_SHORTER_TRIES), hopes, key=hopes.__getitem__)
            )
            if self.best == whole:
                return
            yield from self._put_back()

    def _replace(self) -> Asking:
        """Swap words one by one. Failing that, swap one in the removal that came nearest."""
        start = self._nearest(edits for edits in self._leads if 0 < len(edits) < self._half)
        base: Edits | None = _NONE
        for _ in range(min(self._half, _MOST_SWAPS)):
            if base is None:
                break
            tried = [*self._swaps(base), *(base | {edit} for edit in self._ranked(base)[:1])]
            yield from self._ask_in_turn(tried)
            if (base := self._nearest(tried)) and self._is_across(base):
                return
        if start:
            yield from self._ask_in_turn(self._swaps(start))

    def _swaps(self, base: Edits) -> list[Edits]:
        """The most promising ways to replace one more word by a close one."""
        weights = np.abs(np.nan_to_num(self.effects(self.rival())))
        weights += weights.mean() / 2 + 1e-9 if len(weights) else 0
        taken = {position for position, _ in base}
        places = [p for p in np.argsort(-weights, kind="stable").tolist() if p not in taken]
        places = places[: self._many(_SWAPPED_PLACES)]
        hopes = {
            base | {(place, _cased(word, self.text[slice(*self.spans[place])]))}: weights[place] / n
            for place, close in zip(places, self._setting.close([self._words[p] for p in places]))
            for n, word in enumerate(close, 2)
        }
        count, are_many = _BLIND_SWAPS, len(hopes) > self._many(_FORESEEN_SWAPS)
        if are_many and (gains := self._foreseen(base, hopes)) is not None:
            hopes, count = dict(zip(hopes, gains)), _FORESEEN_SWAPS
        return heapq.nlargest(self._many(count), hopes, key=hopes.__getitem__)

    def _keep_few(self) -> Asking:
        """The last resort removes more than half of the words."""
        base = self._nearest(edits for edits in self._leads if not any(w for _, w in edits))
        order = [position for position, _ in [*sorted(base or ()), *self._ranked(base or _NONE)]]
        if len(order) - 1 > self._half:
            sizes = np.unique(np.linspace(self._half + 1, len(order) - 1, 6).astype(int))
            yield from self._ask_in_turn([_removal(order[:size]) for size in sizes])


def _removal(positions: Iterable[int]) -> Edits:
    return frozenset((position, "") for position in positions)


def _cased(word: str, like: str) -> str:
    """
    >>> _cased("poor", "Good"), _cased("poor", "GOOD"), _cased("we", "I")
    ('Poor', 'POOR', 'We')
    """
    if like.isupper() and len(like) > 1:
        return word.upper()
    return word.capitalize() if like[0].isupper() else word
