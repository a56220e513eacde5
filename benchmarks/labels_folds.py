"""Estimators judged out of fold: precision beside cleanlab's, the range, and false alarms.

The constants were chosen on seeds under 1000, and on other real tables than these. Of the texts,
the reviews are new, and the intents are other draws from the same collection.
"""

import itertools
import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import boundarylens as bl
from benchmarks.causes.models import fit
from benchmarks.causes.problems import SOURCES, Problem
from boundarylens.models.refitting import folds_of

FIRST_SEED, CLEAN_SEEDS = 1000, 240
TABLES, TEXTS = ("two", "four", "uneven", "curved", "digits", "churn"), ("intents", "reviews")
OUTCOMES = ("lending", "churn", "attrition")
TABLE_FAMILIES, TEXT_FAMILIES = ("linear", "boosted", "forest"), ("linear", "bayes")
RATES = (0.05, 0.1, 0.15, 0.2)
METHODS = ("self_confidence", "normalized_margin")
PRONE_TO_ALARM = (
    LogisticRegression(class_weight="balanced"),
    DecisionTreeClassifier(random_state=0),
    RandomForestClassifier(10, random_state=0),
    KNeighborsClassifier(),
)


def planted(source: str, family: str, rate: float, seed: int) -> dict[str, Any]:
    """Every third case flips to the next class, and the others to any."""
    clean, rng = SOURCES[source](seed), np.random.default_rng(seed)
    inputs, labels = clean.x_train, clean.y_train.copy()
    rows = rng.permutation(len(labels))[: round(rate * len(labels))]
    offsets = rng.integers(1, clean.classes, len(rows)) if seed % 3 else 1
    labels[rows] = (labels[rows] + offsets) % clean.classes
    model = fit(family, Problem(clean.form, inputs, clean.x_test, labels, clean.y_test), seed)
    found = bl.suspect_labels(model, (inputs, labels), refit=True)
    folds = PredefinedSplit(folds_of(labels, found.folds, 0))
    chances = cross_val_predict(model, inputs, labels, cv=folds, method="predict_proba")
    orders = {m: np.argsort(get_label_quality_scores(labels, chances, method=m)) for m in METHODS}
    low, high = found.count_range
    return {
        "form": "texts" if source in TEXTS else "tables",
        "source": source,
        **{
            name: np.isin(order[: len(rows)], rows).mean()
            for name, order in {"ours": found.indices, **orders}.items()
        },
        "holds": low <= len(rows) <= high,
        "ratio": high / low if low else np.inf,
        "alarm": found.count.outcome == "found",
    }


def planted_cases() -> Iterator[tuple[str, str, float]]:
    """Each source meets each rate twice or more, under its families in turn."""
    for source in TABLES + TEXTS:
        families = itertools.cycle(TEXT_FAMILIES[::-1] if source in TEXTS else TABLE_FAMILIES)
        for rate in RATES + RATES[::-1]:
            yield source, next(families), rate


def summary(name: str, cases: pd.DataFrame) -> str:
    theirs = cases[max(METHODS, key=lambda method: cases[method].mean())]
    cells = (
        name,
        len(cases),
        f"{cases.ours.mean():.3f}",
        f"{theirs.mean():.3f}",
        (cases.ours < theirs).sum(),
        cases.holds.sum(),
        f"{cases.ratio.median():.2f}",
        cases.alarm.sum(),
    )
    return f"| {' | '.join(map(str, cells))} |"


def overlapping(seed: int) -> str:
    """Clean labels of two to five classes, even or not, with normal or heavy tails."""
    rng = np.random.default_rng(seed)
    classes, count = rng.choice([2, 2, 3, 5]), rng.choice([400, 1000])
    shares = np.append(np.ones(classes - 1), rng.choice([1, 0.3, 0.1]))
    labels = rng.choice(classes, count, p=shares / shares.sum())
    noise = rng.standard_t(rng.choice([3, 100]), (count, 6))
    inputs = rng.uniform(0.8, 3.5) * np.eye(6)[labels] + noise
    model = clone(PRONE_TO_ALARM[seed % len(PRONE_TO_ALARM)]).fit(inputs, labels)
    return bl.suspect_labels(model, (inputs, labels), refit=True).count.outcome


def outcomes(source: str, family: str, seed: int) -> str:
    problem = SOURCES[source](seed)
    data = problem.x_train, problem.y_train
    return bl.suspect_labels(fit(family, problem, seed), data, refit=True).count.outcome


def main() -> None:
    warnings.simplefilter("ignore")
    start, seeds = time.process_time(), itertools.count(FIRST_SEED)
    cases = pd.DataFrame([planted(*case, next(seeds)) for case in planted_cases()])
    print("| Data | Cases | Ours | cleanlab | Behind it | In range | High / low | Alarm |")
    for name, group in [*cases.groupby("source", sort=False), *cases.groupby("form")]:
        print(summary(str(name), group))
    print(summary("All", cases), flush=True)
    for source in OUTCOMES:
        said = [
            outcomes(source, each, next(seeds)) for each in (*TABLE_FAMILIES, "weighted_linear")
        ]
        print(f"{source}, unchanged: {', '.join(said)}")
    said = pd.Series([overlapping(next(seeds)) for _ in range(CLEAN_SEEDS)])
    print(f"Clean labels of overlapping classes: {said.value_counts().to_dict()}")
    print(f"This took {time.process_time() - start:.0f} s of CPU time.")
