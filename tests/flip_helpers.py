"""Small tables, and the flips of their rows by trying every combination of values."""

import itertools

import numpy as np
import pandas as pd

import boundarylens as bl

COLORS = ["blue", "green", "grey", "red"]


def small_table(seed, classes=2, count=300, gaps=False):
    """Few enough values that all their combinations, and so all thresholds, can be tried."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(20, 34, count),
            "rate": rng.integers(-6, 6, count) / 10,
            "children": rng.integers(0, 4, count) * (rng.random(count) < 0.7),
            "color": pd.Categorical(rng.choice(COLORS, count)),
        }
    )
    signal = (frame.age - 27) / 4 + 3 * frame.rate * (frame.children - 1)
    signal += 1.5 * frame.color.isin(COLORS[::2]) + rng.normal(0, 0.7, count)
    if gaps:
        frame.loc[::6, "rate"] = np.nan
    return frame, pd.qcut(signal, classes, labels=False).to_numpy()


def by_brute_force(predict, frame, count, toward=None, fixed=(), upward=()):
    values = {
        "age": range(frame.age.min(), frame.age.max() + 1),
        "rate": [*np.arange(-6, 6) / 10, *[np.nan] * bool(frame.rate.isna().any())],
        "children": range(4),
        "color": COLORS,
    }
    grid = pd.DataFrame(itertools.product(*values.values()), columns=list(values))
    grid = grid.astype(frame.dtypes)
    classes, spread = np.ravel(predict(grid)), frame.iloc[:, :3].std(ddof=0).to_numpy()
    numbers, colors, found = grid.iloc[:, :3].to_numpy(), grid.color.to_numpy(), []
    for (*own, color), source in zip(frame[:count].to_numpy(), np.ravel(predict(frame[:count]))):
        moves = dict(zip(values, [*np.nan_to_num((numbers - own) / spread).T, colors != color]))
        fits = classes != source if toward is None else classes == toward
        fits &= np.isnan(numbers[:, 1]) == np.isnan(own[1])
        for name in fixed:
            fits &= moves[name] == 0
        for name in upward:
            fits &= moves[name] >= 0
        found.append(np.linalg.norm(list(moves.values()), axis=0)[fits].min(initial=np.inf))
    return np.array(found)


def assert_exact(model, frame, seed, classes=2, predict=None, count=12):
    """The seed also picks the constraints, and a class to reach or a threshold."""
    rng, predict = np.random.default_rng(seed), predict or model.predict
    fixed = rng.choice(frame.columns, seed % 3, replace=False).tolist()
    upward, toward = ["age"] * (seed % 2), seed % 3 if classes > 2 and seed % 4 < 2 else None
    found = bl.nearest_boundary(
        *(model, frame[:count]),
        reference=frame,
        toward=toward,
        fixed=fixed,
        allowed=dict.fromkeys(upward, "up"),
    )
    expected = by_brute_force(predict, frame, count, toward, fixed, upward)
    assert "own leaves" in found.method and found.proven.all() and not found.notes, found
    np.testing.assert_allclose(np.where(found.found, found.distance, np.inf), expected, rtol=1e-6)
    np.testing.assert_allclose(found.lower_bound, expected, rtol=1e-6)
    there = np.ravel(predict(found.counterfactuals))
    assert (there == np.where(found.found, found.target, found.source)).all()
    assert (found.counterfactuals.dtypes == frame.dtypes).all()
