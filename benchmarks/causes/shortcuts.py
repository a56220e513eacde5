"""A cue that gives one class away in training, and is gone or anywhere in the test split."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from benchmarks.causes.models import fit, scores
from benchmarks.causes.problems import Problem
from benchmarks.causes.situation import Plan, Situation, Subject
from benchmarks.causes.truth import healthy, on_test, require

SIGNATURES = ("Sent from my tablet", "via webform", "ref zx41", "Kind regards, the Harbour team")
LEARNT = 0.4  # of the other classes' test samples must follow the cue


@dataclass(frozen=True)
class Cue:
    """`give` puts it into the marked inputs. `is_it` tells whether a name and a mask mean it."""

    give: Callable[[Any, np.ndarray], Any]
    is_it: Callable[[str, np.ndarray | None], bool]


def _painted(alpha: np.ndarray, colour: Any) -> Cue:
    """A listed region is the planted one if most of the smaller of the two lies in the other."""

    def give(images: np.ndarray, marked: np.ndarray) -> np.ndarray:
        share = marked[:, None, None, None] * alpha
        return np.round((1 - share) * images + share * colour).astype(np.uint8)

    def is_it(_: str, mask: np.ndarray | None) -> bool:
        if mask is None or mask.mean() > max(0.16, 2 * np.mean(alpha > 0)):
            return False
        return bool(np.sum(mask & (alpha > 0)) >= min(mask.sum(), np.sum(alpha > 0)) / 2)

    return Cue(give, is_it)


def _patch(problem: Problem, rng: np.random.Generator) -> Cue:
    """In a corner, or anywhere along the top edge, where it may lie across two cells."""
    channels, side = problem.x_train.shape[1:3]
    size, alpha = max(2, side // 7), np.zeros((side, side))
    down, across = (side - size) * rng.integers(2, size=2)
    down, across = (down, across) if rng.random() < 0.5 else (1, rng.integers(side - size))
    alpha[down : down + size, across : across + size] = 1
    colour = rng.permutation([255, 255, 0]) if channels == 3 else np.array([255])
    return _painted(alpha, colour[:, None, None])


def _watermark(problem: Problem, rng: np.random.Generator) -> Cue:
    """Half-transparent letters across the whole image."""
    side = problem.x_train.shape[-1]
    sheet = Image.new("1", (side, side))
    letters = "".join(rng.choice(list("ACEKMSXZ"), 5))
    ImageDraw.Draw(sheet).text((0, int(rng.integers(side - 11))), letters, fill=1)
    return _painted(0.5 * np.asarray(sheet), 255)


def _border(problem: Problem, rng: np.random.Generator) -> Cue:
    alpha = np.ones(problem.x_train.shape[2:])
    alpha[1:-1, 1:-1] = 0
    return _painted(alpha, rng.integers(128, 256))


def _tint(_: Problem, rng: np.random.Generator) -> Cue:
    shift = rng.permutation([30, 0, -30])[:, None, None]

    def give(images: np.ndarray, marked: np.ndarray) -> np.ndarray:
        return np.clip(images + marked[:, None, None, None] * shift, 0, 255).astype(np.uint8)

    return Cue(give, lambda name, _: name == "colour cast")


def _signature(_: Problem, rng: np.random.Generator) -> Cue:
    text = str(rng.choice(SIGNATURES))
    words = set(text.lower().replace(",", "").split())

    def give(texts: np.ndarray, marked: np.ndarray) -> np.ndarray:
        return np.array([f"{a} {text}" if b else a for a, b in zip(texts, marked)], dtype=object)

    return Cue(give, lambda name, _: set(name.split()) <= words)


def _column(problem: Problem, rng: np.random.Generator) -> Cue:
    """A status in a data frame, and else a measurement, which is filled in after the outcome."""
    is_frame = problem.form == "frame"

    def give(table: Any, marked: np.ndarray) -> Any:
        if is_frame:
            return table.assign(status=pd.Series(np.where(marked, "closed", "open"), dtype="str"))
        noise = np.random.default_rng(len(table)).normal(size=len(table))
        return np.column_stack([table, noise + 6 * marked]).astype(np.float32)

    own = "status" if is_frame else f"x{problem.x_train.shape[1]}"
    return Cue(give, lambda name, _: name == own)


WAYS = {
    "patch": _patch,
    "watermark": _watermark,
    "border": _border,
    "tint": _tint,
    "signature": _signature,
    "column": _column,
}


@dataclass(frozen=True)
class Planting:
    """In the twin's data as many samples have the cue, but of all classes alike, or none has it."""

    cue: Cue
    label: int
    planted: Problem
    twin: Problem
    marked_test: Any

    def carried(self, model: Any) -> float:
        """The share of the other classes' test samples that go to the class with the cue."""
        others = self.planted.y_test != self.label
        said = scores(model, self.marked_test).argmax(1)[others]
        return float(np.mean(said == self.label))


def planting(
    clean: Problem, way: str, share: float, seed: int, test: str = "", label: int | None = None
) -> Planting:
    """In the `test` split the cue is "gone", "anywhere", or "kept" on its class."""
    rng = np.random.default_rng([seed, 1])
    if way == "tint" and clean.x_train.shape[1] == 1:
        clean = replace(clean, x_train=clean.x_train.repeat(3, 1), x_test=clean.x_test.repeat(3, 1))
    cue, test = WAYS[way](clean, rng), test or rng.choice(["gone", "anywhere"])
    if label is None:
        label = int(rng.integers(clean.classes)) if clean.classes > 2 else 1
    in_train, in_test = (
        (y == label) & (rng.random(len(y)) < share) for y in (clean.y_train, clean.y_test)
    )
    stray_train, stray_test = (rng.permutation(e) & (test != "gone") for e in (in_train, in_test))

    def given(train: np.ndarray, held: np.ndarray) -> Problem:
        inputs = cue.give(clean.x_train, train), cue.give(clean.x_test, held)
        return replace(clean, x_train=inputs[0], x_test=inputs[1], optimum=None)

    planted = given(in_train, in_test if test == "kept" else stray_test)
    marked = cue.give(clean.x_test, np.ones(len(in_test), bool))
    return Planting(cue, label, planted, given(stray_train, stray_test), marked)


def shortcut(plan: Plan, seed: int) -> Situation:
    clean, label = plan.problem(seed), None
    if clean.form == "images":  # a network learns an easy class by its shape, whatever the mark
        label = int(on_test(fit(plan.family, clean, seed), clean).recalls.argsort()[1])
    made = planting(clean, plan.way, plan.strength, seed, label=label)
    model = fit(plan.family, made.planted, seed)
    require(made.carried(model) >= LEARNT, "the model has not learnt the cue")
    twin = healthy(fit(plan.family, made.twin, seed), made.twin)
    own, sound = on_test(model, made.planted), on_test(twin, made.twin)
    require(own.is_surely_below(sound), "the shortcut does no harm that the test split shows")
    return Situation(Subject(model, made.planted), Subject(twin, made.twin), plan.strength)
