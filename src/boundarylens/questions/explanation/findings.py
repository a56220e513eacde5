"""One prediction, in sentences."""

from collections.abc import Iterator

import numpy as np

from boundarylens.questions.explanation.evidence import Evidence
from boundarylens.results.wording import percent

_FEWEST_PEERS = 5


def findings(found: Evidence, title: str) -> list[str]:
    return [_prediction(found, title), *_neighbors(found), *_boundary(found), *_history(found)]


def _prediction(found: Evidence, title: str) -> str:
    def named(index: int) -> str:
        sure = "" if found.probabilities is None else f" ({percent(found.probabilities[index])})"
        return f"{found.class_names[index]}{sure}"

    verdict = "rightly" if found.prediction == found.label else "wrongly"
    rest = "" if found.runner_up is None else f" The runner-up is {named(found.runner_up)}."
    if found.runner_up not in (None, found.label) and found.prediction != found.label:
        rest = f"{rest[:-1]}, and the label comes later: {named(found.label)}."
    return (
        f"{title} is labelled {found.class_names[found.label]}, and {found.model} {verdict} "
        f"predicts {named(found.prediction)}.{rest}"
    )


def _neighbors(found: Evidence) -> Iterator[str]:
    if len(found.neighbors) < 2:
        return
    own, other = found.neighbors
    names, nearest = (
        [found.class_names[each.class_index] for each in (own, other)],
        (own.distances[0], other.distances[0]),
    )
    advice = ""
    if found.prediction != found.label and other.distances[-1] < own.distances[0]:
        advice = f" Compare it with those of {names[1]} to see if the model or the label errs."
    yield (
        f"Measured {found.nearness}, the nearest training sample of {names[0]} is {nearest[0]:.3g} "
        f"away, and that of {names[1]} is {nearest[1]:.3g} away.{advice}"
    )


def _boundary(found: Evidence) -> Iterator[str]:
    boundary = found.boundary
    if boundary is None or not boundary.found[0]:
        return
    distance, target = boundary.distance[0], found.class_names[boundary.target[0]]
    size = (
        f"{distance:.3g} {'standard deviations' if boundary.units == 'std' else 'in L2 distance'}"
    )
    if found.samples.quantities is not None:
        yield f"A change of {size} makes it {target}: {boundary.describe(0)}."
    else:
        values = np.sqrt(np.prod(found.samples.shape))
        each = f" (about {100 * distance / values:.2g} % of a pixel's range)" * (
            found.samples.kind == "image"
        )
        yield f"A change of {size}{each} makes it {target}. A smaller one may exist."
    if len(peers := found.peer_distances) >= _FEWEST_PEERS:
        yield (
            f"That is nearer to a boundary than {np.sum(peers > distance)} of {len(peers)} other "
            f"samples of {found.class_names[found.label]}, drawn at random, whose median distance "
            f"is {np.median(peers):.3g}."
        )


def _history(found: Evidence) -> Iterator[str]:
    if found.history is None:
        return
    trained = found.history.epochs > 0  # an untrained network is right only by luck
    epochs, right = (
        found.history.epochs[trained],
        (found.history.predictions == found.label)[trained],
    )
    if not len(epochs):
        return
    if not right.any():
        yield f"The run never got it right at any of its {len(epochs)} checkpoints."
        return
    lapses = int(np.sum(right[:-1] & ~right[1:]))
    last_turn = epochs[np.flatnonzero(np.append(True, right[1:] != right[:-1]))[-1]]
    if not lapses:
        yield f"The run has had it right since epoch {last_turn:g}."
    else:
        ending = "has had it right again since" if right[-1] else "has had it wrong since"
        yield (
            f"The run first got it right at epoch {epochs[right][0]:g}, forgot it "
            f"{'once' if lapses == 1 else f'{lapses} times'}, and {ending} epoch {last_turn:g}."
        )
