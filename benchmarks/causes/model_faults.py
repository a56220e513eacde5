"""Faults of a finished model: chance, underfitting, a threshold, and a regression."""

from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from benchmarks.causes.models import fit
from benchmarks.causes.networks import Run, epochs, untrained
from benchmarks.causes.problems import Problem
from benchmarks.causes.situation import Plan, Situation, Subject
from benchmarks.causes.truth import (
    LEAST_LEAD,
    Answers,
    healthy,
    healthy_pair,
    on_test,
    on_train,
    require,
)


def _nearest(models: Iterable[Any], loss: Callable[[Any], float], wanted: float) -> Any:
    """Of ever worse models, the one whose loss is nearest to the wanted one."""
    tried = []
    for model in models:
        tried.append((loss(model), model))
        if tried[-1][0] >= wanted:
            break
    found, model = min(tried, key=lambda each: abs(each[0] - wanted))
    require(abs(found - wanted) <= 0.3 * wanted, f"the loss is {found:.2f}, not {wanted:.2f}")
    return model


def lopsided(answers: Answers) -> frozenset[str]:
    return frozenset(["lopsided"] if answers.shift_gain >= 0.05 else [])


def _guessing(plan: Plan, problem: Problem, seed: int) -> Any:
    if plan.way == "untrained":
        return untrained(problem, seed).eval()
    inputs, labels = problem.x_train, problem.y_train
    changes = {
        "shuffled": lambda: {"y_train": np.random.default_rng([seed, 1]).permutation(labels)},
        "renumbered": lambda: {"y_train": (labels + 1) % problem.classes},
        "inverted": lambda: {"x_train": 255 - inputs},
        "reordered": lambda: {"x_train": np.roll(inputs, 3, axis=1)},
    }
    return fit(plan.family, replace(problem, **changes[plan.way]()), seed)


def chance(plan: Plan, seed: int) -> Situation:
    problem = plan.problem(seed)
    model = _guessing(plan, problem, seed)
    answers = on_test(model, problem)
    require(max(answers.lead, answers.shifted().lead) <= 0.02, "the model beats guessing")
    twin = healthy(fit(plan.family, problem, seed), problem)
    lost = on_test(twin, problem).balanced - answers.balanced
    facts = frozenset(["unlearnt"] if plan.way in ("untrained", "shuffled") else [])
    return Situation(Subject(model, problem), Subject(twin, problem), lost, facts)


def _weakened(plan: Plan, problem: Problem, seed: int) -> Iterator[Any]:
    if plan.way == "short":
        for rate in np.geomspace(2e-3, 2e-5, 16):
            yield Run(list(epochs(untrained(problem, seed), problem, np.full(5, rate))))
    elif plan.way == "straight":
        yield fit("linear", problem, seed)
    elif plan.way == "regularised":
        for inverse in np.geomspace(0.03, 1e-5, 16):
            yield fit(plan.family, problem, seed, C=inverse)
    elif plan.way == "shallow":
        for leaves in (24, 16, 12, 8, 6, 5, 4, 3, 2):
            yield fit(plan.family, problem, seed, max_leaf_nodes=leaves)
    elif plan.way == "stumps":
        for rounds in (30, 20, 12, 8, 5, 3, 2, 1):
            yield fit(plan.family, problem, seed, max_depth=1, max_iter=rounds)
    else:  # "few_words"
        for words in (400, 200, 120, 80, 50, 35, 25, 18, 12, 8):
            model = fit(plan.family, problem, seed).set_params(tfidfvectorizer__max_features=words)
            yield model.fit(problem.x_train, problem.y_train)


def underfits(plan: Plan, seed: int) -> Situation:
    problem = plan.problem(seed)
    twin = fit(plan.family, problem, seed)
    possible = on_test(twin, problem)

    def loss(model: Any) -> float:
        return possible.accuracy - on_test(model, problem).accuracy

    model = _nearest(_weakened(plan, problem, seed), loss, plan.strength)
    answers = on_test(model, problem)
    require(answers.lead >= LEAST_LEAD, "the model is too near to guessing")
    require(answers.is_surely_below(possible), "the loss may be luck")
    require(on_train(model, problem).accuracy < possible.accuracy, "it fits its training samples")
    require(answers.shifted().accuracy - answers.accuracy < loss(model) / 2, "a shift mends it")
    subjects = Subject(model, problem), Subject(healthy(twin, problem), problem)
    return Situation(*subjects, loss(model), lopsided(answers))


def _biased(model: Any, label: int, shift: float) -> Any:
    model = deepcopy(model)
    if isinstance(model, torch.nn.Module):
        model[-1].bias.data[label] += shift
    elif len(model[-1].intercept_) == 1:
        model[-1].intercept_ += shift if label else -shift
    else:
        model[-1].intercept_[label] += shift
    return model


def threshold(plan: Plan, seed: int) -> Situation:
    problem = plan.problem(seed)
    twin = fit(plan.family, problem, seed)
    possible = on_test(twin, problem).balanced

    def loss(model: Any) -> float:
        return possible - on_test(model, problem).balanced

    if plan.way == "unweighted":
        model = fit(plan.family, problem, seed, class_weight=None)
        answers = on_test(model, problem)
        ranking = roc_auc_score(problem.y_test, answers.scores[:, 1])
        require(answers.recalls[1] <= 0.1, "the rare class is found")
        require(ranking >= 0.72, "the rare class is not ranked well")
    else:
        shifts = np.geomspace(0.5, 40, 40)
        models = (_biased(twin, seed % problem.classes, shift) for shift in shifts)
        model = _nearest(models, loss, plan.strength)
    return Situation(Subject(model, problem), Subject(healthy(twin, problem), problem), loss(model))


def retrained(family: str, problem: Problem, seed: int) -> Any:
    """With another seed, and without a fiftieth of the samples, so that any family changes."""
    rows = np.random.default_rng([seed, 2]).permutation(len(problem.y_train))
    return fit(family, problem.training_on(rows[len(rows) // 50 :]), seed + 1)


def _pruned(net: torch.nn.Module, share: float) -> torch.nn.Module:
    net = deepcopy(net)
    for weights in net.parameters():
        if weights.ndim > 1:
            weights.data[weights.abs() < weights.abs().quantile(share)] = 0
    return net


def _successors(plan: Plan, old: Any, problem: Problem, seed: int) -> Iterator[Any]:
    if plan.way == "pruned":
        yield from (_pruned(old, share) for share in np.linspace(0.2, 0.98, 40).tolist())
        return
    each_class = [np.flatnonzero(problem.y_train == label) for label in range(problem.classes)]
    for share in np.geomspace(0.6, 0.02, 14):
        rows = np.concatenate([rows[: max(2, round(share * len(rows)))] for rows in each_class])
        yield fit(plan.family, problem.training_on(rows), seed + 1)


def regression(plan: Plan, seed: int) -> Situation:
    problem = plan.problem(seed)
    old = fit(plan.family, problem, seed)
    twin = healthy_pair(old, retrained(plan.family, problem, seed), problem)
    before = on_test(old, problem)

    def loss(model: Any) -> float:
        return before.accuracy - on_test(model, problem).accuracy

    new = _nearest(_successors(plan, old, problem, seed), loss, plan.strength)
    after = on_test(new, problem)
    require(after.is_surely_below(before), "the loss may be luck")
    planted = Subject({"old": old, "new": new}, problem)
    return Situation(planted, Subject(twin, problem), loss(new), lopsided(after))
