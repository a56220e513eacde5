"""What a report says of a model, beside its numbers."""

import re
import sys
from typing import Any

from boundarylens.inquiry.subjects import Subject
from boundarylens.models.estimator_structure import deciders, steps
from boundarylens.report.captions import counted
from boundarylens.report.privacy import shown_value, without_folders
from boundarylens.results.wording import distinct_names

_RECIPE_SEEDS = {"seed": "initial weights", "data_seed": "order", "sample_seed": "subset and noise"}
_LONGEST_VALUE = 400


def model_facts(subject: Subject) -> dict[str, str]:
    facts: dict[str, str] = {}
    features = subject.viewed["train"].features
    if subject.classifier:
        facts |= {k: str(getattr(subject.classifier, k)) for k in ("output", "device", "engine")}
    if binding := subject.held_out.binding:
        facts["binding"] = str(binding)
    facts["embedding"] = "none" if features is None else f"{features.shape[1]} features"
    if (estimator := getattr(subject.classifier, "estimator", None)) is not None:
        facts |= _estimator_facts(estimator)
    if subject.run is None:
        return facts
    run, checkpoint = subject.run
    facts |= {"run": run.name, "checkpoint": checkpoint.label}
    recipe = run.notes.get("recipe")
    if not isinstance(recipe, dict):
        given = ", ".join(f"{key} = {shown_value(value)}" for key, value in run.notes.items())
        return facts | {"notes": given or "none; Recorder(notes=...) can keep the training seed"}
    seeds = (
        f"{recipe.get('seed') if recipe.get(key) is None else recipe[key]} for the {what}"
        for key, what in _RECIPE_SEEDS.items()
    )
    set_keys = (
        f"{k} = {shown_value(v)}" for k, v in recipe.items() if v and k not in _RECIPE_SEEDS
    )
    return facts | {"training seeds": ", ".join(seeds), "recipe": ", ".join(set_keys)}


def _estimator_facts(estimator: Any) -> dict[str, str]:
    """The parameters of each of its parts, and the libraries that they come from."""
    parts = list({id(each): each for each in (*steps(estimator), *deciders(estimator))}.values())
    packages = dict.fromkeys(type(each).__module__.partition(".")[0] for each in parts)
    versions = (
        f"{'scikit-learn' if name == 'sklearn' else name} {sys.modules[name].__version__}"
        for name in packages
        if hasattr(sys.modules.get(name), "__version__")
    )
    facts = {"libraries": ", ".join(versions)}
    names = distinct_names(type(each).__name__ for each in parts)
    for name, part in zip(names, parts):
        # A pipeline's steps have their own lines.
        given = part.get_params(deep=False) if hasattr(part, "get_params") else {}
        pairs = (f"{key} = {_parameter(value)}" for key, value in given.items() if key != "steps")
        facts[f"parameters of {name}"] = ", ".join(pairs)
    return {key: value for key, value in facts.items() if value}


def _parameter(value: Any) -> str:
    text = shown_value(value) if isinstance(value, str) else without_folders(repr(value))
    text = " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", text).split())
    rest = len(text) - _LONGEST_VALUE
    return text if rest <= 0 else f"{text[:_LONGEST_VALUE]} ... and {counted(rest, 'character')}"
