"""Runs that end worse than they were: while the training accuracy rises, or while it falls too."""

from dataclasses import replace

import numpy as np

from benchmarks.causes.model_faults import lopsided
from benchmarks.causes.networks import Run, epochs, snapshot, steps, trained, untrained
from benchmarks.causes.situation import Plan, Situation, Subject
from benchmarks.causes.truth import LEAST_LEAD, Unsuitable, healthy, on_test, on_train, require


def overfits(plan: Plan, seed: int) -> Situation:
    """A network, as wide as the way says, trains too long. Its twin stops at the best epoch."""
    problem = plan.problem(seed)
    rates = np.minimum(2e-4 * 1.15 ** np.arange(150), 0.01)
    nets, accuracies = [], []
    for net in epochs(untrained(problem, seed, width=int(plan.way)), problem, rates):
        nets.append(net)
        accuracies.append(on_test(net, problem).accuracy)
        # Three epochs in a row, so that the fall is no single bad epoch.
        if max(accuracies) - max(accuracies[-3:]) >= plan.strength:
            break
    else:
        raise Unsuitable("the test accuracy does not fall that far")
    peak = int(np.argmax(accuracies))
    best, last = nets[peak], nets[-1]
    require(peak >= 3, "the twin is too short to be a run")
    require(on_test(last, problem).is_surely_below(on_test(best, problem)), "the fall may be luck")
    rise = on_train(last, problem).accuracy - on_train(best, problem).accuracy
    require(rise >= 0.05, "the training accuracy does not rise")
    twin = healthy(Run(nets[: peak + 1]), problem)
    fall = accuracies[peak] - accuracies[-1]
    return Situation(Subject(Run(nets, peak + 1), problem), Subject(twin, problem), fall)


def degrades(plan: Plan, seed: int) -> Situation:
    """After a healthy run, the learning rate rises without end, or a loader mixes up the labels."""
    problem = plan.problem(seed)
    twin = healthy(trained(problem, seed), problem)
    net, later = snapshot(twin.epochs[-1]), []
    before = on_test(twin, problem).accuracy
    if plan.way == "schedule":
        training = steps(net, problem, np.geomspace(0.005, 20, 300))
    else:
        mixed_up = np.random.default_rng([seed, 1]).permutation(problem.y_train)
        training = steps(net, replace(problem, y_train=mixed_up), np.full(300, 0.003))
    for _ in training:
        fall = before - on_test(net, problem).accuracy
        if fall >= plan.strength * (len(later) + 1) / 2:
            later.append(snapshot(net))
        if len(later) == 2:
            break
    require(len(later) == 2 and fall <= 1.3 * plan.strength, "the fall is not the wanted one")
    answers = on_test(net, problem)
    require(answers.lead >= LEAST_LEAD, "the run ends too near to guessing")
    fall_in_training = on_train(twin, problem).accuracy - on_train(net, problem).accuracy
    require(fall_in_training >= fall / 2, "the training accuracy does not fall too")
    planted = Subject(Run([*twin.epochs, *later]), problem)
    return Situation(planted, Subject(twin, problem), fall, lopsided(answers))
