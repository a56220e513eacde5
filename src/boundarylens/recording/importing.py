"""A folder of checkpoints that someone already has, as a run."""

import re
from pathlib import Path
from typing import Any

from boundarylens.data.labels import natural_key
from boundarylens.errors import BoundaryLensError, listing, warn
from boundarylens.files import PathLike
from boundarylens.models.load import load_model
from boundarylens.models.torch_module import TorchClassifier
from boundarylens.progress import progress_bar
from boundarylens.recording.recorder import Recorder
from boundarylens.runs.run import Run

_SUFFIXES = (".pt", ".pth", ".th", ".ckpt", ".tar", ".bin", ".safetensors")
_IN_A_FOLDER = ("model.safetensors", "pytorch_model.bin")  # as the Hugging Face Trainer saves
_MODEL_OPTIONS = "mean std transform head output device dtype width class_names allow_pickle"


def checkpoint_files(folder: Path) -> list[tuple[int, Path]]:
    """Each checkpoint with the epoch in its name, in order. Those without one are passed over."""
    found = {}
    for path in sorted(folder.glob("[!.]*"), key=lambda each: natural_key(each.name)):
        inner = [path / name for name in _IN_A_FOLDER if (path / name).is_file()]
        if inner or (path.is_file() and path.suffix.lower() in _SUFFIXES):
            found[path.name] = (inner or [path])[0]
    if not found:
        raise BoundaryLensError(
            f"{folder} holds no checkpoints ({listing(_SUFFIXES)}); check the path"
        )
    epochs = _epochs(list(found))
    if skipped := [name for name in found if name not in epochs]:
        warn(f"passing over {listing(skipped)}: no epoch in the name")
    if len(set(epochs.values())) < len(epochs) or not epochs:
        raise BoundaryLensError(
            f"cannot tell the epochs from the names {listing(found)}; "
            "name the files like epoch_1.pt, epoch_2.pt, one for each epoch"
        )
    return sorted((epoch, found[name]) for name, epoch in epochs.items())


def _epochs(names: list[str]) -> dict[str, int]:
    """The number after "epoch" or, failing that, the first number that differs between names."""
    marked = {
        n: re.search(r"(?<![a-z])(?:epoch|ep|e)[-_= ]?(\d+)", n, re.IGNORECASE) for n in names
    }
    if any(marked.values()):
        return {name: int(match[1]) for name, match in marked.items() if match}
    numbers = {n: list(map(int, re.findall(r"\d+", n))) for n in names}
    length = max(map(len, numbers.values()))
    full = {name: found for name, found in numbers.items() if len(found) == length}
    for place in range(length):
        if len({found[place] for found in full.values()}) == len(full):
            return {name: found[place] for name, found in full.items()}
    return {}


def import_checkpoints(
    folder: PathLike, out: PathLike, model: Any, data: Any, **options: Any
) -> Run:
    """Record each checkpoint in `folder`, in order of epoch, into the run `out`.

    `model` is the architecture, as `load_model` takes it. `options` are `load_model`'s and
    `Recorder`'s. Run again, it adds the epochs that are new.
    """
    files = checkpoint_files(Path(folder).expanduser())
    loading = {key: options.pop(key) for key in _MODEL_OPTIONS.split() if key in options}
    recorder = None
    try:
        with progress_bar("Importing", len(files), "checkpoints") as bar:
            for epoch, file in files:
                loaded = load_model(model, weights=file, **loading)
                assert isinstance(loaded, TorchClassifier)  # no other kind takes weights
                if recorder is None:
                    steps = loaded.preprocessing
                    own: dict[str, Any] = {"mean": steps.mean, "std": steps.std, "resume": True}
                    own |= {"transform": steps.before_scaling, "class_names": loaded.class_names}
                    own |= {"head": loaded.head_name, "output": loaded.output}
                    recorder = Recorder(out, data, **own | options)
                recorder.record(loaded.module.to(loaded.device), epoch)
                bar.update()
    finally:
        if recorder is not None:
            recorder.close()
    return Run(out)
