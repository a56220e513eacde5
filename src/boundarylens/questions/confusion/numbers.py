"""The confusions as plain JSON values. docs/formats.md describes them."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from boundarylens.embedding.evolution import PairSnapshot
from boundarylens.embedding.forecast import Forecast
from boundarylens.embedding.interference import Pair
from boundarylens.questions.confusion.result import ModelContent, PairView


def numbers(models: Sequence[ModelContent]) -> dict[str, Any]:
    first, *others = map(_model, models)
    return first | {"other_models": others}


def _model(model: ModelContent) -> dict[str, Any]:
    views = {view.classes: view for view in model.pairs}
    accuracy = {split: model.accuracy.get(split) for split in ("train", "test")}
    return {
        "accuracy": {split: each and each.value for split, each in accuracy.items()},
        "accuracy_interval": {split: each and each.interval for split, each in accuracy.items()},
        "balanced_accuracy": dict(zip(("value", "low", "high"), model.balanced_accuracy)),
        "sample_count": {split: each and each.count for split, each in accuracy.items()},
        "pairs": [
            _pair(model, pair, views.get(pair)) for pair in dict.fromkeys([*model.ranked, *views])
        ],
        "checkpoints": [asdict(checkpoint) for checkpoint in model.checkpoints],
        "forecasts": [
            {"epoch": checkpoint and checkpoint.epoch, **forecast_numbers(found)}
            for checkpoint, found in model.forecasts
        ],
        "hard_samples": {split: model.hard_records(split) for split in model.hard},
    }


def forecast_numbers(found: Forecast) -> dict[str, Any]:
    return {key: getattr(found, key) for key in ("measure", "value", "low", "high")}


def _pair_numbers(model: ModelContent, pair: Pair) -> dict[str, Any]:
    low, high = model.interference.interval(*pair)
    return {
        "classes": [model.class_names[index] for index in pair],
        "indices": pair,
        "errors": model.interference.errors(*pair),
        "rate": model.interference.rate(*pair),
        "low": low,
        "high": high,
    }


def _pair(model: ModelContent, pair: Pair, view: PairView | None) -> dict[str, Any]:
    numbers = _pair_numbers(model, pair)
    if view and view.snapshots:
        numbers |= snapshot_numbers(view.snapshots[-1], whole=view.followed)
        if view.followed and model.checkpoints:
            numbers["timeline"] = [snapshot_numbers(each, whole=False) for each in view.snapshots]
    return numbers


def snapshot_numbers(snapshot: PairSnapshot, *, whole: bool) -> dict[str, Any]:
    """With every eigenvalue if `whole`, and otherwise the first three."""
    spectrum = snapshot.spectrum
    names = ("rank", "tolerance", "effective_rank", "condition_number", "first_component_accuracy")
    return {
        "spectrum": {
            "eigenvalues": spectrum.eigenvalues[: None if whole else 3],
            "explained_variance": spectrum.explained_variance[:3],
            **{name: getattr(spectrum, name) for name in names},
        },
        "complexity": asdict(snapshot.complexity),
    }
