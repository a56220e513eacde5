"""Loading several models, each under a name of its own."""

from collections.abc import Mapping
from typing import Any

from boundarylens.classifier import Classifier
from boundarylens.errors import BoundaryLensError
from boundarylens.models.load import load_model
from boundarylens.results.wording import distinct_names


def named_groups(models: Any, *, groups: bool) -> dict[str, list[Classifier]]:
    if not isinstance(models, Mapping | list | tuple) or not models:
        raise BoundaryLensError("pass the models as a list, or as a dict from names to models")
    entries = models.values() if isinstance(models, Mapping) else models
    nested = (each if groups and isinstance(each, list | tuple) else [each] for each in entries)
    loaded = [[load_model(model) for model in group] for group in nested]
    if not all(loaded):
        raise BoundaryLensError("a group of models is empty; give each at least one")
    names = map(str, models) if isinstance(models, Mapping) else (g[0].name for g in loaded)
    return dict(zip(distinct_names(names), loaded))
