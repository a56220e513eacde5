"""What a comparison with new samples says, in words."""

from collections.abc import Sequence

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.errors import listing
from boundarylens.questions.drift.comparing import Comparison
from boundarylens.questions.drift.differences import Move
from boundarylens.questions.drift.replay import Replay
from boundarylens.results.wording import between, class_words, percent

_NAMED = 3
_FEW = 100
ARROW = "\N{RIGHTWARDS ARROW}"


def named(moves: Sequence[Move]) -> str:
    more = len(moves) - _NAMED
    first = f"{str(moves[0])[:-1]} of the samples)"
    return "; ".join([first, *map(str, moves[1:_NAMED])]) + f"; and {more:,} more" * (more > 0)


def replayed(replay: Replay, which: str) -> str:
    cost = f"costs {100 * replay.loss:.1f} points" if replay.loss > 0 else "costs no accuracy"
    return (
        f"The same change, made on the {which} samples, carries {percent(replay.crossing)} of "
        f"them across a boundary and {cost}."
    )


def winners(names: Sequence[str], before: Array, after: Array) -> str:
    """The class that gains most, and the one that loses most."""
    order = np.argsort(after - before)[[-1, 0]]
    return "; ".join(
        f"{word} ({percent(before[index])} {ARROW} {percent(after[index])})"
        for word, index in zip(class_words(names[index] for index in order), order)
    )


def unread(moves: Sequence[Move]) -> list[str]:
    names = [each.name for each in moves if not (each.is_read or each.follows_shares)]
    return [f"Columns that the model does not read have moved: {listing(names)}."] * bool(names)


def verdict(found: Comparison) -> str:
    samples = f"The {len(found.samples):,} new samples"
    if found.cause == "shares":
        return f"{samples} have drifted: the classes have other shares, but each looks as before."
    if found.cause:
        return f"{samples} have drifted: their inputs have changed in a way that matters."
    if min(len(found.samples), len(found.is_right)) < _FEW:
        count = min(len(found.samples), len(found.is_right))
        return f"No drift was found, but a set of {count} can show only a very large one."
    return f"{samples} have not drifted: they lie between the boundaries as the reference does."


def sentences(found: Comparison) -> list[str]:
    said, guess = [verdict(found)], found.estimate
    said.append(
        f"Expect an accuracy of {percent(guess.value)} ({between(*guess.interval)}), against "
        f"{percent(found.reference_accuracy)} on the {len(found.is_right):,} reference samples."
    )
    own = [each for each in found.moves if each.is_read and not each.follows_shares]
    if inputs := [each for each in own if each.kind not in ("class", "margin")]:
        lead = "What moved" if found.cause else "What moved, without a measurable effect"
        said.append(f"{lead}: {named(inputs)}.")
        said += [replayed(found.replay, "reference")] if found.replay else []
    elif found.cause == "inputs" and (margins := [e for e in own if e.kind == "margin"]):
        said.append(
            f"No single part of the inputs stands out, but the answers do: {named(margins[:1])}."
        )
    said += unread(found.moves)
    if found.cause == "shares":
        said.append(f"The estimated shares: {winners(found.class_names, *found.shares[::3])}.")
    elif any(each.kind == "class" for each in found.moves):
        said.append(f"The predictions: {winners(found.class_names, *found.shares[1:3])}.")
    if found.unfamiliar > 0.03 * len(found.samples) + 2:
        share = percent(found.unfamiliar / len(found.samples))
        said.append(
            f"{found.unfamiliar:,} samples ({share}) are less familiar than 99 % of the reference."
        )
    return said
