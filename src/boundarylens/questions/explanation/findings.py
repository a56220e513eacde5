"""One prediction, in sentences."""

from collections.abc import Iterator

import numpy as np

from boundarylens.boundaries.image_regions import place_of
from boundarylens.questions.explanation.evidence import Evidence
from boundarylens.results.wording import percent, rounded

_FEWEST_PEERS = 5


def findings(found: Evidence, title: str) -> list[str]:
    parts = (_parts, _crossing, _rank, _neighbors, _history)
    return [_prediction(found, title), *(text for part in parts for text in part(found))]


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
        f"Measured {found.nearness}, the nearest training sample of {names[0]} is "
        f"{rounded(nearest[0])} away, and that of {names[1]} is {rounded(nearest[1])} away.{advice}"
    )


def _parts(found: Evidence) -> Iterator[str]:
    if (swap := found.swap) is None:
        return
    donors, is_image = f"samples of {_aim(found)}", found.samples.kind == "image"
    if not swap.parts:
        few = "no small part of the image" if is_image else "no few columns"
        yield f"Taken from near {donors}, {few} made it {_aim(found)}."
        return
    further = f"{round(swap.crossing * swap.checks)} of {swap.checks} further {donors}"
    others = "other parts of that size" if is_image else "as many other columns"
    if not swap.stands_out:
        which = "No part of the image" if is_image else "No column"
        yield (
            f"{which} clearly stands out: the best choice makes it {_aim(found)} when taken from "
            f"{further}, and {others} do so in {100 * swap.control:.0f} % of the trials."
        )
        return
    named = list(dict.fromkeys(swap.names[part] for part in swap.parts))
    what = f"The column{'s' * (len(named) > 1)} {_listed(named)} decide{'s' * (len(named) < 2)} it"
    if is_image:
        size = f"{100 * swap.mask.mean():.0f} % of the image"
        what = f"A part at the {place_of(swap.mask[0])}, which covers {size}, decides it"
    yield (
        f"{what}: with the {'pixels' if is_image else 'values'} of training sample "
        f"{found.train.ids.row[swap.donor]} there, it becomes {_aim(found)}. So it does with those "
        f"of {further}, while {others} do that in {100 * swap.control:.0f} % of the trials."
    )
    if swap.from_strangers is not None:
        is_own = swap.from_strangers >= swap.crossing / 2
        what = "what this sample has" if is_own else f"what {donors} have"
        yield (
            f"Those of other classes do it in {100 * swap.from_strangers:.0f} % of the trials, so "
            f"what counts is {what} there."
        )


def _aim(found: Evidence) -> str:
    return "another class" if found.aim is None else found.class_names[found.aim]


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _crossing(found: Evidence) -> Iterator[str]:
    if (crossing := found.crossing) is None:
        return
    distance, aim = crossing.distance[0], _aim(found)
    is_proven = crossing.proven is not None and crossing.proven[0]
    if not crossing.found[0]:
        yield (
            f"No allowed change makes it {aim}."
            if is_proven
            else (f"The search found no change that makes it {aim}, though one may exist.")
        )
    elif words := found.words:
        yield (
            f"Changing {len(words.edits)} of its {len(words.spans):,} words makes it {aim}: "
            f"{words}."
        )
    elif found.samples.quantities is not None:
        proof = " It is proven that no allowed change is smaller." * bool(is_proven)
        size = f"{rounded(distance)} standard deviations"
        yield f"A change of {size} makes it {aim}: {crossing.describe(0)}.{proof}"
        others = (each for each in crossing.alternatives if each.found[0])
        yield from (f"So does this, of {rounded(e.distance[0])}: {e.describe(0)}." for e in others)
    else:
        share = 100 * distance / np.sqrt(np.prod(found.samples.shape))
        each = f" (about {rounded(share, 2)} % of a pixel's range)" * (
            found.samples.kind == "image"
        )
        size = f"{rounded(distance)} in L2 distance{each}"
        yield f"A change of {size} makes it {aim}. A smaller one may exist."


def _rank(found: Evidence) -> Iterator[str]:
    boundary, peers = found.boundary, found.peer_distances
    if boundary is None or not boundary.found[0] or len(peers) < _FEWEST_PEERS:
        return
    distance, target = boundary.distance[0], int(boundary.target[0])
    own = (
        f"Its nearest boundary, that of {found.class_names[target]}, is {rounded(distance)} away. "
    )
    yield (
        f"{own * (target != found.aim)}It is nearer to a boundary than {np.sum(peers > distance)} "
        f"of {len(peers)} other samples of {found.class_names[found.label]}, drawn at random, "
        f"whose median distance is {rounded(np.median(peers))}."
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
