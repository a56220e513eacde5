"""A report's runs at the checkpoints that its verdicts say to keep."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from boundarylens.deadline import Deadline
from boundarylens.embedding.embedding import embed
from boundarylens.errors import BoundaryLensError
from boundarylens.inquiry import Inquiry
from boundarylens.inquiry.subjects import Subject
from boundarylens.models.load import load_model
from boundarylens.questions.changes.checkpoints import Moment
from boundarylens.runs.checkpoint import Checkpoint

_SAME_ANSWERS = 0.99  # stored outputs may be rounded


def to_keep(inquiry: Inquiry) -> dict[int, Checkpoint]:
    """By the model's position, where that is not its last and the user named no other."""
    given = [(s.run[0].path.resolve(), s.run[1]) for s in inquiry.subjects if s.run]
    found = {}
    checkup = inquiry.results.get("health")
    for number, story in checkup.stories.items() if checkup else ():
        subject = inquiry.subjects[number]
        run, own = subject.require_run()
        if (
            story.earlier_best is not None
            and own == run.checkpoint()
            and not subject.names_checkpoint
        ):
            best = run.checkpoint(story.earlier_best)
            # Whoever gives a run's best checkpoint beside its last wants those two compared.
            if (run.path.resolve(), best) not in given:
                found[number] = best
    return found


def at_checkpoint(
    subject: Subject, checkpoint: Checkpoint, deadline: Deadline
) -> tuple[Subject, Moment]:
    """With its answers for the same held-out samples, or as it is if those cannot be had."""
    (run, last), split = subject.require_run(), subject.held_out_split
    model, samples = None, subject.held_out_samples
    # The run may lack the code of the user's own architecture, or that checkpoint's weights.
    with suppress(BoundaryLensError):
        if subject.classifier and samples:
            loaded = load_model(f"{run.path}@{checkpoint.epoch:g}")
            model = loaded.watched_by(deadline).bind(samples)
    if _is_as_stored(subject):
        measured = {split: run.embedding(checkpoint, split)}
    elif model and samples:
        measured = {split: embed(model, samples)}
    else:
        reason = f"epoch {checkpoint.epoch:g}, the one to keep, cannot be loaded from the run alone"
        return subject, Moment(last.epoch, f"its last checkpoint, because {reason}")
    viewed = measured if subject.measured is subject.viewed else subject.viewed
    kept = replace(subject, classifier=model, run=(run, checkpoint))
    moment = Moment(checkpoint.epoch, "the checkpoint to keep")
    return replace(kept, measured=measured, viewed=viewed), moment


def _is_as_stored(subject: Subject) -> bool:
    """Whether the held-out samples are those for which the run has stored its outputs."""
    own, stored = subject.held_out, subject.viewed.get(subject.held_out_split)
    return (
        stored is not None
        and np.array_equal(own.labels, stored.labels)
        and np.array_equal(own.indices, stored.indices)
        and np.mean(own.predictions == stored.predictions) >= _SAME_ANSWERS
    )
