"""What a report says of the differences between its splits."""

from collections.abc import Iterator

from boundarylens.questions.drift import sentences as say
from boundarylens.questions.drift.splits import SplitDrift, Splits
from boundarylens.report.finding import Finding
from boundarylens.results.wording import percent

_LINK = {"at": "drift"}
_SYMPTOMS = ("chance", "overfits", "underfits", "threshold", "weak_group", "wrong_labels")


def findings(found: Splits) -> Iterator[Finding]:
    for number, each in enumerate(found.models):
        if each and each.moves:
            yield _alarm(each, number) if each.is_fault else _note(each, number)


def _tried(found: SplitDrift) -> str:
    if found.undoing and found.undoing.helps:
        return f"With that undone, it gains {-100 * found.undoing.loss:.1f} points on them."
    return say.replayed(found.replay, "training") if found.replay else ""


def _alarm(found: SplitDrift, number: int) -> Finding:
    train, test = map(percent, found.accuracies)
    evidence = (
        f"{say.named(found.own)}. {found.name} is right on {train} of the training samples and "
        f"{test} of the test samples. {_tried(found) or 'Overfitting may be part of that gap.'}"
    )
    step = (
        "Check that both splits are prepared alike. If the test samples are what the model will "
        "meet, train on samples like them."
    )
    claim = "The test samples have drifted from the training ones"
    stake = max(found.gap, found.replay.crossing if found.replay else 0)
    said = "drift", number, claim, evidence, step, _LINK
    return Finding(*said, "act", stake, fault="drift", explains=_SYMPTOMS)


def _note(found: SplitDrift, number: int) -> Finding:
    classes = [each for each in found.moves if each.kind == "class"]
    step = "No action is needed, unless the splits were meant to be drawn at random."
    if found.own:
        claim = "The test inputs differ from the training ones"
        cost = "There was no time to find its cost" if found.is_pending else "No cost was found"
        evidence = f"{say.named(found.own)}. {cost}."
        detail = " ".join([_tried(found), *say.unread(found.moves)]).strip()
    elif classes:
        claim = "The classes have other shares in the test split"
        evidence = f"{say.named(classes)}. Within each class the inputs are alike."
        step = "Judge the model by each class's recall, which the shares do not change."
        detail = " ".join(say.unread(found.moves))
    else:
        claim = "The splits differ, but in nothing that the model reads"
        evidence = " ".join(say.unread(found.moves)) or "the classes' shares explain it."
        evidence, detail = evidence[0].lower() + evidence[1:], ""
    opens = None if found.own or classes else False
    return Finding("drift", number, claim, evidence, step, _LINK, detail=detail, opens=opens)
