"""Every way to arrive at a torch module: the zoo, runs, the hubs, and files."""

import math
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from boundarylens.environment import environment
from boundarylens.errors import BoundaryLensError, explained, unknown
from boundarylens.models import hubs
from boundarylens.models.options import PICKLE_RISK, ModelOptions
from boundarylens.models.resizing import Resize, to_square
from boundarylens.models.torch_module import TorchClassifier
from boundarylens.models.torch_state import own_random_state, private_copy, seed_torch, unwrapped
from boundarylens.models.weights import State, find_state, load_state, read_checkpoint
from boundarylens.runs.run import Run, names_run, open_reference
from boundarylens.zoo import Architecture
from boundarylens.zoo.patches import PATCH

_DTYPES = {name: getattr(torch, name) for name in ("float32", "bfloat16", "float16")}


@contextmanager
def building() -> Iterator[None]:
    """Initial weights are the same every time, and are not drawn from the user's generator."""
    with own_random_state(torch.device("cpu")):
        seed_torch(0, torch.device("cpu"))
        yield


def _run_of(weights: Any) -> tuple[Run, Any] | None:
    return open_reference(weights) if names_run(weights) else None


def _state(options: ModelOptions) -> State:
    weights = options.weights
    if isinstance(weights, Mapping):
        return find_state(weights, "weights=")
    origin = _run_of(weights)
    file = origin[0].weights_file(origin[1]) if origin else Path(weights).expanduser()
    return find_state(read_checkpoint(file, options.allow_pickle), file)


def from_module(
    module: nn.Module, options: ModelOptions, *, owned: bool = False, **adapter: Any
) -> TorchClassifier:
    """Unless the module is `owned` by us, weights and casts go to a copy."""
    origin = _run_of(options.weights)
    if origin:
        options = _with_run_defaults(options, *origin, resizes=adapter.get("resize") is not None)
        adapter["resize"] = adapter.get("resize") or _resize_of(origin[0])
    module = unwrapped(module)
    if not owned and (options.weights is not None or options.dtype):
        names = {id(part): name for name, part in module.named_modules()}
        options = replace(options, head=names.get(id(options.head), options.head))
        module = private_copy(module)
    if options.weights is not None:
        source = "weights=" if isinstance(options.weights, Mapping) else options.weights
        load_state(module, _state(options), source)
    if options.dtype:
        if options.dtype not in _DTYPES:
            raise unknown("dtype", options.dtype, _DTYPES)
        module.to(_DTYPES[options.dtype])
    architecture = getattr(module, "architecture", None)
    name = architecture.name if isinstance(architecture, Architecture) else type(module).__name__
    classifier = TorchClassifier(
        module,
        options.name or name,
        options.preprocessing(adapter.pop("resize", None)),
        head=options.head,
        output=options.output,
        device=options.device,
        class_names=options.names,
        accelerate=options.accelerate,
        scores=options.scores,
        **adapter,
    )
    classifier.origin = origin
    return classifier


def _resize_of(run: Run) -> Resize | None:
    recipe = run.notes.get("recipe")
    side = recipe.get("image_size") if isinstance(recipe, dict) and "engine" in run.notes else None
    return to_square(side, len(run.manifest["mean"])) if side else None


def _with_run_defaults(
    options: ModelOptions, run: Run, checkpoint: Any, *, resizes: bool
) -> ModelOptions:
    if run.manifest["needs_transform"] and options.transform is None and not resizes:
        raise BoundaryLensError(
            f"{run.path} was recorded with a transform, which a run cannot store; "
            f"pass it again: load_model(model, weights={str(run.path)!r}, transform=...)"
        )
    is_last = checkpoint == run.checkpoint()
    return options.with_defaults(
        **{key: run.manifest[key] for key in ("mean", "std", "head", "output")},
        scores=run.manifest.get("scores"),
        class_names=run.class_names,
        name=run.name if is_last else f"{run.name}@{checkpoint.epoch:g}",
    )


def from_run(reference: str, options: ModelOptions) -> TorchClassifier:
    options.refuse("a run", "weights", "width")
    run = open_reference(reference)[0]
    if run.manifest["architecture"] is None:
        raise BoundaryLensError(
            f"{run.path} holds the weights of your own architecture, but not its code; name it: "
            f"file.py:factory --weights {reference}, or load_model(net, weights={reference!r})"
        )
    stored = run.manifest["architecture"]
    with building():
        module = Architecture(**stored | {"input_shape": tuple(stored["input_shape"])}).build()
    return from_module(module, replace(options, weights=reference), owned=True)


