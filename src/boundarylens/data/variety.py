"""How often a row or a text would occur by chance, given the variety of its columns or words.

Every argument has an entry for each distinct input, and `counts` says how often each occurs.
"""

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array

DEPENDENCE = 4  # how much likelier real columns make a row than independent ones would
_FEW_LEVELS = 12
_SHORT_TEXT, _LONGEST_TEXT = 4, 8  # words
_BLOCKS_TRIED = 16
_MEETINGS = 6  # pairs of rows


def row_chances(rows: Array, counts: Array) -> Array:
    """Each row's probability, were its columns drawn independently.

    A value counts at its own frequency only if it is one that rows share: it is a category, or it
    occurs in rows that differ elsewhere. Copying a measurement does not make it likely.
    """
    return _chances(_row_blocks(rows), counts)


def expected_twins(rows: Array, counts: Array) -> Array:
    """How many others like each row chance would give, also where columns depend on each other.

    Where rows meet by chance, many more miss each other in just one column. A copy has no such
    near misses.
    """
    blocks, rng = _underived(_row_blocks(rows), counts), np.random.default_rng(0)
    if len(blocks) < 2:
        return counts.astype(float)
    keys = [rng.integers(1 << 63, size=codes.max() + 1)[codes] for codes, _ in blocks]
    whole, independent, near = np.bitwise_xor.reduce(keys), 1.0, np.zeros(len(counts))
    for block, key in zip(blocks, keys):
        # A value that no other row has would recur as often as such values do (Good and Turing).
        once, twice = np.bincount(np.bincount(block[0]), minlength=3)[1:3]
        # One column alone may be lumpy, as wages are, so the finest counts as that.
        unseen = (1 if block is blocks[-1] else min(1, 2 * twice / max(1, once))) / counts.sum()
        share, rest = np.maximum(_chances([block], counts), unseen), pd.factorize(whole ^ key)[0]
        near = np.maximum(near, (np.bincount(rest, counts)[rest] - counts) * share / (1 - share))
        independent = independent * share
    return np.maximum(near, DEPENDENCE * counts.sum() * independent)


def text_chances(texts: Array, counts: Array) -> Array:
    """Words stand for columns. Short texts also repeat by nature, some far more than others."""
    words = [str(text).split() for text in texts]
    lengths = np.array([len(each) for each in words])
    padded = np.array([(each + [""] * _LONGEST_TEXT)[:_LONGEST_TEXT] for each in words], object)
    columns = [codes for cells in padded.T if (codes := pd.factorize(cells)[0]).any()]
    blocks = _blocks(columns, [False] * len(columns))
    chances = _chances(blocks, counts) * (lengths <= _LONGEST_TEXT)
    short = counts[lengths <= _SHORT_TEXT]
    if len(short) <= _FEW_LEVELS or short.std() > short.mean() + np.sqrt(short.mean()):
        return np.where(lengths <= _SHORT_TEXT, counts / counts.sum(), chances)
    return chances


def _row_blocks(rows: Array) -> list[tuple[Array, bool]]:
    columns = [(pd.factorize(cells, use_na_sentinel=False)[0], cells) for cells in rows.T]
    varying = [(codes, cells) for codes, cells in columns if codes.any()]
    are_coarse = [_is_coarse(cells, codes, alone=len(varying) == 1) for codes, cells in varying]
    return _blocks([codes for codes, _ in varying], are_coarse)


def _underived(blocks: list[tuple[Array, bool]], counts: Array) -> list[tuple[Array, bool]]:
    """Coarsest first, without the columns that follow from coarser ones, as a product does.

    That shows where the coarser ones tell all rows apart, though chance would make many meet.
    """
    blocks, joint = sorted(blocks, key=lambda each: each[0].max()), np.zeros(len(counts), np.int64)
    for taken, (codes, _) in enumerate(blocks, 1):
        joint = pd.factorize(joint * (codes.max() + 1) + codes)[0]
        if joint.max() == len(joint) - 1:
            meetings = len(counts) * _chances(blocks[:taken], counts).sum() / 2
            return blocks[:taken] if meetings > _MEETINGS else blocks
    return blocks


def _is_coarse(cells: Array, codes: Array, *, alone: bool) -> bool:
    """Whether a column has a few levels, or, where it is the only one, round numbers or names."""
    levels = codes.max() + 1
    if levels <= _FEW_LEVELS or not alone:
        return bool(levels <= (_FEW_LEVELS if alone else 2))
    if any(isinstance(cell, str) for cell in cells):
        return True
    values = np.unique(pd.to_numeric(cells, errors="coerce").astype(float))
    values = values[np.isfinite(values)]
    is_round = np.allclose(values, values.round(2), rtol=1e-6, atol=0)
    return bool(is_round and len(values) > 1 and np.ptp(values) < 4 * levels * min(np.diff(values)))


def _chances(blocks: list[tuple[Array, bool]], counts: Array) -> Array:
    chances = np.ones(len(counts))
    for codes, is_coarse in blocks:
        is_shared = is_coarse | (np.bincount(codes) > 1)
        chances *= (is_shared * np.bincount(codes, counts))[codes] / counts.sum()
    return chances


def _blocks(columns: list[Array], are_coarse: list[bool]) -> list[tuple[Array, bool]]:
    """Columns that say one thing, as one-hot ones or a name and its code do, become one."""
    blocks: list[tuple[Array, bool]] = []
    for codes, is_coarse in zip(columns, are_coarse):
        levels = codes.max() + 1
        for place in range(len(blocks))[: -_BLOCKS_TRIED - 1 : -1]:
            other, is_other_coarse = blocks[place]
            joint = pd.factorize(other * levels + codes)[0]
            if joint.max() < min(other.max() + levels, len(codes) / 2):
                blocks[place] = joint, is_coarse and is_other_coarse
                break
        else:
            blocks.append((codes, is_coarse))
    return blocks
