"""The part of a report that queries the models between the samples."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice

import numpy as np

from boundarylens import api
from boundarylens.analysis.budget import Budget
from boundarylens.analysis.effort import Effort
from boundarylens.analysis.prices import Pace, Wishes, precision_of
from boundarylens.classifier import Classifier
from boundarylens.classifier.binding import bind_all
from boundarylens.data.samples import Dataset
from boundarylens.errors import BoundaryLensError
from boundarylens.measures import MEASURES
from boundarylens.measures.definition import Sampling
from boundarylens.planes.columns import for_blending, held_note
from boundarylens.planes.comparison import Comparison, compare
from boundarylens.planes.plane_map import disagreement
from boundarylens.planes.sampling import sample_planes
from boundarylens.report.content import InputContent, PlaneView
from boundarylens.results.scores import Score

# By a model's name and the reason: the measures that it has no score for.
Missing = dict[tuple[str, str], list[str]]


class InputView:
    """All the models are asked about the same points, from the first one's data."""

    def __init__(
        self,
        models: Mapping[str, Classifier],
        data: Dataset,
        effort: Effort,
        budget: Budget,
        errors: int,
    ) -> None:
        """This times the models and plans the steps, with up to `errors` explanations."""
        models = dict(zip(models, bind_all(list(models.values()), data.held_out)))
        splits = (for_blending(list(models.values()), s) for s in (data.train, data.test) if s)
        self._models, self._data, self._budget = models, Dataset(*splits), budget
        paces = [Pace.of(model, self._data.held_out) for model in models.values()]
        if any(each.is_slow for each in paces):
            budget.limit(effort.seconds)
        self.wishes = Wishes.of(paces, effort, budget, errors)
        budget.plan(self.wishes.by_worth(compared=len(models) > 1))

    def content(self, seed: int, notes: list[str]) -> InputContent:
        budget, wishes, data = self._budget, self.wishes, self._data
        missing: Missing = defaultdict(list)
        scores = {
            key: budget.spend(wish, partial(self._scores, key, seed, missing), trial=True) or {}
            for key, wish in wishes.scores.items()
        }
        for (name, why), keys in missing.items():
            measures = [MEASURES[key] for key in dict.fromkeys(keys)]
            titles = [t for m in measures for t in ["planes", m.title][m.over != "planes" :]]
            notes.append(f"{name} has no {' or '.join(titles)}: {why}.")
        # A model that takes text, or only valid inputs, must not cost the others their planes.
        refusing = {name for (name, _), keys in missing.items() if "fragmentation" in keys}
        blended = {name: model for name, model in self._models.items() if name not in refusing}
        groups = {name: [model] for name, model in blended.items()}

        def pictures(count: int) -> list[PlaneView]:
            # They are added one by one, so those that were finished in time are kept.
            planes.extend(islice(_plane_views(blended, data, wishes.resolution, seed), count))
            return planes

        def compared(queries: int) -> Comparison:
            return compare(groups, data.held_out, precision_of(queries), "any", seed)

        planes: list[PlaneView] = []
        comparison = None
        try:
            if len(blended) > 1:
                comparison = budget.spend(wishes.comparison, compared)
            if blended:
                budget.spend(wishes.planes, pictures, kept=planes)
        except BoundaryLensError as error:
            notes.append(f"The models are not compared on planes: {error}.")
        if (planes or any(scores.values())) and (note := held_note(data.held_out)):
            notes.append(note)
        return InputContent(planes, scores, comparison)

    def _scores(self, key: str, seed: int, missing: Missing, count: int) -> dict[str, Score]:
        measure, scores = MEASURES[key], {}
        for name, model in self._models.items():
            try:
                if unmet := measure.unmet(model, self._data.held_out):
                    raise BoundaryLensError(f"that takes {' and '.join(unmet)}")
                scores[name] = measure.score(model, self._data, Sampling(count, seed))
            except BoundaryLensError as error:
                missing[name, str(error)].append(key)
        return scores


def _plane_views(
    models: Mapping[str, Classifier], data: Dataset, resolution: int, seed: int
) -> Iterator[PlaneView]:
    samples = data.held_out
    first = "distinct" if len(np.unique(samples.labels)) > 2 else "any"
    kinds = [first, first, "mislabeled", "same", "shuffled", "noise", first, first]
    for position, kind in enumerate(kinds, 1):
        try:
            source = data.train if kind == "mislabeled" else samples
            plane = sample_planes(source, kinds[:position].count(kind), kind=kind, seed=seed)[-1]
        except BoundaryLensError:
            continue  # this data has no triplet of that kind
        maps = api.plane_maps(models, plane, resolution=resolution)
        yield PlaneView(kind, plane, [*maps, *(disagreement(maps[0], m) for m in maps[1:])])
