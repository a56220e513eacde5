"""What changed between two models, in sentences."""

from collections.abc import Iterator, Sequence

import numpy as np

from boundarylens.errors import listing
from boundarylens.questions.changes.changes import Changes
from boundarylens.questions.changes.compared import Compared
from boundarylens.questions.changes.gate import Check, doubts
from boundarylens.questions.changes.retraining import Retraining
from boundarylens.questions.changes.shifts import Shift
from boundarylens.report.finding import Finding
from boundarylens.results.paired import corrected_z
from boundarylens.results.wording import percent, points

_NAMED = 3


def sentences(found: Compared) -> list[str]:
    seeds = [against_retraining(found, found.baseline)] if found.baseline else []
    guesses = [d.text for d in doubts(found) if not d.lacks_samples] if found.has_labels else []
    return [": ".join(claim_and_evidence(found)), *guesses, *details(found, found.shifts), *seeds]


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


def losing_classes(changes: Changes) -> list[int]:
    """Those whose recall fell by more than chance explains among so many, the worst first."""
    recall = changes.recall
    strict = corrected_z(int(np.count_nonzero(recall.count)))
    high = recall.interval_at(strict)[1]
    return sorted(np.flatnonzero(high < 0).tolist(), key=lambda index: recall.change[index])


def details(changes: Changes, shifts: Sequence[Shift]) -> Iterator[str]:
    if changes.looks_reordered():
        yield (
            f"Most changes would vanish if the classes of {changes.new.name} were renumbered, so "
            "its outputs are probably in another order; name them with load_model(class_names=...)."
        )
    if not changes.has_labels:
        yield (
            "The samples have no labels, so accuracy, recall and which model is right cannot be "
            "judged. If a table has a label column, name it with --label."
        )
    elif losing := losing_classes(changes):
        table = changes.class_table().iloc[losing[:_NAMED]].to_dict("records")
        falls = (
            f"{row['class']} from {percent(row['recall_old'])} to {percent(row['recall_new'])}, "
            f"or {points(row['recall_change'], row['recall_low'], row['recall_high'])}"
            for row in table
        )
        more = f"; and for {len(losing) - _NAMED} more classes" if losing[_NAMED:] else ""
        yield f"Recall, the share of a class that is found, falls for {'; for '.join(falls)}{more}."
    elif len(changes.changed):
        yield "No class is missed more often than before, beyond what chance would explain."
    one_way = [shift for shift in shifts if shift.kind == "shift"]
    yield from (reason(changes, shift) for shift in one_way[:2] or shifts[:1])
    yield from copies(changes)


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
        return f"Most samples moved between {a} and {b}, but too few to tell why: {flow}."
    if shift.kind == "jitter":
        by = f" by about {shift.jitter:.2g} logits" if shift.jitter else ""
        return f"Samples near the {a} / {b} boundary jittered{by} in no clear direction: {flow}."
    by = ""
    if shift.interval:
        by = f" by {shift.size:.2g} logits ({shift.interval[0]:.2g} to {shift.interval[1]:.2g})"
    return f"The {a} / {b} boundary shifted one way, in favour of {b}{by}: {flow}."


def finding(diff: Compared, number: int, samples: str) -> Finding:
    claim, evidence = claim_and_evidence(diff, samples)
    more = list(details(diff, diff.shifts))
    is_harmed = diff.accuracy_change.high < 0 or bool(losing_classes(diff))
    step = (
        f"Look at the samples that it gets wrong now before you let it replace {diff.old.name}."
        if is_harmed
        else f"To let it replace {diff.old.name}, set your limits with boundarylens diff "
        "--max-drop and --max-class-drop."
    )
    return Finding(
        "changes",
        number,
        claim,
        " ".join([evidence, *more[:1]]),
        step,
        {"at": "changes"},
        "act" if is_harmed else "note",
        len(diff.regressed) / len(diff),
        detail=" ".join(more[1:]),
        fault="regression" if is_harmed else "",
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
    if not found.exceeded:
        return f"The change is within what retraining alone does: {usual}."
    words = {
        "predictions": "the number of changed predictions",
        "accuracy": "accuracy",
        "recall": f"the recall of {listing(changes.class_names[c] for c in found.classes)}",
    }
    what = " and in ".join(words[key] for key in found.exceeded)
    return f"The change exceeds what retraining alone does, in {what}: {usual}."


def verdicts(changes: Changes, failed: Sequence[Check], shifts: Sequence[Shift]) -> Iterator[str]:
    """A sentence for each of the first failed checks."""
    absent = [changes.class_names[c.class_index or 0] for c in failed if np.isnan(c.change)]
    failed = [check for check in failed if not np.isnan(check.change)]
    if absent:
        yield (
            f"There is no sample of {listing(absent)}, so no drop in its recall is ruled out. Add "
            "samples, or name the classes to check with --classes (classes=)."
        )
    for check in failed[:_NAMED]:
        index = check.class_index
        what = "Accuracy" if index is None else f"The recall of {changes.class_names[index]}"
        fact = f"{what} changes by {points(check.change, check.low, check.high)}"
        limit = f"the {100 * check.limit:g}-point limit"
        if check.verdict == "drop":
            surely = "" if check.high < -check.limit else "probably "
            causes = (s for s in shifts if s.kind == "shift" and s.classes[0] == index)
            cause = next((f" {reason(changes, shift)}" for shift in causes), "")
            yield f"{fact}. That is a real drop, and {surely}past {limit}.{cause}"
        else:
            remedy = "It is so near the limit that no practical number of samples would settle it"
            if check.samples_needed:
                remedy = f"About {check.samples_needed:,} samples in all would settle it"
            yield f"{fact}, so there are too few samples to rule out a drop past {limit}. {remedy}."
    if rest := failed[_NAMED:]:
        drops = sum(check.verdict == "drop" for check in rest)
        yield f"{len(rest)} more checks fail, of which {drops} show a real drop."
