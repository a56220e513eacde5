"""The one step that binds models to their data. What it cannot settle, it refuses.

Each model is first tried on a few samples, which settles its inputs and its output. Its outputs
are then matched to the data's classes. Both happen on a copy, so the loaded model stays as it was.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np

from boundarylens.classifier import order, trial
from boundarylens.classifier.given_labels import LabelReader
from boundarylens.classifier.heads import widened
from boundarylens.classifier.outputs import checked, output_kind, predictions
from boundarylens.classifier.threshold import check_two_classes, moved_head
from boundarylens.data.arrays import Array
from boundarylens.data.classes import find_column, find_name, name_index
from boundarylens.data.labels import Names
from boundarylens.data.matching import NAME_THE_OUTPUTS, Matching, by_name, by_place
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, listing, warn
from boundarylens.locks import held
from boundarylens.results.binding import Binding
from boundarylens.results.thresholds import own_logits

if TYPE_CHECKING:
    from boundarylens.classifier import Classifier

Model = TypeVar("Model", bound="Classifier")
Purpose = Literal["measuring", "training", "replacing"]

RANDOM_ANSWERS = (
    "answers differently for the same input, so every number here includes that noise; "
    "switch off its dropout or random augmentation"
)
_KEPT_TRIALS = 4
_UNKEPT = ("_loaded", "_kept", "_is_active", "_deadline", "name", "cache")


def bind_all(
    models: Sequence[Model],
    samples: Samples,
    *,
    labelled: bool = True,
    purpose: Purpose = "measuring",
) -> list[Model]:
    """A model without class names, such as an export, is taken to number them as the others do.

    In "training", poor answers say nothing against the order of the classes. In "replacing" one
    model by another, a change of order may be the very fault that is looked for.
    """
    if all(_fits(model, samples, labelled) for model in models):
        return list(models)
    tried = [_tried(model, samples, labelled) for model in models]
    _check_columns(tried, samples)
    if not labelled:
        return tried
    named = [_by_name(model, tried, samples) for model in tried]
    # A function that answers in words has no order of outputs for another to follow.
    ordered = (own for m, own in zip(tried, named) if not m._labels or m._labels.are_indices)
    leads, bound = list(filter(None, ordered)), []
    for model, own in zip(tried, named):
        matching = own or _by_place(model, samples, leads, purpose)
        leads += [] if own else [matching]
        bound.append(_with_classes(model, matching))
    return bound


def for_batch(model: Model, batch: Array) -> Model:
    """For a direct call on a loaded model: its latest binding, if that fits, or a new one."""
    if (active := model._kept.get("active")) is not None:
        return active
    latest = model._kept.get("latest")
    if latest and latest["_forms"][0][0] == batch.shape[1:] and latest["_at"] == model._stamp():
        return model._with(**latest, _loaded=model)
    layout = "NCHW" if batch.ndim == 4 else "raw"
    return _tried(model, Samples(batch, np.zeros(len(batch), int), layout=layout), False)


def is_matched(samples: Samples, matching: Matching) -> bool:
    return samples.order_is_stated and samples.class_names == matching.names


def _inputs_form(model: Classifier, samples: Samples) -> Hashable:
    samples = model.complete(samples)
    has_files = getattr(samples.inputs, "has_originals", False)
    spelled = frozenset(map(id, samples.spellings.values()))  # which the splits of a file share
    return samples.shape, samples.kind, samples.columns, samples.is_sparse, has_files, spelled


def _classes_form(samples: Samples) -> Hashable:
    return samples.class_names, samples.label_set.tobytes(), samples.order_is_stated


def _fits(model: Classifier, samples: Samples, labelled: bool) -> bool:
    """Whether it is bound to such samples already. Its view of images has another size."""
    if model._loaded is None:
        return False
    ours: Any = model._forms[0]
    if not (ours[1] == samples.kind == "image" or ours == _inputs_form(model, samples)):
        return False
    if not labelled or model._matching is None:
        return not labelled
    return is_matched(samples, model._matching) or model._forms[1] == _classes_form(samples)


def _tried(model: Model, samples: Samples, labelled: bool) -> Model:
    """A copy that is bound to the inputs. A model that shows when it changes is tried only once."""
    loaded: Any = model.unbound
    samples = loaded.complete(samples)
    forms = _inputs_form(loaded, samples), _classes_form(samples) if labelled else None
    with held(loaded):
        loaded._check_inputs(samples)
        stamp, kept = loaded._stamp(), loaded._kept.setdefault("trials", {})
        state = kept.pop(forms, None)
        if stamp is None or state is None or state["_at"] != stamp:
            fresh = loaded._with(_loaded=loaded, _forms=forms, _at=stamp)
            _settle(fresh, samples, labelled)
            # Without the way back to the loaded model, which would keep both from being freed.
            state = {k: v for k, v in vars(fresh).items() if k not in _UNKEPT}
        kept[forms] = loaded._kept["latest"] = state
        while len(kept) > _KEPT_TRIALS:
            del kept[next(iter(kept))]
    return loaded._with(**state, _loaded=loaded)


def _settle(model: Classifier, samples: Samples, labelled: bool) -> None:
    def raw(batch: Array) -> Array:
        return checked(
            model._in_batches(model._forward, batch), model.name, model.output, len(batch)
        )

    def ask(batch: Array) -> Array:
        return model._as_scores(raw(batch))

    with trial.blaming_metadata(samples), trial.blaming_gaps(model.name, samples) as gap:
        model._adapt(samples)
        samples = model.view(samples)
        batch = samples.take(rows := trial.spread(samples))
        with model.active(batch):
            with trial.naming_the_sample(raw, samples, rows):
                answers = seen = raw(batch)
            more = rows[:0]
            is_single = answers[0].size == 1 if answers.dtype != object else True
            kind = model.output or output_kind(answers, model._step)
            is_open = kind != "logits" if model.output is None else kind == "labels"
            if is_single and is_open and not model._labels:  # a few may all happen to be 0 or 1
                with trial.naming_the_sample(raw, samples, more := trial.of_every_class(samples)):
                    seen = np.concatenate([answers, raw(samples.take(more))])
            _read_output(model, seen, samples if labelled else None, np.r_[rows, more])
            if model._labels and len(more):  # a batch changes few labels, so more must be compared
                batch, answers = samples.take(more), seen[len(rows) :]
            scores = model._as_scores(answers)
            if not model._labels:
                model.class_count = _checked_count(model, scores.shape[1])
                scores = model._inspect(batch, scores)
            if gap is not None:
                raw(samples.take([gap]))
            is_random, alone = trial.steadiness(
                model.name, ask, batch, scores, model.output, coarse=model.half_precision
            )
    if alone := alone or model._batches_matter:
        model.batch_size = 1
    if is_random:
        warn(f"{model.name} {RANDOM_ANSWERS}")
    if model.threshold is not None:
        check_two_classes(model.name, model.output, model.class_count)
        model.head, model._is_moved = moved_head(model.head, model.threshold), True
    model.binding = Binding(
        output=str(model.output),
        single_column=is_single and not model._labels,
        scores=model._scores_key,
        inputs=model._inputs_text,
        columns=model.fitted_columns,
        alone=alone,
        random=is_random,
        threshold=model.threshold,
        second_class=None if model.threshold is None else model.names()[1],
    )


def _read_output(model: Classifier, answers: Array, data: Samples | None, rows: Array) -> None:
    if model.output is None:
        model.output, model._output_is_read = output_kind(answers, model._step), True
    if model.output == "labels" and not model._labels:
        model._labels = reader = LabelReader.of(model.name, answers, model.class_names, data, rows)
        if model.class_names or not reader.are_indices or answers.dtype == bool:
            model.class_names = reader.names
    if model._labels:
        model.class_count = len(model._labels.names)


def _checked_count(model: Classifier, count: int) -> int:
    if model.class_names and len(model.class_names) != count:
        raise BoundaryLensError(
            f"{model.name} has {count} outputs but {len(model.class_names)} class names "
            f"({listing(model.class_names)}); give class_names= one name for each output"
        )
    return count


def _check_columns(models: Sequence[Classifier], samples: Samples) -> None:
    """An export takes its columns by position, perhaps in the order in which it was fitted."""
    positional = [each for each in models if not each.fitted_columns and not each._takes_frames]
    for named in (each for each in models if each.fitted_columns and positional):
        places = (find_column(name, samples.columns or ()) for name in named.fitted_columns or ())
        if (found := [place for place in places if place is not None]) != sorted(found):
            raise BoundaryLensError(
                f"{positional[0].name} takes its columns by position, and the table has them in "
                f"another order than {named.name} was fitted on; put the table's columns in the "
                f"order that {positional[0].name} takes, which for an export of {named.name} is "
                f"{listing(named.fitted_columns or ())}"
            )


def _by_name(model: Classifier, models: Sequence[Classifier], samples: Samples) -> Matching | None:
    model._check_labels(samples)
    own = model.class_names or ()

    def has_all(names: Names) -> bool:
        index = name_index(names)
        return all(find_name(name, index) is not None for name in own)

    wider = (each.class_names for each in models if each is not model and each.class_names)
    real = [name for names in wider if has_all(names) for name in names]
    return by_name(samples, own, model.class_aliases, real)


def _by_place(
    model: Classifier, samples: Samples, leads: Sequence[Matching], purpose: Purpose
) -> Matching:
    count = model.class_count or 0
    is_open = model._labels is not None and not model.class_names  # it may have more outputs
    fitting = (e for e in leads if e.outputs == count or (is_open and e.outputs > count))
    lead = next(fitting, None)
    if lead and model.class_names and samples.class_names is None:
        lead = None  # the labels are indices, and both models keep their own names
    try:
        options = by_place(samples, count, model.class_names)
    except BoundaryLensError:
        if lead is None:
            raise
        return replace(lead, by="other")
    if lead and (lead.by != "name" or lead.targets == options[0].targets):
        return replace(lead, by=options[0].by)
    shifts = [] if model.class_names else order.shifts(options[0], samples)
    is_plain = options[0].by != "order" and not shifts
    if not (lead or options[1:]) and (is_plain or purpose == "training"):
        return options[0]
    rows = order.trial_rows(samples, model.multiplications)
    classes = np.searchsorted(samples.label_set, samples.labels[rows])
    # A threshold may leave a class few answers, and says nothing of the order.
    scores = own_logits(model.scores(model.view(samples).take(rows)), model.threshold)
    answers = classes, predictions(scores)
    if lead and not any(order.is_clearly_better(each, lead, *answers) for each in options):
        return replace(lead, by="other")
    if lead and purpose == "replacing":
        raise BoundaryLensError(
            f"{model.name} does not name its classes, and its answers fit the data's order "
            f"({listing(options[0].names)}) better than the other model's ({listing(lead.names)}); "
            f"{NAME_THE_OUTPUTS}"
        )
    found = order.chosen(model.name, options, *answers)
    if purpose != "training" and found.by == "order":
        order.check_order(model.name, found, *answers)
    elif purpose != "training":
        order.check_start(model.name, found, shifts, *answers)
    return found


def _with_classes(model: Model, matching: Matching) -> Model:
    lacking = matching.names[matching.outputs :]
    second = None if model.threshold is None else matching.names[1]
    return model._with(
        _matching=matching,
        _labels=model._labels and model._labels.beside(lacking),
        binding=replace(model.binding, classes=matching.by, lacking=lacking, second_class=second),
        class_names=matching.names,
        class_count=len(matching.names),
        head=widened(model.head, len(lacking)),
    )
