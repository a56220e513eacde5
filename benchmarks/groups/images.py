"""Some of CIFAR-10's test images are spoilt, and a published ResNet-20 is asked about all."""

from functools import cache
from typing import Any

import numpy as np

import boundarylens as bl
from benchmarks.causes.group_faults import SHARES
from benchmarks.corruptions import corrupted
from benchmarks.groups.planted import Planted
from benchmarks.timing import cifar10, reference

WAYS = ("noise", "blur", "jpeg", "darkness", "contrast", "colour", "rotation")
_ROWS = {"tuning": np.arange(5000), "reporting": np.arange(5000, 10_000)}


@cache
def clean(half: str) -> tuple[Any, np.ndarray, bl.Embedding]:
    model, test = reference("resnet20"), cifar10().test
    images = np.asarray(test.inputs[_ROWS[half]])
    return model, images, bl.embed(model, bl.Samples(images, test.labels[_ROWS[half]]))


def plant(half: str, way: str, classes: int, rng: np.random.Generator) -> Planted:
    """The group's images are drawn from so many classes."""
    model, images, sound = clean(half)
    pool = np.flatnonzero(np.isin(sound.labels, rng.permutation(10)[:classes]))
    rows = rng.choice(pool, round(rng.uniform(*SHARES) * len(images)), replace=False)
    images, features, logits = images.copy(), sound.features.copy(), sound.logits.copy()
    images[rows] = corrupted(images[rows], way, 1, int(rng.integers(2**31)))
    spoilt = bl.embed(model, bl.Samples(images[rows], sound.labels[rows]))
    features[rows], logits[rows] = spoilt.features, spoilt.logits
    answers = bl.Embedding(features, logits, sound.labels)
    wrong = (each.predictions != sound.labels for each in (sound, answers))
    members = np.isin(np.arange(len(images)), rows)
    return Planted(answers, bl.Samples(images, sound.labels), members, *wrong, way)
