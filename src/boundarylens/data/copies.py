"""Which samples are mere copies of others, as a bad join or oversampling makes them."""

import hashlib
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array, chunks
from boundarylens.data.samples import Samples
from boundarylens.data.variety import DEPENDENCE, row_chances, text_chances

_COVERED = 0.5  # of the variety; samples that show so much of it are bound to repeat
_MOST_CELLS = 20_000_000
_COINCIDENCE = 1e5  # the odds against counts that share a factor by chance
_FEWEST_COUNTS = 8
_RARE = 4  # expected occurrences


def independent_rows(samples: Samples) -> Array:
    """The positions of the samples that count as evidence.

    Samples with the same input and label count as often as the variety of the columns or words
    explains. Equal images count once.

    >>> len(independent_rows(Samples(np.tile(np.eye(30), (5, 1)) * np.pi, np.arange(150) % 2)))
    30
    """
    samples = _as_read(samples)
    inputs = _identities(samples)
    groups = pd.factorize(inputs * (int(samples.labels.max()) + 1) + samples.labels)[0]
    counts = np.bincount(groups)
    if counts.max() == 1:
        return np.arange(len(samples))
    chances = _chances(samples, inputs)
    first = np.unique(groups, return_index=True)[1]
    # Every combination equally often is a design, and no sample at all.
    is_design = math.isclose(chances.sum(), 1) and np.ptp(np.bincount(inputs)) == 0
    if not (is_design and samples.kind != "text" and math.prod(samples.shape) > 1):
        counts //= _common_factor(counts)
    own = chances[inputs[first]]
    counts = np.maximum(1, np.round(counts / _copies_of_rare(counts, own))).astype(int)
    kept = _explained(counts, own, chances.sum() >= _COVERED)
    turn = pd.Series(groups).groupby(groups).cumcount().to_numpy()
    return np.flatnonzero(turn < kept[groups])


def _as_read(samples: Samples) -> Samples:
    """Without the columns that no model reads, since a running number would hide every copy."""
    places = list(samples.shown_columns().values()) if samples.unread else []
    if not places:
        return samples
    return Samples(pd.DataFrame(samples.take(range(len(samples)))[:, places]), samples.labels)


def digests(batch: Array) -> list[bytes]:
    """One for each input, which only equal inputs share."""
    rows = (
        (repr(row).encode() for row in batch.tolist())
        if batch.dtype == object
        else (row.tobytes() for row in batch)
    )
    return [hashlib.sha256(row).digest() for row in rows]


def numbered(keys: Sequence[object]) -> Array:
    """A number for each distinct key, in the order of their first occurrence."""
    return pd.factorize(np.array(keys, dtype=object))[0]


def _identities(samples: Samples) -> Array:
    positions, parts = np.arange(len(samples)), chunks(len(samples), math.prod(samples.shape))
    return numbered([key for part in parts for key in digests(samples.inputs[positions[part]])])


def _chances(samples: Samples, inputs: Array) -> Array:
    first, counts = np.unique(inputs, return_index=True, return_counts=True)[1:]
    if samples.kind == "text":
        return text_chances(samples.take(first), counts)
    if samples.kind == "image" or len(first) * math.prod(samples.shape) > _MOST_CELLS:
        return np.zeros(len(first))
    return row_chances(samples.take(first).reshape(len(first), -1), counts)


def _common_factor(counts: Array) -> int:
    """How many times the whole was repeated, which shows however coarse the columns are."""
    factor = int(np.gcd.reduce(counts))
    is_planted = (len(counts) - 1) * math.log(factor) > math.log(_COINCIDENCE)
    return factor if is_planted and len(counts) >= _FEWEST_COUNTS else 1


def _copies_of_rare(counts: Array, chances: Array) -> float:
    """Chance leaves unlikely rows single. If they too repeat, all were copied about as often."""
    expected = counts.sum() * chances
    excess = (counts / (1 + expected))[expected < _RARE]
    usual = float(np.median(excess)) if len(excess) >= _FEWEST_COUNTS else 1
    return float(np.median(counts[expected < _RARE])) if usual >= 2 else 1


def _explained(counts: Array, chances: Array, is_covered: bool) -> Array:
    """Each count if chance explains it, and otherwise what chance would give.

    Fewer real samples explain fewer repeats, so this is repeated until it settles.
    """
    kept, is_natural = counts, is_covered & (chances * counts.sum() > 1)
    while True:
        expected = kept.sum() * chances
        likely = DEPENDENCE * expected
        is_explained = is_natural | (counts <= 1 + likely + 2 * np.sqrt(likely))
        fewer = np.where(is_explained, counts, np.maximum(1, expected.astype(int)))
        if fewer.sum() >= kept.sum():
            return kept
        kept = fewer
