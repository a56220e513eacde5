"""The search for one model's weak groups: first those that fail, and then those that are hard."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array
from boundarylens.data.copies import independent_rows
from boundarylens.data.samples import Samples
from boundarylens.embedding.embedding import Embedding
from boundarylens.inquiry.subjects import Subject
from boundarylens.questions.groups.conditions import Coded
from boundarylens.questions.groups.excess import Excess
from boundarylens.questions.groups.group import Searched, WeakGroup
from boundarylens.questions.groups.regions import Regions
from boundarylens.questions.groups.rules import (
    Rule,
    Search,
    distinct,
    one_by_one,
    searched_interval,
)
from boundarylens.questions.groups.traits import Traits, traits_of
from boundarylens.questions.groups.verdict import SMALL, Errors, Verdict
from boundarylens.results.scores import Protocol, Score
from boundarylens.results.wording import class_words

MOST_FAILING, MOST_HARD = 5, 3
_PLAIN_PREFERRED = 1.25  # a region has no name, so it needs this many times a rule's evidence
_SAME = 0.75  # of a region's members
_TELLING_REGION = 3  # times the others' error rate; any embedding has milder ones at its boundaries
_MANY_COPIES = 0.05
_NAMED_CLASSES = 4


def searched(subject: Subject, split: str, seed: int) -> Searched:
    answers, samples = subject.measured[split], subject.measured_samples(split)
    traits = traits_of(samples, answers, seed)
    errors = Errors(answers, _counted(samples, answers, traits))
    found = sorted(_judged(errors, traits), key=lambda each: not each[1].failing)
    source = samples.fingerprint() if samples and found else ""
    groups = [_group(*each, errors, traits, subject.name, source, seed) for each in found]
    return Searched(
        subject.name,
        None if subject.is_unsplit(subject.measured) else split,
        tuple(groups),
        traits.sources,
        tuple(_remarks(errors, traits, groups)),
        answers.class_names,
        subject.shown_ids(split, measured=True),
        answers.labels,
        answers.predictions,
        samples,
        tuple(np.flatnonzero(verdict.members) for _, verdict in found),
        (answers.binding,) if answers.binding else (),
    )


def _judged(errors: Errors, traits: Traits) -> Iterator[tuple[Rule, Verdict]]:
    plain = Search(traits.plain, traits.count)
    regions = Search([traits.regions] if traits.regions else [], traits.count, longest=1)

    def strongest(excess: Excess) -> Rule | None:
        rule, region = plain.strongest(excess), regions.strongest(excess)
        if rule and region and not _holds(rule, region):
            return region if region.evidence > _PLAIN_PREFERRED * rule.evidence else rule
        return rule or region

    listed = np.zeros(len(errors.wrong), bool)
    surprising = one_by_one(strongest, errors.unexpected, MOST_FAILING)
    usual = errors.unusual(~listed)
    worst = (search.strongest(usual) for search in (plain, regions) if surprising)
    larger = [*filter(None, worst), *surprising]
    wholes = [next((w for w in larger if errors.is_part(each, w)), each) for each in surprising]
    for rule in (rules := distinct(wholes)):
        if verdict := errors.verdict(rule, listed):
            listed = listed | rule.members
            yield rule, verdict
    left = errors.unusual(~listed).without(listed)
    named, unnamed = (one_by_one(each.strongest, left, MOST_HARD) for each in (plain, regions))
    hard = [*named, *(each for each in unnamed if not any(_holds(r, each) for r in named))]
    hard.sort(
        key=lambda each: (_is_region(each) and each.members.mean() > SMALL, -errors.at_least(each))
    )
    for rule in distinct([*rules, *hard])[len(rules) :][:MOST_HARD]:
        is_faint = errors.rate(rule.members) < _TELLING_REGION * errors.rate(~rule.members)
        if not (_is_region(rule) and is_faint) and (verdict := errors.verdict(rule, listed)):
            yield rule, verdict


def _holds(rule: Rule, region: Rule) -> bool:
    return bool(rule.members[region.members].mean() >= _SAME)


def _is_region(rule: Rule) -> bool:
    return isinstance(rule.conditions[0].column, Regions)


def _counted(samples: Samples | None, answers: Embedding, traits: Traits) -> Array:
    """Copies are no evidence. Telling them from natural repeats is slow, and seldom needed."""
    codes = [each.codes for each in traits.plain if isinstance(each, Coded)]
    keys = pd.DataFrame(dict(enumerate([answers.logits[:, -1], answers.labels, *codes])))
    if (
        samples is None
        or pd.util.hash_pandas_object(keys, index=False).duplicated().mean() < _MANY_COPIES
    ):
        return np.ones(len(answers), bool)
    return np.bincount(independent_rows(samples), minlength=len(answers)) > 0


def _group(
    rule: Rule, verdict: Verdict, errors: Errors, traits: Traits, name: str, source: str, seed: int
) -> WeakGroup:
    answers, members = errors.answers, verdict.members
    indices, evidence = answers.indices[members], errors.wrong[members & errors.counted]
    low, high = searched_interval(int(evidence.sum()), len(evidence), verdict.cost)
    rate, values = errors.rate(members), errors.wrong[members].astype(float)
    protocol = Protocol("error_rate", source, seed, samples=indices, centre="mean")
    classes = tuple(answers.class_names[n] for n in verdict.classes)
    return WeakGroup(
        _described(rule, classes, traits, answers),
        indices,
        Score(rate, min(low, rate), max(high, rate), values, len(answers), protocol, (name,)),
        verdict.failing,
        classes,
        float(members.mean()),
        errors.rate(verdict.others),
        verdict.expected,
    )


def _described(rule: Rule, classes: Sequence[str], traits: Traits, answers: Embedding) -> str:
    hints = traits.how_they_look(rule.members)
    if _is_region(rule):
        shares = np.bincount(answers.labels[rule.members]) / rule.members.sum()
        least = np.maximum(0.3, 2 * answers.counts / len(answers))
        main = [answers.class_names[n] for n in np.argsort(-shares)[:2] if shares[n] > least[n]]
        hints += traits.their_words(rule.members)
        hints += [f"largely {' and '.join(class_words(main))}"] * bool(main and not classes)
    elif traits.looks is None or not any(c.column.name in traits.looks for c in rule.conditions):
        hints = []
    text = rule.text + f" ({'; '.join(hints)})" * bool(hints)
    more = f" or {len(classes) - _NAMED_CLASSES} more" * (len(classes) > _NAMED_CLASSES)
    return text + f", labelled {' or '.join(classes[:_NAMED_CLASSES])}{more}" * bool(classes)


def _remarks(errors: Errors, traits: Traits, groups: Sequence[WeakGroup]) -> Iterator[str]:
    if traits.left_out:
        yield (
            f"The table is wide, so the {traits.left_out:,} columns that say least about the "
            "errors were not searched."
        )
    if copies := np.count_nonzero(~errors.counted):
        yield f"{copies:,} samples are copies of others, and do not count as evidence."
    if groups and not errors.has_confidence:
        yield (
            "The model gives no confidence, so a group counts as failing only if clearly more "
            "than half of it is wrong."
        )
    if sum(each.failing for each in groups) >= MOST_FAILING:
        yield f"The search stops at {MOST_FAILING} failing groups, and there may be more."
    if sum(not each.failing for each in groups) >= MOST_HARD:
        yield f"The search stops at {MOST_HARD} groups that are not failing, and there may be more."
