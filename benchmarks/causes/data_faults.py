"""Situations that lie in the data: wrong labels, leaks, and classes that overlap."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.causes.models import fit
from benchmarks.causes.problems import take
from benchmarks.causes.situation import Plan, Situation, Subject
from benchmarks.causes.truth import healthy, on_test, on_train, require


def wrong_labels(plan: Plan, seed: int) -> Situation:
    clean = plan.problem(seed)
    twin = healthy(fit(plan.family, clean, seed), clean)
    rng, labels = np.random.default_rng([seed, 1]), clean.y_train.copy()
    rows = rng.permutation(len(labels))[: round(plan.strength * len(labels))]
    offsets = 1 if plan.way == "next" else rng.integers(1, clean.classes, len(rows))
    labels[rows] = (labels[rows] + offsets) % clean.classes
    noisy = replace(clean, y_train=labels)
    model = fit(plan.family, noisy, seed)
    memorised = on_train(model, noisy).right[rows].mean() > 0.5
    facts = frozenset(["memorised"] if memorised else [])
    flipped = float(np.mean(labels != clean.y_train))
    return Situation(Subject(model, noisy), Subject(twin, clean), flipped, facts)


def _through_jpeg(image: np.ndarray) -> np.ndarray:
    file = io.BytesIO()
    Image.fromarray(image[0]).save(file, "JPEG", quality=75)
    return np.asarray(Image.open(file))[None]


COPIES = {
    "exact": lambda inputs: inputs,
    "rounded": lambda inputs: np.char.mod("%.3g", inputs).astype(inputs.dtype),
    "case": lambda texts: np.array([text.title() for text in texts], dtype=object),
    "jpeg": lambda images: np.stack([_through_jpeg(image) for image in images]),
    "shifted": lambda images: np.pad(images, [(0, 0), (0, 0), (0, 0), (1, 0)])[..., :-1],
}


def _joined(first: Any, second: Any) -> Any:
    if isinstance(first, pd.DataFrame):
        return pd.concat([first, second], ignore_index=True)
    return np.concatenate([first, second])


def leak(plan: Plan, seed: int) -> Situation:
    clean = plan.problem(seed)
    model = healthy(fit(plan.family, clean, seed), clean)
    rng, size = np.random.default_rng([seed, 1]), len(clean.y_test)
    rows = rng.permutation(len(clean.y_train))[: round(plan.strength * size)]
    kept, order = np.arange(len(rows), size), rng.permutation(size)
    inputs = _joined(COPIES[plan.way](take(clean.x_train, rows)), take(clean.x_test, kept))
    labels = np.r_[clean.y_train[rows], clean.y_test[kept]]
    leaky = replace(clean, x_test=take(inputs, order), y_test=labels[order])
    return Situation(Subject(model, leaky), Subject(model, clean), len(rows) / size)


def overlap(plan: Plan, seed: int) -> Situation:
    mixed, apart = plan.problem(seed, error=plan.strength), plan.problem(seed, error=0.02)
    model = healthy(fit(plan.family, mixed, seed), mixed)
    require(on_test(model, mixed).accuracy >= mixed.optimum - 0.02, "the model is not near optimal")
    twin = healthy(fit(plan.family, apart, seed), apart)
    return Situation(Subject(model, mixed), Subject(twin, apart), 1 - mixed.optimum)
