"""Suspect labels against single statistics and against cleanlab, on synthetic label noise.

Times are process CPU time, so run it on one thread. With BOUNDARYLENS_BENCH_CACHE set to a
folder, the trained runs and their times are kept there, and the benchmark resumes.
"""

import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from cleanlab.count import num_label_issues
from cleanlab.rank import get_label_quality_scores
from scipy.special import softmax

import boundarylens as bl
from benchmarks.timing import cifar10
from boundarylens.recording.tracing import is_spaced
from boundarylens.runs.traces import traces_of
from boundarylens.training.batches import channel_statistics
from boundarylens.training.learner import Learner

RECIPES = {
    "memorising": bl.Recipe(epochs=40, device="cpu"),
    "memorising-fc": bl.Recipe(
        model="fc", width=512, epochs=40, optimizer="adam", schedule="constant", device="cpu"
    ),
    "underfitting": bl.Recipe(epochs=12, crop=4, flip=True, device="cpu"),
}
KINDS = ("memorising", "underfitting")
NOISES = ("uniform", "confusable", "ambiguous")
SEEDS = (10, 11, 12)  # the constants of the ranking were chosen on seeds 0 to 5
RATE, FOLDS = 0.1, 5


@cache
def splits(kind: str) -> tuple[bl.Samples, bl.Samples, bl.Samples]:
    """The training samples, as many others for the model that shapes the noise, and a test set."""
    whole = cifar10() if kind == "underfitting" else bl.load_data("fashion-mnist-sample")
    count = 10_000 if kind == "underfitting" else 2000
    parts = whole.train.subset(slice(count)), whole.train.subset(slice(count, 2 * count))
    return *parts, whole.test.subset(slice(2000))


def cached(file: Path, work: Callable[[], dict[str, Any]]) -> Any:
    if not file.exists():
        np.savez(file, **work())
    return np.load(file)


def learner(recipe: bl.Recipe, samples: bl.Samples) -> Learner:
    mean, std = channel_statistics(samples)
    return Learner(recipe.replace(mean=mean, std=std), samples)


def held_out(recipe: bl.Recipe, fitted: bl.Samples, asked: bl.Samples) -> dict[str, Any]:
    start, student = time.process_time(), learner(recipe, fitted)
    for _ in range(recipe.epochs):
        student.train_epoch(lambda: None)
    chances = softmax(bl.embed(student.classifier(), asked).logits.astype(float), axis=1)
    return {"chances": chances, "seconds": time.process_time() - start}


def flipped(labels: Any, chances: Any, noise: str, seed: int) -> Any:
    """To any class; to the class most confused with its own; or as a second model would err."""
    rng, count, classes = np.random.default_rng(seed), round(RATE * len(labels)), chances.shape[1]
    wrong, noisy = chances * (1 - np.eye(classes)[labels]), labels.copy()
    doubt = wrong.sum(axis=1)
    odds = doubt / doubt.sum() if noise == "ambiguous" else None
    rows = rng.choice(len(labels), count, replace=False, p=odds)
    if noise == "uniform":
        noisy[rows] = (labels[rows] + rng.integers(1, classes, count)) % classes
    elif noise == "confusable":
        nearest = np.array([wrong[labels == c].mean(axis=0).argmax() for c in range(classes)])
        noisy[rows] = nearest[labels[rows]]
    elif noise == "ambiguous":
        noisy[rows] = [rng.choice(classes, p=wrong[row] / doubt[row]) for row in rows]
    return noisy


