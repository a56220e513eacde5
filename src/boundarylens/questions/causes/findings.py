"""Each cause in words, with the test that could have ruled it out."""

from collections.abc import Iterator, Sequence

from boundarylens.questions.causes.gain import Gain
from boundarylens.questions.causes.result import Causes
from boundarylens.questions.causes.second_model import Second
from boundarylens.questions.causes.threshold import Shift
from boundarylens.report.finding import Finding, Level
from boundarylens.results.wording import class_words, percent

Words = tuple[str, str, str]  # a claim, its evidence and the next step

_LEVELS: dict[str, Level] = {"chance": "stop", "underfits": "act", "threshold": "act"}


def findings(models: Sequence[Causes]) -> Iterator[Finding]:
    for number, found in enumerate(models):
        if words := _words(found):
            fault = found.fault or ""
            level, stake = _LEVELS.get(fault, "note"), 1 - found.guessing.accuracy
            if fault == "threshold" and found.has_threshold:  # someone chose it, perhaps for a cost
                level = "note"
            yield Finding("causes", number, *words, {"at": "causes"}, level, stake, fault=fault)


def _words(found: Causes) -> Words | None:
    second = found.second
    if found.fault == "chance":
        return _renumbered(found) if found.is_renumbered else _at_chance(found)
    if found.fault == "threshold" and found.shift:
        return _misplaced(found, found.shift)
    if "chance" not in found.tested and found.guessing.classes > 1:
        claim = f"The samples are too few to tell {found.name} from guessing"
        return claim, f"{found.guessing.fact('it')}.", "Pass more samples."
    if second and found.fault:
        return (_underfits if found.fault == "underfits" else _overlap)(found, second)
    if second and second.is_better and not (found.got_worse or found.takes_shortcut):
        return _beaten(found, second)
    return None


def rise(gain: Gain) -> str:
    """The balanced accuracy is named only where it says something else."""
    a, b = gain.plain, gain.balanced
    text = f"accuracy goes from {percent(a.before)} to {percent(a.after)}"
    if max(abs(a.before - b.before), abs(a.after - b.after)) < 0.02:
        return text
    return f"{text}, and the balanced accuracy from {percent(b.before)} to {percent(b.after)}"


def comparison(found: Causes, second: Second) -> str:
    after = " after its best shift" * bool(found.shift)
    return (
        f"with {second.learner}, fitted on {second.fitted:,} samples, in place of the "
        f"model{after}, {rise(second.gain)} on {second.tested:,} others"
    )


def _renumbered(found: Causes) -> Words:
    assert found.renumbering is not None
    names = class_words(found.class_names)
    moves = [f"{names[a]} as {names[b]}" for a, b in found.renumbering.moves.items()]
    more = f", and {len(moves) - 4} more" if len(moves) > 4 else ""
    return (
        f"The outputs of {found.name} fit the classes in another order",
        f"read {', '.join(moves[:4])}{more}, and {rise(found.renumbering.gain)}, on samples that "
        "did not choose that order.",
        "Check how the classes were numbered in training, and name the outputs in that order with "
        "load_model(class_names=...).",
    )


def _at_chance(found: Causes) -> Words:
    evidence, second = [f"{found.guessing.fact('it')}."], found.second
    causes = ["weights that are untrained or not loaded", "wrong preprocessing (mean, std, size)"]
    if found.constant is not None:
        evidence.append(f"It answers {class_words(found.class_names)[found.constant]} every time.")
    if found.renumbering and found.renumbering.gain.is_clear:
        evidence.append(f"With the best order of its outputs, {rise(found.renumbering.gain)}.")
        causes.append("the class order")
    else:
        evidence.append("No other order of its outputs mends that.")
    if second and second.gain.is_clear:
        evidence.append(f"The inputs do tell the classes apart: {comparison(found, second)}.")
    else:
        causes.append("labels that these inputs do not tell")
    verdict = "hardly better" if found.guessing.z > 2 else "no better"
    step = f"These causes remain open: {', '.join(causes[:-1])}, and {causes[-1]}."
    return f"{found.name} is {verdict} than chance", " ".join(evidence), step


def _misplaced(found: Causes, shift: Shift) -> Words:
    name, total = class_words(found.class_names)[shift.index], found.guessing.count
    if shift.is_rare:
        claim = f"{found.name} hardly ever predicts {name}, though it ranks that class well"
    else:
        often = "too seldom" if shift.logits > 0 else "too often, at the expense of the others"
        claim = f"{found.name} predicts {name} {often}"
    recalls = [percent(each / shift.count) for each in shift.found]
    wrongly = [said - right for said, right in zip(shift.said, shift.found)]
    evidence = (
        f"{name} has {percent(shift.count / total)} of the samples and gets "
        f"{percent(shift.said[0] / total)} of the answers. Its score has an area under the ROC "
        f"curve of {shift.auc:.2f}. With {shift.logits:+g} added to its logit, its recall goes "
        f"from {recalls[0]} to {recalls[1]}, and the samples wrongly put in it from {wrongly[0]:,} "
        f"to {wrongly[1]:,}. Overall, {rise(shift.gain)}."
    )
    step = f"Add {shift.logits:+g} to that logit"
    if found.setting:
        second = class_words(found.class_names)[1]
        step = f"To move the probability from which it predicts {second}, {found.setting}"
    step += ", if that is worth its cost." if shift.is_rare else "."
    if (trained := found.in_training) and not shift.is_rare and trained.size <= 0:
        evidence += f" On the training samples the shift does not help: there {rise(trained)}."
        step = f"Check first whether the test samples differ from the training ones. If not: {step}"
    return claim, evidence, f"{step} These samples chose the shift, so confirm it on others."


def _underfits(found: Causes, second: Second) -> Words:
    fit = (
        "Even on its own training samples it does worse than that"
        if found.has_training
        else "Its own probabilities do not expect more"
    )
    return (
        f"{found.name} underfits",
        f"{comparison(found, second)}. {fit}, which rules out overfitting.",
        "Give it more capacity, less regularisation or a longer training, and check that its "
        "inputs are prepared as they were in training.",
    )


def _beaten(found: Causes, second: Second) -> Words:
    why = (
        "It does better on its own training samples, so overfitting and test samples that differ "
        "from those both remain open."
        if found.has_training
        else "Pass both splits, to tell overfitting from underfitting."
    )
    if found.has_wrong_labels:
        why = "Training on wrong labels can cause that, so correct those first."
    return f"A quick second model beats {found.name}", f"{comparison(found, second)}.", why


def _overlap(found: Causes, second: Second) -> Words:
    return (
        f"The classes overlap where {found.name} errs, as far as quick models can tell",
        f"{comparison(found, second)}, and that model gets {percent(second.shared)} of the same "
        "samples wrong.",
        "Look for inputs that say more. A far stronger model could still do better.",
    )
