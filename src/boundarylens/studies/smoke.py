"""A study cut to a few steps and samples, to see that all of it works."""

from typing import Any

from boundarylens.studies.spec import Measuring, Study
from boundarylens.training.optimizers import SGD_RATE
from boundarylens.training.recipe import Recipe

_RECIPE = {"epochs": 1, "steps_per_epoch": 2, "batch_size": 4, "subset": 40}
_RECIPE |= {"record_train": 20, "record_test": 10}
_PROTOCOL = {"agreement_triplets": 10, "fragmentation_triplets": 10, "margin_samples": 10}
_PROTOCOL |= {"uniformity_triplets": 1, "test_samples": 10, "resolution": 3}


def short_study(study: Study) -> Study:
    small: dict[str, Any] = study.protocol.model_dump() | _PROTOCOL
    return study.model_copy(update={"seeds": study.seeds[:1], "protocol": Measuring(**small)})


def short_recipe(recipe: Recipe) -> Recipe:
    """The rate shrinks with the batch, or a sound recipe could overflow in its first steps."""
    share = min(1, _RECIPE["batch_size"] / recipe.batch_size)
    rate = recipe.lr or (SGD_RATE if recipe.optimizer == "sgd" and not recipe.lr_search else None)
    search = [share * each for each in recipe.lr_search]
    return recipe.replace(**_RECIPE, lr=rate and share * rate, lr_search=search)
