"""What changed between two models, in sentences."""

from collections.abc import Iterator, Sequence

import numpy as np

from boundarylens.errors import listing
from boundarylens.questions.changes import group_findings
from boundarylens.questions.changes.changes import Changes
from boundarylens.questions.changes.compared import Compared
from boundarylens.questions.changes.gate import Check, Gate, doubts
from boundarylens.questions.changes.harm import moving_classes, only_answer
from boundarylens.questions.changes.replacing import answer
from boundarylens.questions.changes.retraining import Retraining
from boundarylens.questions.changes.shifts import Shift
from boundarylens.report.finding import Finding
from boundarylens.results.wording import class_words, percent, points, rounded

_NAMED = 3


def sentences(found: Compared, gate: Gate | None = None) -> list[str]:
    seeds = [against_retraining(found, found.baseline)] if found.baseline else []
    guesses = [d.text for d in doubts(found) if not d.lacks_samples] if found.has_labels else []
    return [
        str(answer(found, gate)),
        *_checkpoints(found),
        ": ".join(claim_and_evidence(found)),
        *guesses,
        *details(found),
        *seeds,
    ]


def _checkpoints(found: Compared) -> Iterator[str]:
    if any(found.moments):
        old, new = (
            f"{each.name} at {moment}" if moment else each.name
            for each, moment in zip((found.old, found.new), found.moments)
        )
        yield f"This compares {old} with {new}."


def claim_and_evidence(changes: Changes, samples: str = "samples") -> tuple[str, str]:
    old, new, count, changed = changes.old, changes.new, len(changes), len(changes.changed)
    if not changed:
        claim = f"{new.name} predicts the same class as {old.name} on all {count:,} {samples}"
        return claim, "nothing changed."
    if not changes.has_labels:
        claim = f"{new.name} predicts another class than {old.name} on {changed:,} of {count:,}"
        return f"{claim} {samples}", f"that is {percent(changed / count)}."
    low, high = map(float, changes.accuracy.interval)
    verdict = "less" if high < 0 else "more" if low > 0 else "not clearly more or less"
    before, after = (percent(np.mean(each.predictions == changes.labels)) for each in (old, new))
    return (
        f"{new.name} is {verdict} accurate than {old.name} on {count:,} {samples}",
        f"{after} against {before}, a change of "
        f"{points(float(changes.accuracy.change), low, high)}. It gets "
        f"{len(changes.regressed):,} wrong that were right, and fixes {len(changes.fixed):,}.",
    )


def _recalls(changes: Changes, classes: Sequence[int]) -> str:
    each = (
        f"{row['class']} from {percent(row['recall_old'])} to {percent(row['recall_new'])}, "
        f"or {points(row['recall_change'], row['recall_low'], row['recall_high'])}"
        for row in changes.class_table().iloc[list(classes[:_NAMED])].to_dict("records")
    )
    rest = len(classes) - _NAMED
    return "; for ".join(each) + f"; and for {rest} more class{'es' * (rest > 1)}" * (rest > 0)


def details(changes: Compared) -> Iterator[str]:
    shifts = changes.shifts
    if changes.looks_reordered():
        yield (
            f"Most changes would vanish if the classes of {changes.new.name} were renumbered, so "
            "its outputs are probably in another order; name them with load_model(class_names=...)."
        )
    if not changes.has_labels:
        if (only := only_answer(changes)) is not None:
            yield f"{changes.new.name} is dead: it answers {changes.class_names[only]} throughout."
        yield (
            "The samples have no labels, so accuracy, recall and which model is right cannot be "
            "judged. If a table has a label column, name it with --label."
        )
    elif len(changes.changed):
        yield from group_findings.worse(changes.groups)
        losing, gaining = moving_classes(changes)
        rises = f" It rises for {_recalls(changes, gaining)}." if gaining else ""
        yield (
            f"Recall, the share of a class that is found, falls for {_recalls(changes, losing)}."
            + rises
            if losing
            else "No class is missed more often than before, beyond what chance would explain."
        )
        yield from _ranking(changes)
    one_way = [shift for shift in shifts if shift.kind in ("shift", "lopsided")]
    yield from (reason(changes, shift) for shift in one_way[:2] or shifts[:1])
    yield from copies(changes)


def _ranking(changes: Compared) -> Iterator[str]:
    if (found := changes.ranking) is None:
        return
    old, new = changes.old.name, changes.new.name
    (positive,) = class_words([changes.class_names[found.positive]])
    claim = {
        "worse": f"{new} ranks the samples worse than {old}, which no threshold mends",
        "better": f"{new} ranks the samples better than {old}",
        "threshold": f"{new} ranks about as well as {old}, and only has another threshold",
        "same": f"{new} ranks about as well as {old}, at much the same threshold",
        "unclear": f"It is open whether {new} ranks the samples as well as {old}",
    }[found.kind]
    text = (
        f"{claim}: its AUC, the chance that a sample of {positive} scores above another, is "
        f"{found.new:.3f} against {found.old:.3f}, a change of {found.new - found.old:+z.3f} "
        f"({found.low:+z.3f} to {found.high:+z.3f})."
    )
    if found.matched_recall is not None:
        before = changes.class_table()["recall_old"][found.positive]
        at = "another threshold"
        if (value := found.matching_threshold) is not None:
            at = f"threshold={value:.{3 + int(-np.log10(max(1 - value, 1e-12)))}g}"
        text += (
            f" With {at} it would predict {positive} "
            f"about as often as {old}, and find {percent(found.matched_recall)} of it against "
            f"{percent(before)}."
        )
    yield text


