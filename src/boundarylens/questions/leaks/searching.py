"""Searching each model's data for copies, within the budget."""

import math
import time
from dataclasses import replace

import numpy as np

from boundarylens.data.arrays import LazyInputs
from boundarylens.data.samples import Samples
from boundarylens.inquiry import Inquiry
from boundarylens.inquiry.subjects import Subject
from boundarylens.plot.regions import displayable
from boundarylens.questions.leaks.chance import judged
from boundarylens.questions.leaks.images import image_twins
from boundarylens.questions.leaks.proposals import likest, twins_among
from boundarylens.questions.leaks.result import SHOWN_PAIRS, Copies, Excerpt, Leaks
from boundarylens.questions.leaks.tables import table_twins
from boundarylens.questions.leaks.texts import text_twins
from boundarylens.questions.leaks.twins import Pool, Twins
from boundarylens.report.captions import caption_of
from boundarylens.report.catalog import thumbnail
from boundarylens.report.privacy import shown
from boundarylens.results.shares import Share

_SIDE = 96
_TIME_SHARE = 0.25  # that reading the images again may take
_TIMED_IMAGES = 8
_MOSTLY_KEPT = 0.5  # of the training samples; with fewer, most twins are out of sight


def applies(inquiry: Inquiry) -> bool:
    return any(map(_splits, inquiry.subjects))


def twins_of(pool: Pool) -> Twins:
    return {"image": image_twins, "text": text_twins}.get(pool.train.kind, table_twins)(pool)


def in_report(inquiry: Inquiry) -> Leaks:
    searched: dict[object, tuple[Twins | None, bool]] = {}
    models = []
    for subject in inquiry.subjects:
        splits = _splits(subject)
        key = tuple((id(each.inputs), each.unread) for each in splits)
        pool = Pool(splits, inquiry.budget.deadline.check)
        if key not in searched:
            searched[key] = _search(inquiry, subject, pool) if splits else (None, False)
        twins, is_whole = searched[key]
        is_whole = is_whole and _has_most_inputs(inquiry, subject, pool)
        models.append(_copies(subject, pool, twins, is_whole) if twins else None)
    return Leaks(models)


def _splits(subject: Subject) -> list[Samples]:
    """A run may have kept the inputs of only the first of its samples."""
    if subject.whole:
        return [subject.whole.train, subject.whole.held_out]
    read = subject.samples if subject.measured is subject.viewed else subject.measured_samples
    splits = [read(split) for split in ("train", "test") if split in subject.measured]
    return [each for each in splits if each is not None] if splits[0] is not None else []


def _search(inquiry: Inquiry, subject: Subject, pool: Pool) -> tuple[Twins | None, bool]:
    """The twins, and whether all samples were searched. Decoding images again may take long."""
    train, budget = pool.train, inquiry.budget
    if train.kind != "image" or not isinstance(train.inputs, LazyInputs):
        return twins_of(pool), True
    start = time.monotonic()
    timed = train.inputs[np.linspace(0, len(train) - 1, _TIMED_IMAGES).astype(int)]
    each = (time.monotonic() - start) / len(timed)
    allowed = _TIME_SHARE * (inquiry.effort.seconds if budget.seconds is None else budget.left)
    if each * len(pool) <= allowed:
        return twins_of(pool), True
    twins, done = None, "was left out"
    features = [own.features for own in subject.measured.values() if own.features is not None]
    if len(features) == 2:
        # A pair is two images, and a likely one is read twice.
        rows = likest(features[0], features[1], int(allowed / each / 4))
        rows = (subject.measured["train"].indices[rows[0]], rows[1]) if subject.whole else rows
        twins = twins_among(pool, rows) if len(rows[1]) else None
        done = f"covered only the {len(rows[1]):,} test images that the model finds most familiar"
    enough = 10 * math.ceil(1.5 * each * len(pool) / _TIME_SHARE / 10)
    inquiry.note(
        f"The search for copies {done}, because reading all the images again takes too long. To "
        f"search them all, give --budget (budget=) {enough} seconds more than this analysis took."
    )
    return twins, False


def _has_most_inputs(inquiry: Inquiry, subject: Subject, pool: Pool) -> bool:
    """A run follows a random part of the samples, whose highest index shows how many there are."""
    whole = subject.measured["train"].indices.max() + 1
    is_stored = subject.run and subject.measured is subject.viewed
    if not is_stored or len(pool.train) >= _MOSTLY_KEPT * whole:
        return True
    inquiry.note(
        f"The run kept the inputs of only {len(pool.train):,} training samples, so most copies "
        "would not show. Pass the model and --data to search them all.",
        subject,
    )
    return False


def _copies(subject: Subject, pool: Pool, twins: Twins, is_whole: bool) -> Copies:
    sizes = dict(zip(("train", "test"), map(len, pool.splits)))
    own = [subject.measured[split].labels[:size] for split, size in sizes.items()]
    ids = [subject.shown_ids(split, measured=True)[:size] for split, size in sizes.items()]
    if subject.whole and subject.classifier:  # the model has not seen them all, nor need it
        own[0], ids[0] = subject.classifier.match(pool.train).labels, shown(pool.train.ids)
    labels = np.concatenate(own)
    verdict, training = judged(twins, labels, sizes["train"]), sizes["train"]
    verdict = verdict if is_whole else replace(verdict, tested=verdict.faults)
    answers, tests = subject.held_out, sizes.get("test", 0)
    is_right = (answers.predictions == answers.labels)[:tests]
    is_leaked = np.isin(np.arange(tests), verdict.leaked[:, 0] - training)
    seen = np.unique([*verdict.leaked[:SHOWN_PAIRS], *verdict.conflicts[:SHOWN_PAIRS]]).tolist()
    return Copies(
        subject.name,
        verdict,
        ids,
        labels,
        max((each.class_names for each in subject.measured.values()), key=len),
        twins.inputs,
        {n: _excerpt(pool.splits[n >= training], n - training * (n >= training)) for n in seen},
        Share.of(is_right[is_leaked]),
        Share.of(is_right[~is_leaked]),
        is_split=not subject.is_unsplit(subject.measured),
    )


def _excerpt(samples: Samples, row: int) -> Excerpt:
    value, picture = samples.take([row]), None
    if samples.kind == "image":
        small = thumbnail(displayable(value)[0], min(max(samples.shape[1:]), _SIDE))
        picture = Samples(np.atleast_3d(np.asarray(small))[None], [0], layout="NHWC")
    return Excerpt(caption_of(samples, row, value[0]), picture)
