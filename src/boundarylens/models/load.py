"""The one place that turns a source into a Classifier."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from boundarylens import zoo
from boundarylens.arguments import checked, described
from boundarylens.classifier import Classifier
from boundarylens.errors import BoundaryLensError, explained
from boundarylens.inputs import note_inputs
from boundarylens.models.boosters import as_estimator, is_booster, read_booster
from boundarylens.models.estimators import EstimatorClassifier
from boundarylens.models.factories import call_factory
from boundarylens.models.functions import FunctionClassifier
from boundarylens.models.keras_model import KerasClassifier, is_keras
from boundarylens.models.onnx_graph import OnnxClassifier
from boundarylens.models.options import PICKLE_RISK, ModelOptions, parse_model
from boundarylens.models.preprocessing import Channels
from boundarylens.results.thresholds import check_threshold
from boundarylens.runs.run import names_run

_PICKLES = (".joblib", ".pkl", ".pickle", ".sav")
_OTHER_FORMATS = {
    **{".tflite": "TensorFlow Lite", ".pb": "TensorFlow", ".h5": "Keras", ".keras": "Keras"},
    **{".mlmodel": "Core ML", ".engine": "TensorRT", ".pte": "ExecuTorch", ".cbm": "CatBoost"},
    **{".gguf": "GGUF", ".pmml": "PMML", ".xml": "OpenVINO"},
}


@checked
def load_model(
    source: Any,
    *,
    weights: Any = None,
    mean: Channels = None,
    std: Channels = None,
    transform: Callable[[Any], Any] | None = None,
    head: Any = None,
    output: str | None = None,
    threshold: float | None = None,
    device: str = "auto",
    dtype: str | None = None,
    width: float | None = None,
    name: str | None = None,
    class_names: Sequence[str] | None = None,
    allow_pickle: bool = False,
    accelerate: bool = True,
    scores: str | int | None = None,
    cache: str | os.PathLike[str] | None = None,
) -> Classifier:
    """Load a model of any supported kind, with its preprocessing.

    Every function that takes a model calls this, so you need it only to give options, or to load a
    model once for several uses. Each batch goes through `transform` and then `(x - mean) / std`. A
    module that you pass is never changed.

    Args:
        source: The model. It may be a torch module, a Keras model, a fitted scikit-learn estimator,
            a LightGBM or XGBoost booster, a function of a batch, or a `Run`. A string names an
            ONNX, TorchScript, .pt2 or booster file, a run ("RUN", "RUN@40", "RUN@99.5%" or
            "RUN@best"), "file.py:factory", "timm:name", "hf:org/name", or an architecture of
            `build_network`.
        weights: The weights for a torch module, as a file, a state dict or a run.
        mean: The mean to subtract, as one number or one for each channel. Images are on a scale
            from 0 to 1.
        std: The standard deviation to divide by, as one number or one for each channel.
        transform: A function that is applied to each batch before `mean` and `std`.
        head: The final layer or its name, if it is not found by itself. Its input is the embedding.
        output: Whether the model gives "logits", "probabilities" or "labels". By default that is
            read from some of the samples.
        threshold: The probability from which a model of two classes predicts its second one, as in
            `predict_proba(x)[:, 1] >= threshold`. It holds for every result.
        device: Where a torch module runs. "auto" takes CUDA or MPS if there is one.
        dtype: The precision of a copy to run instead: "bfloat16", "float16" or "float32".
        width: The width of an architecture of `build_network`.
        name: The model's name in results and figures.
        class_names: The name of each of the model's outputs, if their order is not the data's.
        allow_pickle: Whether to accept a pickled model, whose loading can run any code.
        accelerate: Whether a faster, checked copy of a torch module may answer in its place.
        scores: The key or position of the class scores, if the model returns several things.
        cache: A folder that keeps the features and scores of each sample, so that later calls and
            commands need not compute them again. It serves torch and ONNX models.

    Returns:
        A `Classifier`.

    Examples:
        >>> import boundarylens as bl
        >>> net = bl.build_network("cnn", (1, 28, 28), width=4)
        >>> bl.load_model(net, mean=0.29, std=0.35, name="mine", device="cpu")
        <Classifier 'mine' on cpu>
    """
    given: dict[str, Any] = locals() | {"device": str(device)}
    options = ModelOptions(**{each.name: given[each.name] for each in fields(ModelOptions)})
    note_inputs(source, None if isinstance(weights, Mapping) else weights)
    if isinstance(source, str | os.PathLike):
        text, options = parse_model(os.fspath(source), options)
        model = _from_text(text, options)
    else:
        model = _from_object(source, options)
    if options.threshold is not None:
        model = model._at_threshold(check_threshold(options.threshold))
    if cache is not None:
        model.cache = Path(cache).expanduser().absolute()
    return model


def _torch_sources() -> Any:
    """Imported on demand, so that other frameworks' models do not wait for torch."""
    from boundarylens.models import torch_sources

    return torch_sources


