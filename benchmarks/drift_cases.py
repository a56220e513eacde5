"""The models, references and shifted samples of the benchmark of drift."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn import datasets

import boundarylens as bl
from benchmarks import drift_shifts as shifts
from benchmarks.causes.models import fit
from benchmarks.causes.problems import Problem, _table, _texts, gaussians, take
from benchmarks.corruptions import CORRUPTIONS, corrupted
from benchmarks.timing import MEAN, STD, cifar10, folder

Labelled = tuple[Any, np.ndarray]
FIRST_SEEDS = {"tuning": 0, "reporting": 1000}
_ANSWERS = TemporaryDirectory()  # so that the network sees each image once
_TUNED_CORRUPTIONS = 7
_STRENGTHS = (0.4, 0.9)
_OUTCOMES = {
    "credit_data": "Status",
    "wa_churn": "churn",
    "lending_club": "Class",
    "mlc_churn": "churn",
    "attrition": "Attrition",
}
SETS = {
    "tuning": {
        "images": ["cifar10"],
        "tables": ["credit_data", "wa_churn", "fashion", "gaussians"],
        "texts": ["clinc150"],
    },
    "reporting": {
        "images": ["cifar10"],
        "tables": ["lending_club", "mlc_churn", "attrition", "digits"],
        "texts": ["clinc150", "reviews"],
    },
}


@dataclass(frozen=True)
class Setting:
    """A model, and two sets of samples that it was not trained on."""

    name: str
    model: Any
    reference: Labelled
    other: Labelled


@dataclass(frozen=True)
class Shift:
    group: str
    way: str
    setting: Setting
    new: Labelled


def rows_of(samples: Labelled, rows: np.ndarray) -> Labelled:
    return take(samples[0], rows), samples[1][rows]


@cache
def _whole(name: str, seed: int) -> tuple[str, Any, np.ndarray]:
    if name in _OUTCOMES:
        return "frame", *_table(name, _OUTCOMES[name])
    if name == "digits":
        return "numbers", *datasets.load_digits(return_X_y=True)
    if name == "fashion":
        samples = bl.load_data("fashion-mnist-sample").train
        blocks = samples.inputs.reshape(-1, 7, 4, 7, 4).mean((2, 4))
        return "numbers", blocks.reshape(-1, 49), samples.labels
    if name == "gaussians":
        drawn = gaussians(seed, shares=(0.5, 0.3, 0.2), error=0.1, train=3000, test=1)
        return "numbers", drawn.x_train, drawn.y_train
    rows = _texts(name)
    if name == "clinc150":
        rows = [row for split in ("train", "val", "test") for row in rows[split]]
        chosen = np.random.default_rng(seed).permutation(sorted({row[1] for row in rows}))[:30]
        rows = [row for row in rows if row[1] in set(chosen)]
    labels = np.unique([row[1] for row in rows], return_inverse=True)[1]
    return "texts", np.array([row[0] for row in rows], dtype=object), labels


def fitted(name: str, family: str, seed: int, classes: int | None = None) -> Setting:
    """On a third of the data. With `classes`, only `other` has the classes from that one on."""
    form, *whole = _whole(name, seed)
    thirds = np.array_split(np.random.default_rng(seed).permutation(len(whole[1]))[:4500], 3)
    if classes is not None:
        thirds[:2] = (rows[whole[1][rows] < classes] for rows in thirds[:2])
    train, known, other = (rows_of(tuple(whole), rows) for rows in thirds)
    model = fit(family, Problem(form, train[0], known[0], train[1], known[1]), seed)
    return Setting(f"{name}, {family}", model, known, other)


@cache
def settings(half: str, kind: str) -> list[Setting]:
    if kind != "images":
        families = ("linear", "bayes") if kind == "texts" else ("linear", "boosted")
        return [fitted(n, each, FIRST_SEEDS[half]) for n in SETS[half][kind] for each in families]
    weights = folder("BOUNDARYLENS_REFERENCE") / "resnet20.th"
    model = bl.load_model("resnet20", weights=weights, mean=MEAN, std=STD, cache=_ANSWERS.name)
    test, start = cifar10().test, 5000 * (half == "reporting")
    known, other = np.split(np.arange(start, start + 4000), 2)
    parts = ((test.inputs[rows], test.labels[rows]) for rows in (known, other))
    return [Setting("cifar10, resnet20", model, *parts)]


def _of_images(half: str, rng: np.random.Generator) -> Iterator[Shift]:
    (setting,) = settings(half, "images")
    images, labels = setting.other
    for number, way in enumerate(CORRUPTIONS):
        if number < _TUNED_CORRUPTIONS or half == "reporting":
            group = "images" if number < _TUNED_CORRUPTIONS else "images, other corruptions"
            for strength in _STRENGTHS:
                yield Shift(group, way, setting, (corrupted(images, way, strength), labels))
    for way in ("noise", "blur", "contrast"):
        rows = shifts.with_other_shares(labels, 0.7, rng)
        both = corrupted(images[rows], way, 0.5), labels[rows]
        yield Shift("images and shares", way, setting, both)


def _of_tables(half: str, rng: np.random.Generator) -> Iterator[Shift]:
    for setting in settings(half, "tables"):
        inputs, labels = setting.other
        columns = shifts.leading_columns(setting.model, inputs, rng)
        columns = columns[: 1 + len(columns) // 6]
        for strength in _STRENGTHS:
            for way in shifts.FAULTS:
                new = shifts.faulty(inputs, columns, way, strength, rng), labels
                yield Shift("tables", way, setting, new)
            values = inputs[:, columns[0]] if isinstance(inputs, np.ndarray) else inputs[columns[0]]
            rows = shifts.selected(values, strength, rng)
            yield Shift("tables", "population", setting, rows_of(setting.other, rows))


def _of_texts(half: str, rng: np.random.Generator) -> Iterator[Shift]:
    for setting in settings(half, "texts"):
        inputs, labels = setting.other
        for way in shifts.REWORDINGS:
            for strength in _STRENGTHS:
                new = shifts.reworded(inputs, way, strength, rng), labels
                yield Shift("texts", way, setting, new)
    if half == "reporting":
        yield from _across_sites(rng)


def _across_sites(rng: np.random.Generator) -> Iterator[Shift]:
    """A model of one site's reviews, on each other site's."""
    whole, sites = _whole("reviews", 0)[1:], np.array([row[2] for row in _texts("reviews")])
    for site in np.unique(sites):
        rows = np.split(rng.permutation(np.flatnonzero(sites == site)), [600])
        train, known = (rows_of(whole, each) for each in rows)
        model = fit("linear", Problem("texts", train[0], known[0], train[1], known[1]), 0)
        for other in np.setdiff1d(sites, site):
            new = rows_of(whole, np.flatnonzero(sites == other))
            yield Shift("texts", f"to {other}", Setting(f"{site}, linear", model, known, new), new)


def _of_shares(half: str, rng: np.random.Generator) -> Iterator[Shift]:
    for kind in SETS[half]:
        for setting in settings(half, kind):
            for strength in _STRENGTHS * (2 if kind == "images" else 1):
                rows = shifts.with_other_shares(setting.other[1], strength, rng)
                yield Shift("class shares", kind, setting, rows_of(setting.other, rows))


def all_shifts(half: str) -> Iterator[Shift]:
    for number, source in enumerate((_of_images, _of_tables, _of_texts, _of_shares)):
        yield from source(half, np.random.default_rng([FIRST_SEEDS[half], number]))


def details(rng: np.random.Generator, count: int = 500) -> np.ndarray:
    """Small squares of scikit-learn's two photographs, of a building and of a flower."""
    photographs = [each[::3, ::3] for each in datasets.load_sample_images().images]
    corners = rng.integers(np.array(photographs[0].shape[:2]) - 32, size=(count, 2))
    squares = [photographs[n % 2][y : y + 32, x : x + 32] for n, (y, x) in enumerate(corners)]
    return np.stack(squares).transpose(0, 3, 1, 2)