@dataclass(frozen=True)
class Case:
    folder: Path
    kind: str
    noise: str
    seed: int

    @property
    def samples(self) -> bl.Samples:
        train, others, _ = splits(self.kind)
        recipe = bl.Recipe(epochs=12, crop=2, flip=True, seed=99, device="cpu")
        second = cached(self.folder / f"{self.kind}.npz", lambda: held_out(recipe, others, train))
        labels = flipped(train.labels, second["chances"], self.noise, self.seed)
        return bl.Samples(train.inputs, labels, train.class_names, clean_labels=train.labels)

    @property
    def data(self) -> bl.Dataset:
        return bl.Dataset(self.samples, splits(self.kind)[2])

    def path(self, ending: str) -> Path:
        return self.folder / f"{self.kind}-{self.noise}-{self.seed}-{ending}"

    def run(self, repeat: int = 0) -> tuple[bl.Run, Any]:
        """A recorded run, and the seconds that it spent on training and on recording."""
        samples, recipe = self.samples, RECIPES[self.kind].replace(seed=self.seed + 100 * repeat)

        def work() -> dict[str, Any]:
            start, student, recording = time.process_time(), learner(recipe, samples), 0.0
            data = self.data
            scaling = {"mean": student.recipe.mean, "std": student.recipe.std}
            with bl.Recorder(self.path(f"run{repeat}"), data, resume=True, **scaling) as recorder:
                for epoch in range(1, recipe.epochs + 1):
                    student.train_epoch(lambda: None)
                    recording -= time.process_time()
                    recorder.record(student.network, epoch)
                    recording += time.process_time()
            return {"training": time.process_time() - start - recording, "recording": recording}

        seconds = cached(self.path(f"run{repeat}.npz"), work)
        return bl.Run(self.path(f"run{repeat}")), seconds

    def cross_validated(self) -> tuple[Any, float]:
        samples, recipe = self.samples, RECIPES[self.kind].replace(seed=self.seed)
        folds = np.random.default_rng(0).permutation(len(samples)) % FOLDS
        chances, seconds = np.zeros((len(samples), len(samples.class_names))), 0.0
        for fold in range(FOLDS):
            parts = samples.subset(folds != fold), samples.subset(folds == fold)
            found = cached(self.path(f"fold{fold}.npz"), partial(held_out, recipe, *parts))
            chances[folds == fold], seconds = found["chances"], seconds + found["seconds"]
        return chances, seconds

    def precision(self, order: Any) -> float:
        wrong = self.samples.mislabeled
        return float(wrong[order[: wrong.sum()]].mean())


def single_statistics(case: Case, run: bl.Run) -> dict[str, float]:
    history = [trace.evidence(run.path, "train") for trace in traces_of(run.path)]
    margins = np.array([each.margins for each in history])
    own = np.array([each.model[:, 0] for each in history], float)
    found = {"final margin": margins[-1], "final confidence": own[-1]}
    found |= {"area under the margin": margins.mean(axis=0), "mean loss": own.mean(axis=0)}
    precisions = {name: case.precision(np.argsort(values)) for name, values in found.items()}
    last = bl.load_model(run).with_weights(run.weights_file())  # without its history
    return precisions | {
        "without shifts": case.precision(bl.suspect_labels(run, shifts=False).indices),
        "last model alone": case.precision(bl.suspect_labels(last, case.data).indices),
    }


def against_statistics(cases: list[Case]) -> None:
    runs = [case.run()[0] for case in cases]
    found = [bl.suspect_labels(run, case.data) for case, run in zip(cases, runs)]
    ours = [case.precision(each.indices) for case, each in zip(cases, found)]
    singles = [single_statistics(case, run) for case, run in zip(cases, runs)]
    others = ", ".join(f"{name} {np.mean([s[name] for s in singles]):.3f}" for name in singles[0])
    shares = [f"{each.estimated_count / len(each):.1%}" for each in found]
    verdicts = [bl.analyze(run, effort="quick").to_dict()["runs"][0]["verdict"] for run in runs]
    print(
        f"{cases[0].kind}, {cases[0].noise}: precision {np.mean(ours):.3f} {np.round(ours, 3)}; "
        f"{others}; estimated {', '.join(shares)}; {', '.join(verdicts)}",
        flush=True,
    )


def against_cleanlab(case: Case) -> None:
    (run, spent), (chances, theirs), labels = (
        case.run(),
        case.cross_validated(),
        case.samples.labels,
    )
    start = time.process_time()
    found = bl.suspect_labels(run, case.data)
    added = spent["recording"] + time.process_time() - start
    precisions = {
        method: case.precision(np.argsort(get_label_quality_scores(labels, chances, method=method)))
        for method in ("self_confidence", "normalized_margin")
    }
    total = added + spent["training"]
    print(
        f"{case.kind}, {case.noise}: ours {case.precision(found.indices):.3f}, cleanlab "
        f"{precisions}, which estimates {num_label_issues(labels, chances) / len(labels):.1%}; "
        f"cleanlab {theirs:.0f} s, ours {added:.1f} s ({added / theirs:.2f}) on top of training, "
        f"{total:.0f} s ({total / theirs:.2f}) with it",
        flush=True,
    )