def from_zoo(name: str, options: ModelOptions) -> TorchClassifier:
    architecture = Architecture(name, width=options.width)
    if options.weights is None:
        raise BoundaryLensError(
            f"{name} names an architecture, which needs weights; pass --weights (weights=), or "
            "make an untrained network with build_network"
        )
    architecture = _fitted(architecture, _state(options))
    if _run_of(options.weights) is None:
        options = options.with_defaults(name=name)
    with building():
        return from_module(architecture.build(), options, owned=True)


def _fitted(architecture: Architecture, state: State) -> Architecture:
    """The input shape and the class count that these weights were trained for."""

    def ending(suffix: str) -> Any:
        return next((value for key, value in state.items() if key.endswith(suffix)), None)

    if (head := ending("linear.weight")) is not None:
        architecture = replace(architecture, classes=len(head))
    if architecture.name == "fc":
        first = ending("features.1.weight")
        return architecture if first is None else replace(architecture, input_shape=first.shape[1:])
    fan_ins = [value.shape[1] for value in state.values() if getattr(value, "ndim", 0) == 4]
    positions, tokens = ending("positions"), ending("tokens.2.bias")
    patches = len(positions) - 1 if positions is not None else 64 if tokens is None else len(tokens)
    side = PATCH * math.isqrt(patches)
    # Files need not keep the layers' order, so the first convolution is found by its name.
    stems = ("patches.project.weight", "features.0.weight", "features.0.0.weight")
    stem = next(
        (each for each in (*map(ending, stems), state.get("conv1.weight")) if each is not None),
        None,
    )
    channels = min(fan_ins, default=3) if stem is None else stem.shape[1]
    return replace(architecture, input_shape=(channels, side, side))


def from_hub(source: str, options: ModelOptions) -> TorchClassifier:
    options.refuse(source, "width")
    hub, _, name = source.partition(":")
    with building():
        if hub == "hf":
            found = hubs.from_hugging_face(name, options)
        else:
            found = hubs.from_timm(
                name, options, None if options.weights is None else _state(options)
            )
    named = found.options.with_defaults(
        name=Path(name).resolve().name if Path(name).is_dir() else name
    )
    classifier = from_module(found.module, named, owned=True, resize=found.processor)
    classifier.class_aliases = found.aliases
    return classifier


def from_file(path: Path, options: ModelOptions) -> TorchClassifier:
    """TorchScript, an export, or a whole pickled module."""
    options.refuse(path.name, "width")
    options = options.with_defaults(name=path.name)
    with explained(f"cannot read {path}", "check that it is a whole model file"):
        if path.suffix.lower() == ".pt2":
            return _from_export(path, options)
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                is_script = any(name.endswith("constants.pkl") for name in archive.namelist())
            if is_script:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    module = torch.jit.load(path, map_location="cpu")
                return from_module(module, options, owned=True)
    content = read_checkpoint(path, options.allow_pickle)
    parts = content.values() if isinstance(content, Mapping) else [content]
    if (module := next((part for part in parts if isinstance(part, nn.Module)), None)) is None:
        raise BoundaryLensError(
            f"{path} holds weights but no architecture; name one, as in "
            f"resnet20 --weights {path} or file.py:factory --weights {path}"
        )
    return from_module(module, options, owned=True)


def _from_export(path: Path, options: ModelOptions) -> TorchClassifier:
    with zipfile.ZipFile(path) as archive:
        names = [Path(name).name for name in archive.namelist()]
    # These members are unpickled, or loaded as compiled code, whatever torch.load is told.
    holds_code = any(
        n.startswith(("custom_obj_", "opaque_obj_")) or n.endswith(".so") for n in names
    )
    if holds_code and not options.allow_pickle:
        raise BoundaryLensError(f"{path} holds Python objects or compiled code, and {PICKLE_RISK}")
    forced = {} if options.allow_pickle else {"TORCH_FORCE_WEIGHTS_ONLY_LOAD": "1"}
    with environment(forced), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.export.load(path)
    first = program.graph_signature.user_inputs[0]
    batch = next(node for node in program.graph.nodes if node.name == first).meta["val"].shape[0]
    fixed = batch if isinstance(batch, int) else None
    return from_module(program.module(), options, owned=True, fixed_batch=fixed)
