"""Each kind's false alarms, on many small healthy models of synthetic data."""

import itertools
import time
from collections import Counter

import numpy as np

from benchmarks.causes.catalogue import KINDS
from benchmarks.causes.halves import share
from benchmarks.causes.judging import ask
from benchmarks.causes.model_faults import retrained
from benchmarks.causes.models import fit
from benchmarks.causes.problems import SOURCES
from benchmarks.causes.situation import Subject
from benchmarks.causes.truth import Unsuitable, healthy, healthy_pair

FAMILIES = ("linear", "run", "weighted_linear", "pair", "boosted", "run", "pair", "forest")
# Only these can get such an alarm, so only they count towards its rate.
ONLY_FOR = {"overfits": "run", "degrades": "run", "regression": "pair"}


def _subject(family: str, seed: int) -> Subject:
    rng = np.random.default_rng([seed, 3])
    source = SOURCES[rng.choice(["two", "four", "uneven", "survey"])]
    problem = source(seed, error=rng.uniform(0.02, 0.3), train=600, test=400)
    if family == "pair":
        old, new = fit("linear", problem, seed), retrained("linear", problem, seed)
        return Subject(healthy_pair(old, new, problem), problem)
    return Subject(healthy(fit(family, problem, seed), problem), problem)


def measure_false_alarms(first_seed: int, count: int) -> None:
    start, families, alarms, alarmed = time.process_time(), Counter(), Counter(), 0
    seeds = itertools.count(first_seed)
    while families.total() < count:
        seed, family = next(seeds), FAMILIES[families.total() % len(FAMILIES)]
        try:
            subject = _subject(family, seed)
        except Unsuitable:
            continue
        families[family] += 1
        if found := sorted(set(ask(subject).alarms)):
            print(f"- {family}, seed {seed}: false alarm; found {', '.join(found)}", flush=True)
            alarms.update(found)
            alarmed += 1
    print("\n| Kind | False alarms |\n|---|---|")
    for kind in dict.fromkeys([*(each for each in KINDS if each != "overlap"), *alarms]):
        if total := families[ONLY_FOR[kind]] if kind in ONLY_FOR else count:
            print(f"| `{kind}` | {share(alarms[kind], total)} |")
    print(f"| Any | {share(alarmed, count)} |")
    print(f"\nThis took {time.process_time() - start:.0f} s of CPU time.")
