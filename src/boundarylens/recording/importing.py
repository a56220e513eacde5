"""A folder of checkpoints that someone already has, as a run."""

from pathlib import Path
from typing import Any

import numpy as np

from boundarylens.arguments import checked
from boundarylens.data.load import load_data
from boundarylens.data.samples import Samples
from boundarylens.embedding.embedding import embed
from boundarylens.errors import BoundaryLensError
from boundarylens.files import PathLike
from boundarylens.models.load import load_model
from boundarylens.models.torch_module import TorchClassifier
from boundarylens.progress import progress_bar
from boundarylens.recording.checkpoint_names import checkpoint_files
from boundarylens.recording.recorder import Recorder
from boundarylens.runs.run import Run, is_run

_MODEL_OPTIONS = "mean std transform head output device dtype width class_names allow_pickle scores"
_CHECKED_SAMPLES = 32


@checked
def import_checkpoints(
    folder: PathLike, out: PathLike, model: Any, data: Any, **options: Any
) -> Run:
    """Turn a folder of checkpoints that you already have into a run.

    If you call it again, it adds the new epochs, and refuses a checkpoint that has changed.

    Args:
        folder: The folder of weight files. The number in each file's name is its epoch.
        out: The folder of the run to write.
        model: The architecture, as a torch module or a string that `load_model` takes.
        data: The data before augmentation, as anything that `load_data` takes.
        **options: The options of `Recorder`, and those by which `load_model` reads a module, such
            as `mean` and `std`.

    Returns:
        The `Run`.

    Examples:
        >>> import boundarylens as bl
        >>> import os, torch
        >>> from sklearn.datasets import load_iris
        >>> net = torch.nn.Linear(4, 3)
        >>> os.mkdir("saved")
        >>> torch.save(net.state_dict(), "saved/epoch-5.pt")
        >>> run = bl.import_checkpoints("saved", "runs/old", net, load_iris(return_X_y=True))
        >>> run.checkpoint().epoch
        5
    """
    if "threshold" in options:
        raise BoundaryLensError(
            "a run stores its logits without a threshold; leave it out, and give it where you use "
            "the run"
        )
    files = checkpoint_files(Path(folder).expanduser())
    loading = {key: options.pop(key) for key in _MODEL_OPTIONS.split() if key in options}
    recorder = None
    try:
        with progress_bar("Importing", len(files), "checkpoints") as bar:
            for epoch, file in files:
                loaded = load_model(model, weights=file, **loading)
                assert isinstance(loaded, TorchClassifier)  # no other kind takes weights
                if recorder is None:
                    loaded = loaded.bind((data := load_data(data)).train, labelled=False)
                    steps = loaded.preprocessing
                    own: dict[str, Any] = {"mean": steps.mean, "std": steps.std}
                    own |= {"transform": steps.before_scaling, "class_names": loaded.class_names}
                    own |= {"head": loaded.head_name, "output": loaded.output}
                    own["scores"] = loading.get("scores")
                    recorder = Recorder(out, data, **own | options)
                    recorded = recorder.run.checkpoints if is_run(out) else []
                if recorded and epoch <= recorded[-1].epoch:
                    _check_unchanged(recorder.run, loaded, data.train, epoch, file)
                else:
                    is_last = file == files[-1][1]
                    recorder.record(loaded.module.to(loaded.device), epoch, last=is_last)
                bar.update()
    finally:
        if recorder is not None:
            recorder.close()
    return Run(out)


def _check_unchanged(
    run: Run, model: TorchClassifier, train: Samples, epoch: int, file: Path
) -> None:
    """By logits, since the run may not have kept the weights. Other devices round otherwise."""
    if all(checkpoint.epoch != epoch for checkpoint in run.checkpoints):
        return
    found = embed(model, train.subset(run.indices()[:_CHECKED_SAMPLES])).logits
    stored = run.embedding(epoch).logits[: len(found)]
    if np.abs(found - stored).max() > 0.02 * np.abs(stored).max():
        raise BoundaryLensError(
            f"{file} is not the model that {run.path} has at epoch {epoch}; use a new folder"
        )
