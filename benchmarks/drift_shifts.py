"""Ways in which tables, texts and class shares shift. Each strength runs from 0 to 1."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from benchmarks.causes.models import scores

Rng = np.random.Generator


def leading_columns(model: Any, inputs: Any, rng: Rng) -> list[Any]:
    """The columns of numbers, by how far shuffling each moves the model's probabilities."""
    frame = pd.DataFrame(inputs)[:200]

    def probabilities(cells: pd.DataFrame) -> np.ndarray:
        given = cells if isinstance(inputs, pd.DataFrame) else cells.to_numpy()
        return special.softmax(scores(model, given), axis=1)

    def reliance(name: Any) -> float:
        shuffled = frame.copy()
        shuffled[name] = rng.permutation(frame[name])
        return float(np.abs(probabilities(shuffled) - own).mean())

    own = probabilities(frame)
    return sorted(frame.select_dtypes("number"), key=reliance, reverse=True)


# Each takes the values of one column that the model relies on.
FAULTS: dict[str, Callable[[np.ndarray, float, Rng], np.ndarray]] = {
    "offset": lambda x, strength, rng: x + rng.choice([-2, 2]) * strength * x.std(),
    "unit": lambda x, strength, _: x * (1 + 2 * strength),
    "noise": lambda x, strength, rng: x + rng.normal(0, 2 * strength * x.std(), len(x)),
    "zeroed": lambda x, strength, rng: np.where(rng.random(len(x)) < strength, 0, x),
}


def faulty(inputs: Any, columns: list[Any], way: str, strength: float, rng: Rng) -> Any:
    frame = pd.DataFrame(inputs).copy()
    for name in columns:
        frame[name] = FAULTS[way](frame[name].to_numpy(float), strength, rng)
    return frame if isinstance(inputs, pd.DataFrame) else frame.to_numpy(inputs.dtype)


def selected(values: Any, strength: float, rng: Rng) -> np.ndarray:
    """About half of the rows, with a leaning to high values or to low ones: another population."""
    leaning = rng.choice([-12, 12]) * strength * (stats.rankdata(values) / len(values) - 0.5)
    return np.flatnonzero(rng.random(len(values)) < special.expit(leaning))


def with_other_shares(labels: np.ndarray, strength: float, rng: Rng) -> np.ndarray:
    """Rows among which some classes are up to twenty times as scarce as before."""
    kept = 20.0 ** (-strength * rng.permutation(np.linspace(0, 1, labels.max() + 1)))
    return np.flatnonzero(rng.random(len(labels)) < kept[labels])


def _mistyped(word: str, rng: Rng) -> str:
    place = rng.integers(len(word))
    return word[:place] + chr(ord("a") + rng.integers(26)) + word[place + 1 :]


def _typos(words: list[str], strength: float, rng: Rng, _: list[str]) -> list[str]:
    return [_mistyped(word, rng) if rng.random() < 0.6 * strength else word for word in words]


# Each takes a text's words, and last those of another text.
REWORDINGS: dict[str, Callable[[list[str], float, Rng, list[str]], list[str]]] = {
    "typos": _typos,
    "cut": lambda words, strength, *_: words[: max(1, round(len(words) * (1 - 0.7 * strength)))],
    "chatter": lambda words, strength, _, other: words + other[: round(strength * len(other))],
}


def reworded(texts: np.ndarray, way: str, strength: float, rng: Rng) -> np.ndarray:
    pairs = zip(texts, rng.permutation(texts))
    changed = (REWORDINGS[way](own.split(), strength, rng, other.split()) for own, other in pairs)
    return np.array([" ".join(words) for words in changed], dtype=object)
