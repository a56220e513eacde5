"""Each figure beside its target."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import pandas as pd

import boundarylens as bl
from benchmarks.groups import images, tables, texts
from benchmarks.groups.planted import Planted, first_suitable

FIRST_SEEDS = {"tuning": 0, "reporting": 1000}
_SLICELINE_BINS = 5
_RANDOM_SEEDS = 300

Plan = tuple[str, Callable[[np.random.Generator], Planted]]


def _found(half: str, plans: Iterable[Plan]) -> Iterator[tuple[Planted, dict[str, object]]]:
    for seed, (way, plant) in enumerate(plans, FIRST_SEEDS[half]):
        planted = first_suitable(plant, seed)
        groups = bl.weak_groups(planted.model, planted.samples)
        jaccard = planted.jaccard(groups[0].indices) if groups else 0.0
        yield (
            planted,
            {"way": way, "jaccard": jaccard, "failing": bool(groups and groups[0].failing)},
        )


def _print(kind: str, rows: list[dict[str, object]], target: float) -> None:
    table = pd.DataFrame(rows)
    ways = table.groupby("way", sort=False)["jaccard"].mean()
    print(
        f"{kind}: mean Jaccard index {table['jaccard'].mean():.2f} (target {target} or more) on "
        f"{len(table)} groups, {table['failing'].sum()} of them called failing; "
        + ", ".join(f"{way} {value:.2f}" for way, value in ways.items()),
        flush=True,
    )


def in_tables(half: str) -> None:
    chosen = itertools.product(tables.HALVES[half], tables.WAYS, (1, 2, 3))
    found = list(_found(half, ((each[1], partial(tables.plant, *each)) for each in chosen)))
    _print("Tables", [row for _, row in found], 0.8)
    theirs = np.mean([p.jaccard(tables.by_sliceline(p, _SLICELINE_BINS)) for p, _ in found])
    print(f"Sliceline's first slice on the same groups: {theirs:.2f} (target: lower)", flush=True)


def in_images(half: str) -> None:
    chosen = itertools.product(images.WAYS, (10, 10, 3))
    plans = ((each[0], partial(images.plant, half, *each)) for each in chosen)
    _print("Images", [row for _, row in _found(half, plans)], 0.6)


def in_texts(half: str) -> None:
    chosen = itertools.product(texts.HALVES[half], texts.WAYS, range(2))
    plans = ((way, partial(texts.plant, name, way)) for name, way, _ in chosen)
    _print("Texts", [row for _, row in _found(half, plans)], 0.6)


def _with_errors(
    wrong: np.ndarray, labels: np.ndarray, rng: np.random.Generator, features: object = None
) -> bl.Embedding:
    classes = labels.max() + 1
    said = (labels + wrong * rng.integers(1, classes, len(labels))) % classes
    return bl.Embedding(features, np.eye(classes)[said] * rng.uniform(1, 5, (len(said), 1)), labels)


def at_random(half: str) -> None:
    frame, outcomes = tables.table(tables.HALVES[half][0])
    _, pictures, seen = images.clean(half)
    (_, sentences), (_, meanings), model = texts.corpus(texts.HALVES[half][1])
    kinds = {
        "tables": (frame, outcomes, None),
        "images": (pictures, seen.labels, seen.features),
        "texts": (sentences, meanings, model[0].transform(sentences).astype(np.float32).toarray()),
    }
    for kind, (inputs, labels, features) in kinds.items():
        samples, found = bl.Samples(inputs, labels), 0
        for seed in range(FIRST_SEEDS[half], FIRST_SEEDS[half] + _RANDOM_SEEDS):
            rng = np.random.default_rng(seed)
            rows = rng.permutation(len(labels))[: rng.integers(200, 1500)]
            wrong = rng.random(len(rows)) < rng.uniform(0.02, 0.35)
            own = None if features is None else features[rows]
            answers = _with_errors(wrong, labels[rows], rng, own)
            found += bool(bl.weak_groups(answers, samples.subset(rows), seed=seed))
        print(
            f"Random errors in {kind}: a group in {found} of {_RANDOM_SEEDS} seeds "
            f"(target {_RANDOM_SEEDS // 50} or fewer)",
            flush=True,
        )


def _seconds(rows: int) -> float:
    """Twenty quantities and ten categories, with a failing group and hard ones to be found."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 20))).add_prefix("x")
    for number in range(10):
        frame[f"c{number}"] = pd.Categorical.from_codes(rng.integers(8, size=rows), [*"abcdefgh"])
    lead = (3 * frame["x0"] + frame["x1"] * frame["x2"]).to_numpy()
    labels = (lead + rng.logistic(size=rows) > 0).astype(int)
    members = frame.eval("c0 == 'a' and x5 > 0.5").to_numpy()
    answers = bl.Embedding(None, np.where(members, -lead, lead), labels)
    samples, start = bl.Samples(frame, labels), time.process_time()
    first = bl.weak_groups(answers, samples)[0]
    assert members[first.indices].mean() > 0.9, first
    return time.process_time() - start


def speed() -> None:
    small, large = _seconds(100_000), _seconds(1_000_000)
    print(f"100,000 rows of 30 columns: {small:.1f} s of CPU time (target under 10)")
    print(f"1,000,000 rows: {large:.1f} s, or {large / small:.1f} times that (target 12 or less)")