def copies(changes: Changes) -> Iterator[str]:
    if changes.has_labels and (originals := changes.originals):
        yield (
            f"{len(changes) - len(originals):,} of the {len(changes):,} samples repeat others more "
            "often than their variety explains. Copies are no evidence, so the intervals are as "
            f"wide as for the other {len(originals):,}."
        )


def reason(changes: Changes, shift: Shift) -> str:
    a, b = (changes.class_names[index] for index in shift.classes)
    flow = f"{shift.crossed:,} went from {a} to {b}, and {shift.returned or 'none'} the other way"
    if shift.kind == "unclear":
        return f"Most samples moved between {a} and {b}, in a pattern that is not clear: {flow}."
    if shift.kind == "lopsided":
        return (
            f"The change between {a} and {b} is lopsided, though no shift of their whole boundary "
            f"is shown: {flow}."
        )
    if shift.kind == "scatter":
        return (
            f"Samples crossed between {a} and {b} both ways, but too many, or too harmfully, to "
            f"be mere noise: {flow}."
        )
    if shift.kind == "jitter":
        by = f" by about {rounded(shift.jitter, 2)} logits" if shift.jitter else ""
        return f"Samples near the {a} / {b} boundary jittered{by} in no clear direction: {flow}."
    by = ""
    if shift.interval:
        size, low, high = (rounded(each, 2) for each in (shift.size or 0, *shift.interval))
        by = f" by {size} logits ({low} to {high})"
    return f"The {a} / {b} boundary shifted one way, in favour of {b}{by}: {flow}."


def finding(diff: Compared, number: int, samples: str) -> Finding:
    if not diff.has_labels:
        step = "Label the samples on which they differ, to learn which model is right."
        return Finding(
            "changes", number, *claim_and_evidence(diff, samples), step, {"at": "changes"}
        )
    said, more = answer(diff), list(details(diff))
    measured = ": ".join(claim_and_evidence(diff, samples))
    step = "To decide by limits of your own, use boundarylens diff --max-drop and --max-class-drop."
    return Finding(
        "changes",
        number,
        said.claim,
        " ".join([f"{said.reason}.", *_checkpoints(diff), measured, *more[:1]]),
        "Look at the samples that it gets wrong now." if diff.harm else step,
        {"at": "changes"},
        "act" if diff.harm else "note",
        len(diff.regressed) / len(diff),
        detail=" ".join(more[1:]),
        fault="regression" if diff.harm else "",
    )


def against_retraining(changes: Changes, found: Retraining) -> str:
    usual = (
        f"{found.seeds} seeds of the old model differ on {percent(found.changed)} of the samples"
    )
    if found.accuracy is not None and found.recall is not None:
        usual += (
            f", by up to {100 * found.accuracy:.2f} points of accuracy, and by up to "
            f"{100 * found.recall:.1f} points of a class's recall"
        )
    if found.within:
        return f"The change is within what retraining alone does: {usual}."
    if not found.exceeded:
        return (
            f"It is open whether retraining alone would change as much: {usual}. The change is "
            "neither shown to be within that nor clearly past it; more seeds or samples would tell."
        )
    parts = ["the number of changed predictions"] * ("predictions" in found.exceeded)
    if "accuracy" in found.exceeded:
        parts.append(f"the {'gain' if changes.accuracy.change > 0 else 'fall'} in accuracy")
    for word, sign in (("fall", -1), ("gain", 1)):
        if own := [c for c in found.classes if sign * changes.recall.change[c] > 0]:
            parts.append(
                f"the {word} in the recall of {listing(changes.class_names[c] for c in own)}"
            )
    return f"The change exceeds what retraining alone does, in {' and in '.join(parts)}: {usual}."


def verdicts(changes: Changes, failed: Sequence[Check], shifts: Sequence[Shift]) -> Iterator[str]:
    """A sentence for each of the first failed checks."""
    absent = [changes.class_names[c.class_index or 0] for c in failed if np.isnan(c.change)]
    failed = [check for check in failed if not np.isnan(check.change)]
    if absent:
        yield (
            f"There is no sample of {listing(absent)}, so no drop in its recall is ruled out. Add "
            "samples, or name the classes to check with --classes (classes=)."
        )
    # Groups overlap, so the next ones would mostly repeat the first.
    first_group = next((check for check in failed if check.group), None)
    named = [check for check in failed if not check.group or check is first_group][:_NAMED]
    for check in named:
        index = check.class_index
        what = "Accuracy" if index is None else f"The recall of {changes.class_names[index]}"
        fact = f"{what} changes by {points(check.change, check.low, check.high)}"
        if check.group:
            what = group_findings.checked_measure(check, changes.class_names)
            change = points(check.change, check.low, check.high)
            fact = f"Where {check.group}, {what} changes by {change} on {check.samples:,} samples"
        limit = f"the {100 * check.limit:g}-point limit"
        if check.verdict == "drop":
            surely = "" if check.high < -check.limit else "probably "
            whole = () if check.group else shifts
            causes = (s for s in whole if s.kind == "shift" and s.classes[0] == index)
            cause = next((f" {reason(changes, shift)}" for shift in causes), "")
            yield f"{fact}. That is a real drop, and {surely}past {limit}.{cause}"
        else:
            remedy = "It is so near the limit that no practical number of samples would settle it"
            if check.samples_needed:
                remedy = f"About {check.samples_needed:,} samples in all would settle it"
            yield f"{fact}, so there are too few samples to rule out a drop past {limit}. {remedy}."
    if rest := [check for check in failed if check not in named]:
        drops = sum(check.verdict == "drop" for check in rest)
        yield f"Further checks that fail: {len(rest):,}, with a real drop in {drops:,}."
