"""How often a row or a text would occur by chance, given the variety of its columns or words.

Every argument has an entry for each distinct input, and `counts` says how often each occurs.
"""

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array

_FEW_LEVELS = 12
_SHORT_TEXT, _LONGEST_TEXT = 4, 8  # words
_BLOCKS_TRIED = 16


def row_chances(rows: Array, counts: Array) -> Array:
    """Each row's probability, were its columns drawn independently.

    A value counts at its own frequency only if it is one that rows share: it is a category, or it
    occurs in rows that differ elsewhere. Copying a measurement does not make it likely.
    """
    columns = [(pd.factorize(cells, use_na_sentinel=False)[0], cells) for cells in rows.T]
    varying = [(codes, cells) for codes, cells in columns if codes.any()]
    are_coarse = [_is_coarse(cells, codes, alone=len(varying) == 1) for codes, cells in varying]
    return _chances([codes for codes, _ in varying], are_coarse, counts)


def text_chances(texts: Array, counts: Array) -> Array:
    """Words stand for columns. Short texts also repeat by nature, some far more than others."""
    words = [str(text).split() for text in texts]
    lengths = np.array([len(each) for each in words])
    padded = np.array([(each + [""] * _LONGEST_TEXT)[:_LONGEST_TEXT] for each in words], object)
    columns = [codes for cells in padded.T if (codes := pd.factorize(cells)[0]).any()]
    chances = _chances(columns, [False] * len(columns), counts) * (lengths <= _LONGEST_TEXT)
    short = counts[lengths <= _SHORT_TEXT]
    if len(short) <= _FEW_LEVELS or short.std() > short.mean() + np.sqrt(short.mean()):
        return np.where(lengths <= _SHORT_TEXT, counts / counts.sum(), chances)
    return chances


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


def _chances(columns: list[Array], are_coarse: list[bool], counts: Array) -> Array:
    chances = np.ones(len(counts))
    for codes, is_coarse in _blocks(columns, are_coarse):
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