def synthetic(folder: Path, classes: int, spread: float) -> str:
    """Gaussian classes in 20 dimensions, which overlap more with `spread`."""
    rng, labels = np.random.default_rng(SEEDS[0]), np.arange(3000) % classes
    inputs = rng.normal(size=(classes, 20))[labels] + spread * rng.normal(size=(3000, 20))
    whole = bl.Samples(inputs.astype(np.float32), labels)
    data = bl.Dataset(whole.subset(slice(2000)), whole.subset(slice(2000, None)))
    recipe = bl.Recipe(model="fc", width=256, epochs=15, optimizer="adam", device="cpu")
    runs = [bl.train(recipe.replace(label_noise=r), folder / str(r), data=data) for r in (0, RATE)]
    clean, noisy = (bl.suspect_labels(run).estimated_count / 2000 for run in runs)
    accuracy = runs[0].checkpoint().test_accuracy
    return f"{classes} synthetic classes, {accuracy:.0%} accuracy: {clean:.1%} clean, {noisy:.1%}"


def other_cases(folder: Path) -> None:
    for kind in KINDS:
        run = Case(folder, kind, "clean", SEEDS[0]).run()[0]
        verdict = bl.analyze(run, effort="quick").to_dict()["runs"][0]["verdict"]
        print(f"{kind}, clean: {bl.suspect_labels(run)!r} Verdict: {verdict}")
        print(f"  {bl.suspect_labels(run, split='test')!r}")
    for classes, spread in ((2, 1.0), (4, 2.0), (10, 1.0), (10, 2.0)):
        print(synthetic(folder / f"blobs-{classes}-{spread}", classes, spread))
    cases = [Case(folder, "memorising", "uniform", seed) for seed in SEEDS]
    pooled = [c.precision(bl.suspect_labels([c.run()[0], c.run(1)[0]]).indices) for c in cases]
    print(f"memorising, uniform, two runs pooled: {np.mean(pooled):.3f} {np.round(pooled, 3)}")
    for case in cases:
        run = case.run()[0]
        again = bl.embed(f"{run.path}@best", run.data.test).accuracy
        best = max(each.test_accuracy for each in run.checkpoints)
        print(f"@best, reloaded: {again:.1%}; the best recorded: {best:.1%}")


def recording_cost(folder: Path) -> None:
    """Of ResNet-20 on all of CIFAR-10, as shares of an epoch, which is timed on 20 steps."""
    data, steps = cifar10(), 20
    student = learner(
        bl.Recipe(model="resnet20", crop=4, flip=True, steps_per_epoch=steps), data.train
    )

    def seconds(work: Callable[..., Any], *arguments: Any) -> float:
        start = time.process_time()
        work(*arguments)
        return time.process_time() - start

    epoch = min(seconds(student.train_epoch, lambda: None) for _ in range(2))
    epoch *= len(data.train) / (128 * steps)
    plain, traced = (
        seconds(bl.Recorder(folder / mode, data, trace=mode).record, student.network, 1) / epoch
        for mode in ("off", "auto")
    )
    means = [
        plain + (traced - plain) * (sum(is_spaced(n, 60_000) for n in range(1, count)) + 1) / count
        for count in (30, 200)
    ]
    print(
        f"recording ResNet-20: {plain:.1%} of an epoch, {traced:.1%} with a trace; over 30 epochs "
        f"{means[0]:.1%}, over 200 {means[1]:.1%}"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(os.environ.get("BOUNDARYLENS_BENCH_CACHE", scratch))
        folder.mkdir(exist_ok=True)
        grid = [[Case(folder, k, n, seed) for seed in SEEDS] for k in KINDS for n in NOISES]
        for cases in [*grid, [Case(folder, "memorising-fc", "uniform", seed) for seed in SEEDS]]:
            against_statistics(cases)
        for cases in grid:
            against_cleanlab(cases[0])
        other_cases(folder)
        recording_cost(Path(scratch))
