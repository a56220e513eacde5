"""What a report says of the suspect labels."""

from collections.abc import Iterator, Mapping, Sequence

from boundarylens.questions.labels.ranking import CLEAN_ESTIMATE, Ranking, Suspects
from boundarylens.report.finding import Finding, Level

_FEWEST_TO_ACT_ON = 10


def findings(found: Mapping[int, Sequence[Suspects]]) -> list[Finding]:
    """The labels are the same for every model, so one of them speaks for all."""
    return [_finding(each[0].ranking, n, n == min(found)) for n, each in found.items()]


def _finding(ranking: Ranking, number: int, speaks: bool) -> Finding:
    count, share = ranking.estimated_count, ranking.estimated_count / len(ranking)
    claim = f"{ranking.headline.removesuffix('.')}, judging by {ranking.name}"
    link, is_many = {"at": "labels"}, share >= CLEAN_ESTIMATE and count >= _FEWEST_TO_ACT_ON
    evidence = "wrong labels on ambiguous samples would not show."
    step = "If you have time, check the first few."
    if count:
        evidence = (
            "that count is an estimate, which misses wrong labels on ambiguous samples."
            if is_many
            else "hard samples alone often give an estimate this small."
        )
        step = "Check them from the top, and stop where most of the labels are right."
    if ranking.warnings:
        evidence += " Read the note on suspect labels under Details before you trust it."
    evidence = " ".join([evidence, *ranking.remarks(), *_planted(ranking)])
    level: Level = "act" if is_many and speaks else "note"
    said, fault = (claim, evidence, step), "wrong_labels" if level == "act" else ""
    return Finding("labels", number, *said, link, level, share, fault=fault, explains=("overfits",))


def _planted(ranking: Ranking) -> Iterator[str]:
    """Where the true labels are known, they say how good the ranking is."""
    samples, places = ranking.samples, ranking.places
    if samples is not None and samples.mislabeled.any() and (places >= 0).all():
        wrong = samples.mislabeled[places]
        yield (
            f"This data has {wrong.sum():,} wrong labels that were planted on purpose, and "
            f"{wrong[: ranking.estimated_count].sum():,} of them are among those."
        )