def _from_object(source: Any, options: ModelOptions) -> Classifier:
    if isinstance(source, Classifier):
        loaded: tuple[str, ...] = (
            "weights",
            "mean",
            "std",
            "transform",
            "head",
            "output",
            "dtype",
            "class_names",
        )
        loaded += ("scores",)
        options.refuse("a model that is already loaded", *loaded)
        if not options.accelerate and getattr(source, "_accelerate", False):
            raise BoundaryLensError("pass accelerate=False where the model is first loaded")
        return source if options.name is None else source._with(name=options.name)
    torch = sys.modules.get("torch")
    if torch and isinstance(source, torch.nn.Module):
        options.refuse("a module", "width")
        return _torch_sources().from_module(source, options)
    if is_booster(source):
        return EstimatorClassifier(as_estimator(source), options)
    if is_keras(source):
        return KerasClassifier(source, options)
    if hasattr(source, "predict") and (
        hasattr(source, "get_params") or hasattr(source, "classes_")
    ):
        return EstimatorClassifier(source, options)
    if hasattr(source, "fit_predict") and not isinstance(source, type):
        raise BoundaryLensError(
            f"this {type(source).__name__} has no predict(), so it cannot judge new points; "
            "fit a LocalOutlierFactor with novelty=True, or pass a classifier"
        )
    if callable(source) and not isinstance(source, type):
        return FunctionClassifier(source, options)
    what = "a class" if isinstance(source, type) else described(source)
    raise BoundaryLensError(
        f"cannot use {what} as a model; "
        "pass a torch module, a fitted estimator, a function of a batch, or a path"
    )


def _from_text(text: str, options: ModelOptions) -> Classifier:
    path = Path(text).expanduser()
    if names_run(text) and not (text in zoo.NAMES and options.weights):
        return _torch_sources().from_run(text, options)
    if text in zoo.NAMES:
        return _torch_sources().from_zoo(text, options)
    if text.startswith(("timm:", "hf:")):
        return _torch_sources().from_hub(text, options)
    if path.is_file():
        return _from_file(path, options)
    if text.rpartition(":")[2].isidentifier() and ":" in text:
        with _torch_sources().building():
            built = call_factory(text)
        name = None if names_run(options.weights) else Path(text).name
        return _from_object(built, options.with_defaults(name=name))
    if path.is_dir():
        raise BoundaryLensError(
            f"the folder {text} is not a run; use hf:{text} for a Hugging Face model, "
            "or `boundarylens import` for a folder of checkpoints"
        )
    raise BoundaryLensError(
        f"there is no model {text!r}; pass an existing file or run, file.py:factory, timm:name, "
        f"hf:org/name, or a zoo name ({', '.join(zoo.NAMES)})"
    )


def _from_file(path: Path, options: ModelOptions) -> Classifier:
    suffix = path.suffix.lower()
    if suffix == ".onnx":
        return OnnxClassifier(path, options)
    if suffix == ".py":
        raise BoundaryLensError(f"name the function that builds the model, as in {path}:build")
    if (booster := read_booster(path)) is not None:
        return _from_object(booster, options.with_defaults(name=path.name))
    if suffix in _OTHER_FORMATS:
        raise BoundaryLensError(
            f"{path} is a {_OTHER_FORMATS[suffix]} model, which is not read; convert it to ONNX, "
            "or load it with its own library and pass the model or a function of a batch"
        )
    if suffix not in _PICKLES:
        return _torch_sources().from_file(path, options)
    if not options.allow_pickle:
        raise BoundaryLensError(f"{path} is a pickle, and {PICKLE_RISK}")
    import joblib

    with explained(f"cannot read {path}", "check that it is whole, and its library installed"):
        content = joblib.load(path)
    return _from_object(content, options.with_defaults(name=path.name))
