"""What a report says of the suspect labels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from boundarylens.questions.labels.ranking import Ranking, Suspects
from boundarylens.report.finding import Finding, Level

_STEPS = {
    "found": "Check them from the top, and stop where most of the labels are right.",
    "few": "If you have time, check the first few.",
    "cannot_tell": "To settle it, check the first few against their source.",
}


def findings(found: Mapping[int, Sequence[Suspects]]) -> list[Finding]:
    """The labels are the same for every model, so the one that proves the most speaks for all."""
    rankings = {number: each[0].ranking for number, each in found.items()}
    proven = [n for n, each in rankings.items() if each.count.outcome == "found"]
    speaker = max(proven, key=lambda n: rankings[n].count.low, default=None)
    said = [_finding(each, number, number == speaker) for number, each in rankings.items()]
    return said if speaker is None else [replace(each, opens=False) for each in said]


def tested(found: Mapping[int, Sequence[Suspects]]) -> list[str]:
    """One model that can tell is enough, since all have the same labels."""
    can_tell = any(each[0].ranking.count.is_tested for each in found.values())
    return ["wrong_labels"] if can_tell else []


def _finding(ranking: Ranking, number: int, is_alarm: bool) -> Finding:
    claim = f"{ranking.headline.removesuffix('.')}, judging by {ranking.name}"
    evidence = [ranking.evidence, *ranking.remarks(), *_planted(ranking)]
    if ranking.warnings:
        evidence.append("Read the note on suspect labels under Details before you trust it.")
    level: Level = "act" if is_alarm else "note"
    return Finding(
        "labels",
        number,
        claim,
        " ".join(evidence),
        _STEPS[ranking.count.outcome],
        {"at": "labels"},
        level,
        ranking.estimated_count / len(ranking),
        fault="wrong_labels" if is_alarm else "",
        explains=("overfits", "threshold"),
    )


def _planted(ranking: Ranking) -> Iterator[str]:
    """Where the true labels are known, they say how good the ranking is."""
    samples, places = ranking.samples, ranking.places
    if samples is not None and samples.mislabeled.any() and (places >= 0).all():
        wrong = samples.mislabeled[places]
        yield (
            f"This data has {wrong.sum():,} wrong labels that were planted on purpose, and "
            f"{wrong[: ranking.estimated_count].sum():,} of them are among those."
        )
