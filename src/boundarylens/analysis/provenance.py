"""What it takes to repeat an analysis: its command, data, models and versions."""

import platform
import sys
from collections.abc import Mapping, Sequence

import numpy as np

from boundarylens.analysis.subjects import Subject
from boundarylens.environment import COMMAND
from boundarylens.report.privacy import shown_command, shown_value
from boundarylens.version import __version__

_LIBRARIES = ("numpy", "scipy", "torch", "onnxruntime", "sklearn", "timm", "transformers")
_RECIPE_SEEDS = {"seed": "initial weights", "data_seed": "order", "sample_seed": "subset and noise"}


def provenance(subjects: Sequence[Subject], options: Mapping[str, object]) -> dict[str, str]:
    """`options` are the keyword arguments of `analyze`."""
    names = ", ".join(each.name for each in subjects)
    keywords = ", ".join(f"{key}={value!r}" for key, value in options.items())
    return {
        "command": shown_command(COMMAND.get())
        or f"boundarylens.analyze({keywords}) in Python, on {names}",
        "data": _data(subjects[0]),
        "boundarylens": __version__,
        **{key: str(value) for key, value in options.items()},
        "python": platform.python_version(),
        **{name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules},
    }


def _data(subject: Subject) -> str:
    titles = {"train": "training " * (len(subject.measured) > 1), "test": "test "}
    counts = " and ".join(f"{len(e):,} {titles[k]}samples" for k, e in subject.measured.items())
    text = f"{counts} in {np.count_nonzero(subject.held_out.counts):,} classes"
    if subject.data is None:
        return text
    samples = subject.data.held_out
    shape = f" of shape {' x '.join(map(str, samples.shape))}" if samples.shape else ""
    return f"{text}; {samples.kind} inputs{shape}; fingerprint {samples.fingerprint()}"


def model_facts(subject: Subject) -> dict[str, str]:
    facts: dict[str, str] = {}
    features = subject.viewed["train"].features
    if subject.classifier:
        facts |= {k: str(getattr(subject.classifier, k)) for k in ("output", "device", "engine")}
    if binding := subject.held_out.binding:
        facts["binding"] = str(binding)
    facts["embedding"] = "none" if features is None else f"{features.shape[1]} features"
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
