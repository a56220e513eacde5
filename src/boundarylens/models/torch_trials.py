"""Trying a torch module on real samples, to find the call that gives its own answers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor, nn

from boundarylens.classifier.outputs import COARSE_ROUNDING, as_logits, same_gaps
from boundarylens.data.arrays import Array, to_numpy
from boundarylens.errors import BoundaryLensError
from boundarylens.models import torch_state as state
from boundarylens.models.heads import Tap, find_head
from boundarylens.models.outputs import choose_scores, part_of
from boundarylens.models.torch_calling import Calling


def accepted_form(
    calling: Calling, module: nn.Module, batch: Array, widths: Sequence[int]
) -> Calling:
    """The first form of the inputs that the module takes, with the key of its scores.

    The forms are floats, token ids and a series. `widths` are as `choose_scores` takes them.
    """
    forms = [replace(calling, integers=False, series=False)]
    if batch.dtype == object:
        forms = [replace(calling, integers=True)]
    elif batch.ndim == 2 and (batch == np.round(batch)).all():
        kinds = (getattr(part, "original_name", type(part).__name__) for part in module.modules())
        looks_up = batch.dtype.kind in "iu" and any("Embedding" in kind for kind in kinds)
        forms.insert(0 if looks_up else 1, replace(forms[0], integers=True))
    elif batch.ndim == 4 and batch.shape[1] == 1:
        forms.append(replace(forms[0], series=True))
    errors, accepted = [], []
    for form in forms:
        try:
            returned = form.returned(module, form.prepared(batch))
            key = choose_scores(form.name, returned, form.scores, widths)
        except BoundaryLensError as error:
            errors.append(error)
            continue
        accepted.append(replace(form, scores=key))
        if getattr(part_of(returned, key), "ndim", 0) < 3:
            break
    if not accepted:
        raise errors[0]
    return accepted[-1]


def agree(found: Tensor, expected: Tensor) -> bool:
    """Whether two outputs differ by no more than another device or batch would round them."""
    if not expected.is_floating_point():
        return found.cpu().equal(expected.cpu())
    ours, theirs = (as_logits(to_numpy(each), "the model", "logits") for each in (found, expected))
    return same_gaps(ours, theirs, "logits", COARSE_ROUNDING if expected.itemsize < 4 else 1e-4)


def moved_copy(
    calling: Calling, module: nn.Module, batch: Array, widths: Sequence[int]
) -> nn.Module:
    """A copy on the calling's device. It raises if that does not give the module's own answers."""
    at_home = replace(calling, device=state.device_of(module))
    with state.evaluating(module, at_home.device):
        at_home = accepted_form(at_home, module, batch, widths)
        expected = at_home(module, batch)
    copy = state.private_copy(module).to(calling.device)
    with state.evaluating(copy, calling.device):
        if not agree(replace(at_home, device=calling.device)(copy, batch), expected):
            raise BoundaryLensError("it gives other scores there")
    return copy


def ends_in_sigmoids(
    calling: Calling, module: nn.Module, batch: Array, head: str | None
) -> Tap | None:
    """The head of a model that gives each class a probability of its own, if it is one."""
    outputs = calling(module, batch).reshape(len(batch), -1)
    if outputs.shape[1] < 2 or outputs.min() < 0 or outputs.max() > 1:
        return None
    # A sigmoid near 1 has lost its logit.
    unsaturated = batch[to_numpy(outputs.amax(1) < 1 - 1e-4) & to_numpy(outputs.amin(1) > 1e-6)]
    undone = replace(calling, sigmoids=True)
    return (
        find_head(module, lambda: undone(module, unsaturated), head, "logits")
        if len(unsaturated)
        else None
    )
