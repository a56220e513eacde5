"""What moved in the inputs themselves: columns, words or properties."""

import copy
import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array
from boundarylens.data.copies import digests, independent_rows
from boundarylens.data.image_properties import image_properties
from boundarylens.data.samples import Samples
from boundarylens.data.words import term_matrix
from boundarylens.planes.columns import column_roles
from boundarylens.questions.drift import traits
from boundarylens.questions.drift.differences import LEVEL, Move, Sides, moves_of

_MOST_ROWS, _MOST_CELLS, _LEAST_ROWS = 4000, 6_000_000, 200
_MOST_COLUMNS = 200
_FEWEST_TEXTS = 5
_FLOOD = 20, 0.05  # as a count and as a share


@dataclass(frozen=True, eq=False)
class Part:
    """Some of a set's samples, and their `rows` in it."""

    samples: Samples
    rows: Array


def parts_of(reference: Samples, new: Samples, seed: int) -> tuple[Part, Part]:
    """Enough of each set to see any change that matters, and without copies, which are no evidence.

    An input that is in both sets recurs by nature, and a flood of one input is itself a change.
    """
    most = int(np.clip(_MOST_CELLS // math.prod(new.shape), _LEAST_ROWS, _MOST_ROWS))
    rng, sets = np.random.default_rng(seed), (reference, new)
    rows = [np.sort(rng.permutation(len(each))[:most]) for each in sets]
    drawn = [each.subset(own) for each, own in zip(sets, rows)]
    kept = [np.isin(np.arange(len(each)), independent_rows(each)) for each in drawn]
    if not all(each.all() for each in kept):
        inputs = [digests(each.take(range(len(each)))) for each in drawn]
        for is_kept, own, other in zip(kept, inputs, map(set, inputs[::-1])):
            counts, flood = Counter(own), max(_FLOOD[0], _FLOOD[1] * len(own))
            is_kept |= [each in other or counts[each] >= flood for each in own]
    first, second = (Part(d.subset(k), own[k]) for d, k, own in zip(drawn, kept, rows))
    return first, second


def as_read(model: Classifier, samples: Samples) -> Samples:
    """With the numbers that the model takes as categories marked as such."""
    if samples.quantities is None:
        return samples
    marked = copy.copy(samples)
    marked.quantities = column_roles(model, samples)[1]
    return marked


def input_moves(reference: Samples, new: Samples, weights: Array) -> list[Move]:
    """The largest first. `weights` give the reference the class shares of the new samples."""
    sides = Sides(weights, len(new))
    if reference.kind == "image":
        found = _of_images(reference, new, sides)
    else:
        values = np.concatenate([each.take(range(len(each))) for each in (reference, new)])
        if reference.kind == "text":
            found = _of_texts(values, sides)
        elif reference.quantities is not None:
            found = _of_table(values, reference, new, sides)
        else:
            found = _of_arrays(values.reshape(len(values), -1), sides)
    return sorted(found, key=lambda each: (each.follows_shares, not each.is_read, -each.size))


def _of_images(reference: Samples, new: Samples, sides: Sides) -> list[Move]:
    before, after = image_properties(reference), image_properties(new)
    pooled = (
        traits.quantity("property", name, np.r_[before[name], after[name]]) for name in before
    )
    return moves_of(pooled, sides)


def _of_arrays(values: Array, sides: Sides) -> list[Move]:
    if values.dtype == object:
        return []
    summaries = {"mean value": values.mean(axis=1), "spread of values": values.std(axis=1)}
    return moves_of((traits.quantity("property", *each) for each in summaries.items()), sides)


def _of_texts(texts: Array, sides: Sides) -> list[Move]:
    held, words = term_matrix(texts)
    counts = np.diff(held.indptr)
    common = np.flatnonzero(counts >= _FEWEST_TEXTS)
    shares = sides.shares(held[:, common].T.tocsr())
    before, _, after = shares.tolist()
    moved, within = sides.differ(shares, LEVEL / max(1, len(common)))
    found = [
        Move("word", words[common[n]], "contains", before[n], after[n], not within[n])
        for n in np.flatnonzero(moved)
    ]
    # Words that were found already would show again in every text's length.
    others = np.isin(np.arange(len(words)), common[within], invert=True)
    length, unique = (held @ (1.0 * chosen) for chosen in (others, counts == 1))
    whole = {
        "number of words": length,
        "share of words that no other text has": unique / np.maximum(length, 1),
    }
    return found + moves_of((traits.quantity("property", *each) for each in whole.items()), sides)


def _of_table(cells: Array, reference: Samples, new: Samples, sides: Sides) -> list[Move]:
    assert reference.quantities is not None and new.quantities is not None
    names, is_number = reference.column_names(), reference.quantities & new.quantities
    numbers = cells[:, is_number].astype(np.float64)
    places = np.cumsum(is_number) - 1
    tested = np.r_[
        np.flatnonzero(is_number)[_likeliest(numbers, sides)], np.flatnonzero(~is_number)
    ]

    def trait(column: int) -> traits.Trait:
        if is_number[column]:
            return traits.quantity("column", names[column], numbers[:, places[column]], column)
        return traits.category(names[column], cells[:, column], column)

    found = moves_of(map(trait, tested.tolist()), sides, len(names))
    settled = {each.name for each in found if not each.follows_shares} | reference.unread
    rest = numbers[:, np.isin(names, list(settled), invert=True)[is_number]]
    rest = rest[:, ~np.isnan(rest).all(axis=0)]
    if rest.shape[1] > 1:
        step = math.ceil(rest.shape[1] / _MOST_COLUMNS)
        found += moves_of([traits.distance_from_usual(rest[:, ::step])], sides)
    # The values of a column that the model does not read may be private.
    return [
        replace(each, condition="in some range of values", is_read=False)
        if each.name in reference.unread
        else each
        for each in found
    ]


def _likeliest(numbers: Array, sides: Sides) -> Array:
    """All the columns or, of a very wide table, those whose means differ most."""
    if numbers.shape[1] <= _MOST_COLUMNS:
        return np.arange(numbers.shape[1])
    filled = np.nan_to_num(numbers)
    before, _, after = sides.shares(filled.T)
    return np.argsort(-np.abs(after - before) / (filled.std(axis=0) + 1e-12))[:_MOST_COLUMNS]
