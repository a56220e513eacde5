"""The lists of samples that a reader pages through: all, errors, suspects, changes and groups."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.data.identities import Identities
from boundarylens.data.samples import Samples
from boundarylens.errors import unknown
from boundarylens.explorer.bench import Desk


@dataclass(frozen=True, eq=False)
class Shelf:
    """`order` has its members' positions in `ids`, `said` and `places`.

    `said` has columns of an export, such as each sample's label. `places` are positions among the
    `samples`, and negative for none. Its indices are the split's own unless it is `of_run`.
    """

    title: str
    split: str
    order: Array
    ids: Identities
    said: Mapping[str, Array]
    samples: Samples | None
    places: Array
    of_run: bool = False


def shelves_of(desk: Desk) -> dict[str, Shelf]:
    if "shelves" not in desk.kept:
        parts = (_splits, _suspects, _changes, _groups)
        desk.kept["shelves"] = {name: shelf for part in parts for name, shelf in part(desk)}
    return desk.kept["shelves"]


def shelf_named(desk: Desk, name: str) -> Shelf:
    if name not in (shelves := shelves_of(desk)):
        raise unknown("list", name, shelves)
    return shelves[name]


def _named(names: Sequence[str], **classes: Array | None) -> dict[str, Array]:
    return {key: np.array(names, object)[own] for key, own in classes.items() if own is not None}


def _places(samples: Samples | None, count: int) -> Array:
    places = np.arange(count)
    return np.where(places < len(samples or ()), places, -1)


def _splits(desk: Desk) -> Iterator[tuple[str, Shelf]]:
    is_labelled = desk.subject.is_labelled
    for name, split in sorted(desk.splits.items()):
        own, words = split.embedding, f"{split.title.lower()}s"
        labels = own.labels if is_labelled else None
        said = _named(own.class_names, label=labels, prediction=own.predictions)
        rest = split.ids, said, split.samples, _places(split.samples, len(own))
        yield name, Shelf(f"All {words}", name, np.arange(len(own)), *rest)
        if is_labelled and len(wrong := np.flatnonzero(own.labels != own.predictions)):
            lead = own.logits[wrong].max(axis=1) - own.logits[wrong, own.labels[wrong]]
            order = wrong[np.argsort(-lead, kind="stable")]
            yield f"errors-{name}", Shelf(f"Errors among the {words}", name, order, *rest)


def _suspects(desk: Desk) -> Iterator[tuple[str, Shelf]]:
    for found in desk.inquiry.results.get("labels", {}).get(desk.number, ()):
        own = found.ranking
        if own.split not in desk.splits:
            continue
        said = _named(own.class_names, label=own.labels, suggested=own.suggested)
        said |= {"score": own.scores.astype(float).round(3)}
        said |= {"likely_wrong": np.arange(len(own)) < own.estimated_count}
        said["prediction"] = np.array([found.predicted.get(n) for n in own.indices.tolist()])
        words = f"{desk.splits[own.split].title.lower()}s"
        title = f"Suspect labels of the {words}, of which about {own.estimated_count:,} look wrong"
        places = own.places if own.samples else _places(None, len(own))
        rest = own.ids, said, own.samples, places, desk.subject.run is not None
        yield f"suspects-{own.split}", Shelf(title, own.split, np.arange(len(own)), *rest)


def _changes(desk: Desk) -> Iterator[tuple[str, Shelf]]:
    if not (changed := desk.inquiry.results.get("changes")):
        return
    for number, diff in changed.diffs.items():
        if desk.number not in (0, number):
            continue
        classes = {"old_prediction": diff.old.predictions, "prediction": diff.new.predictions}
        said = _named(diff.class_names, label=diff.old.labels, **classes)
        rest = diff.ids, said, diff.samples, _places(diff.samples, len(diff))
        kinds = ("regressed", "fixed", "still_wrong") if diff.has_labels else ("changed",)
        for kind in kinds:
            title = f"{kind.replace('_', ' ').capitalize()} from {diff.old.name} to {diff.new.name}"
            if len(order := getattr(diff, kind)):
                yield f"{kind}-{number}", Shelf(title, changed.split, order, *rest)


def _groups(desk: Desk) -> Iterator[tuple[str, Shelf]]:
    if own := desk.inquiry.results.get("groups", {}).get(desk.number):
        found = own.found
        said = _named(found.class_names, label=found.labels, prediction=found.predictions)
        rest = found.ids, said, found.samples, _places(found.samples, len(found.labels))
        for number, (group, places) in enumerate(zip(found.groups, found.places), 1):
            is_right = found.labels[places] == found.predictions[places]
            order = places[np.argsort(is_right, kind="stable")]
            title = f"Group {number}: {group.description}"
            yield f"group-{number}", Shelf(title, desk.subject.held_out_split, order, *rest)
