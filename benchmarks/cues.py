"""Whether `cues` lists a planted shortcut first, leaves healthy twins alone, and is quick.

`python -m benchmarks.cues tuning` uses other seeds and data, on which thresholds may be chosen.
"""

import sys
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

import boundarylens as bl
from benchmarks.causes.halves import share
from benchmarks.causes.models import fit
from benchmarks.causes.problems import SOURCES, Problem
from benchmarks.causes.shortcuts import LEARNT, planting
from benchmarks.timing import cifar10, reference
from boundarylens.questions.cues.evidence import Cue

# A way, its source in tuning and in reporting, and a model family.
ROWS = (
    "patch fashion_train/fashion_test network",
    "patch cifar network",
    "watermark fashion_train/fashion_test network",
    "watermark cifar network",
    "tint fashion_train/fashion_test network",
    "tint cifar network",
    "border cifar network",
    "signature two_intents/reviews linear",
    "signature intents/reviews bayes",
    "column credit/churn boosted",
    "column uneven forest",
    "column credit/attrition linear",
)
SHARES = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
TESTS = ("gone", "anywhere", "kept")
ATTEMPTS = 4
DECIDES = 0.9
_cifar10 = cache(cifar10)


def _cifar(seed: int) -> Problem:
    """Four of its classes, from the training images or, for reporting, the last test images."""
    samples, first = (_cifar10().train, 0) if seed < 1000 else (_cifar10().test, 5000)
    rng = np.random.default_rng(seed)
    rows = np.flatnonzero(np.isin(samples.labels, rng.permutation(10)[:4]))
    rows = rng.permutation(rows[rows >= first])[:1200]
    images, labels = samples.inputs[rows], np.unique(samples.labels[rows], return_inverse=True)[1]
    return Problem("images", images[:800], images[800:], labels[:800], labels[800:])


def _two_intents(seed: int) -> Problem:
    """Eight intents are so easy that a linear model needs no shortcut, so four make a class."""
    eight = SOURCES["intents"](seed)
    return replace(eight, y_train=eight.y_train % 2, y_test=eight.y_test % 2)


def _place(cue: Cue) -> np.ndarray | None:
    return None if cue.examples.masks is None else cue.examples.masks[0]


def outcomes(row: str, is_tuning: bool) -> Iterator[dict[str, bool]]:
    way, sources, family = row.split()
    source = (SOURCES | {"cifar": _cifar, "two_intents": _two_intents})[
        sources.split("/")[0 if is_tuning else -1]
    ]
    for number, strength in enumerate(SHARES):
        test = TESTS[(number + ROWS.index(row)) % len(TESTS)]
        first = (0 if is_tuning else 5000) + ATTEMPTS * (ROWS.index(row) * len(SHARES) + number)
        for seed in range(first, first + ATTEMPTS):
            made = planting(source(seed), way, strength, seed, test)
            if (carried := made.carried(model := fit(family, made.planted, seed))) >= LEARNT:
                break
        else:
            print(f"- {row}, {strength:.0%}: left out, since no model learnt the cue")
            continue
        own = [
            e for e in bl.cues(model, made.planted.dataset())._found.cues if e.label == made.label
        ]
        planted = [each for each in own if made.cue.is_it(each.name, _place(each))]
        twin = bl.cues(fit(family, made.twin, seed), made.twin.dataset()).to_frame()
        found = {"first": bool(planted) and planted[0] is own[0], "twin": twin["shortcut"].any()}
        if test != "kept":
            found["flagged"] = any(each.fails_in for each in planted)
        elif carried >= DECIDES:
            found["noted"] = any(each.decides for each in planted)
        if misses := [key for key, value in found.items() if value == (key == "twin")]:
            listed = ", ".join(f"{each.name} {each.effect.value:.0%}" for each in own[:3])
            print(f"- {row}, seed {seed}, {strength:.0%}, {test}: {misses}; {listed}", flush=True)
        yield found


def planted(is_tuning: bool, only: list[str]) -> None:
    start, hits, counts = time.process_time(), defaultdict(Counter), defaultdict(Counter)
    for row in (each for each in ROWS if set(only) <= set(each.split())):
        for found in outcomes(row, is_tuning):
            for way in (row.split()[0], "all"):
                hits[way].update(key for key, value in found.items() if value)
                counts[way].update(found.keys())
    print("\n| Planted | First cue | Flagged, if it fails | Noted, if it stays | Twins flagged |")
    print("|---|---|---|---|---|")
    for way in sorted(counts, key=lambda each: each == "all"):
        keys = ("first", "flagged", "noted", "twin")
        cells = (share(hits[way][k], counts[way][k]) if counts[way][k] else "" for k in keys)
        print(f"| {way} | {' | '.join(cells)} |")
    print("| target | at least 90 % | | | at most 5 % |")
    print(f"\nThis took {time.process_time() - start:.0f} s of CPU time.")


def speed() -> None:
    model, data = reference("resnet20"), _cifar10()
    start, used = time.perf_counter(), time.process_time()
    found = bl.cues(model, data)
    print(
        f"\nResNet-20 on CIFAR-10: {time.perf_counter() - start:.1f} s (target: under 15 s), "
        f"{time.process_time() - used:.1f} s of CPU time, {found.to_dict()['queries']:,} queries, "
        f"{found.to_frame()['shortcut'].sum()} shortcuts.\n{found}"
    )


def main(is_tuning: bool = False, *only: str) -> None:
    if not is_tuning:
        speed()
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore")
        planted(is_tuning, list(only))


if __name__ == "__main__":
    main(sys.argv[1:2] == ["tuning"], *sys.argv[2:])
