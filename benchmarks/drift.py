"""The accuracy that `drift` estimates, its false alarms and its novelty. See docs/drift.md.

python -m benchmarks drift runs the reporting half, and python -m benchmarks.drift tuning the other.
"""

import sys
import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score

import boundarylens as bl
from benchmarks import drift_cases as cases
from benchmarks import drift_shifts as shifts
from benchmarks.causes.problems import _texts, take
from benchmarks.drift_cases import Labelled, Setting, rows_of
from boundarylens.embedding.embedding import embed

SEEDS = 300


def logits_of(model: Any, inputs: Any) -> np.ndarray:
    if isinstance(model, bl.Classifier):
        return embed(model, bl.Samples(inputs, np.zeros(len(inputs), int)), labeled=False).logits
    return np.log(model.predict_proba(inputs) + 1e-12)


def atc(known: np.ndarray, labels: np.ndarray, new: np.ndarray) -> float:
    """Garg et al. (2022), on the entropy after temperature scaling."""

    def loss(temperature: float) -> float:
        return -special.log_softmax(known / temperature, 1)[np.arange(len(labels)), labels].mean()

    temperature = optimize.minimize_scalar(loss, bounds=(0.05, 50)).x
    before, after = (special.entr(special.softmax(e / temperature, 1)).sum(1) for e in (known, new))
    return float(np.mean(after <= np.quantile(before, np.mean(known.argmax(1) == labels))))


def estimates(half: str) -> pd.DataFrame:
    rows, known = [], {}
    for shift in cases.all_shifts(half):
        setting, (inputs, labels) = shift.setting, shift.new
        if setting.name not in known:
            known[setting.name] = logits_of(setting.model, setting.reference[0])
        found = bl.drift(setting.model, setting.reference, inputs)
        score, logits = found.accuracy, logits_of(setting.model, inputs)
        truth = float(np.mean(logits.argmax(1) == labels))
        rows.append(
            {"group": shift.group, "way": shift.way, "setting": setting.name, "truth": truth}
            | {"value": score.value, "low": score.low, "high": score.high, "cause": found.cause}
            | {"atc": atc(known[setting.name], setting.reference[1], logits)}
            | found.to_dict()["accounts"]
        )
    return pd.DataFrame(rows)


def report_estimates(table: pd.DataFrame) -> None:
    print("| Shifts | Count | Error | ATC's error | Interval holds | Its width | Cause named |")
    print("|---|---|---|---|---|---|---|")
    cause = np.where(table["group"] == "class shares", "shares", "inputs")
    table = table.assign(named=table["cause"] == cause)
    for name, rows in [*table.groupby("group", sort=False), ("all", table)]:
        own, rival = (100 * (rows[key] - rows["truth"]).abs().mean() for key in ("value", "atc"))
        holds = 100 * rows["truth"].between(rows["low"], rows["high"]).mean()
        width = 100 * (rows["high"] - rows["low"]).median()
        cells = f"{own:.1f} | {rival:.1f} | {holds:.0f} % | {width:.1f} | {rows['named'].sum()}"
        print(f"| {name} | {len(rows)} | {cells} |")
    print("Targets: an error under ATC's, at most 3 points on the images; 90 % hold.", flush=True)


def _joined(first: Labelled, second: Labelled) -> Labelled:
    join = pd.concat if isinstance(first[0], pd.DataFrame) else np.concatenate
    return join([first[0], second[0]]), np.r_[first[1], second[1]]


def report_halves(half: str) -> None:
    """Of every ten seeds one has images, three have texts and six have tables."""
    kinds = ["images", *["texts"] * 3, *["tables"] * 6]
    drifted = dict.fromkeys(kinds, 0)
    for number in range(SEEDS):
        rng = np.random.default_rng(cases.FIRST_SEEDS[half] + number)
        choices = cases.settings(half, kind := kinds[number % len(kinds)])
        setting = choices[rng.integers(len(choices))]
        whole = _joined(setting.reference, setting.other)
        rows = rng.permutation(len(whole[1]))[: rng.choice([400, 800, 2000])]
        first, second = (rows_of(whole, each) for each in np.array_split(rows, 2))
        drifted[kind] += bl.drift(setting.model, first, second[0], seed=number).drifted
    each = ", ".join(f"{count} with {kind}" for kind, count in drifted.items())
    total = sum(drifted.values())
    print(
        f"\nTwo halves drift in {total} of {SEEDS} seeds ({each}). Target: at most 6.", flush=True
    )


def _strangers(half: str) -> Iterator[tuple[str, str, Setting, Any]]:
    """The kind of data, what is novel, the setting, and the novel inputs."""
    seed, rng = cases.FIRST_SEEDS[half], np.random.default_rng(cases.FIRST_SEEDS[half])
    (cifar,), split = cases.settings(half, "images"), "train" if half == "tuning" else "test"
    clothes = getattr(bl.load_data("fashion-mnist-sample"), split).inputs[:500]
    padded = np.pad(clothes.repeat(3, axis=1), [(0, 0), (0, 0), (2, 2), (2, 2)])
    yield "images", "Fashion-MNIST", cifar, padded
    yield "images", "photographs' details", cifar, cases.details(rng)
    for family in ("linear", "boosted"):
        setting = cases.fitted("fashion" if half == "tuning" else "digits", family, seed, 7)
        inputs, labels = setting.other
        known = Setting(
            setting.name, setting.model, setting.reference, rows_of(setting.other, labels < 7)
        )
        yield "tables", "unseen classes", known, inputs[labels >= 7]
    for setting in cases.settings(half, "tables")[:4]:
        inputs = take(setting.other[0], np.arange(200))
        columns = shifts.leading_columns(setting.model, inputs, rng)[:3]
        yield "tables", "faulty rows", setting, shifts.faulty(inputs, columns, "noise", 1, rng)
    queries = [
        text for text, _ in _texts("clinc150")["oos_val" if half == "tuning" else "oos_test"]
    ]
    for setting in cases.settings(half, "texts")[:2]:
        yield "texts", "out-of-scope queries", setting, np.array(queries, dtype=object)


def report_novelty(half: str) -> None:
    print(
        "\n| Data | Novel samples | Model | AUROC | The top probability's |\n|---|---|---|---|---|"
    )
    gains: dict[str, list[float]] = {}
    for kind, what, setting, novel in _strangers(half):
        usual = setting.other[0]
        inputs, is_novel = _joined((usual, np.zeros(len(usual))), (novel, np.ones(len(novel))))
        own = roc_auc_score(is_novel, bl.drift(setting.model, setting.reference, inputs).novelty)
        top = special.log_softmax(logits_of(setting.model, inputs).astype(float), axis=1).max(
            axis=1
        )
        rival = roc_auc_score(is_novel, -top)
        gains.setdefault(kind, []).append(100 * (own - rival))
        print(f"| {kind} | {what} | {setting.name} | {100 * own:.1f} | {100 * rival:.1f} |")
    means = {kind: np.mean(each) for kind, each in gains.items()}
    each = ", ".join(f"{gain:+.1f} on {kind}" for kind, gain in means.items())
    print(f"The gain is {each}: {np.mean([*means.values()]):+.1f} on average.")
    print("Target: a gain on each kind of data, and of 2 points on average.")


def main(half: str = "reporting") -> None:
    start = time.process_time()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bl.BoundaryLensWarning)
        warnings.simplefilter("ignore", ConvergenceWarning)
        report_estimates(estimates(half))
        report_halves(half)
        report_novelty(half)
    print(f"\nThis took {time.process_time() - start:.0f} s of CPU time.")


if __name__ == "__main__":
    main(*sys.argv[1:])
