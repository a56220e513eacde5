"""Callbacks that record a run from Lightning and from the Hugging Face Trainer."""

import importlib.util
from functools import partial
from typing import Any

import torch

from boundarylens.arguments import checked, is_ours
from boundarylens.data.load import load_data
from boundarylens.extras import require
from boundarylens.files import PathLike
from boundarylens.models.hubs import text_encoder
from boundarylens.recording.recorder import Recorder

_ACCURACY_KEYS = ("train_acc_epoch", "train_accuracy_epoch", "train_acc", "train_accuracy")


@checked
def lightning_callback(path: PathLike, data: Any, **options: Any) -> Any:
    """Make a Lightning callback that records a run after each epoch.

    Epochs are counted as finished, from 1. An accuracy that you log as `train_acc` is stored too.
    It needs the `lightning` extra.

    Args:
        path: The folder of the run.
        data: The data before augmentation, as anything that `load_data` takes.
        **options: Any of `Recorder`'s options, such as `mean` and `std`.

    Returns:
        A callback for the Trainer's `callbacks`.

    Examples:
        >>> import boundarylens as bl
        >>> callback = bl.lightning_callback("runs/mine", data, mean=0.3)  # doctest: +SKIP
        >>> lightning.Trainer(callbacks=[callback]).fit(module, loader)  # doctest: +SKIP
    """
    _check_data(data)
    older = not importlib.util.find_spec("lightning") and importlib.util.find_spec(
        "pytorch_lightning"
    )
    package = "pytorch_lightning" if older else "lightning.pytorch"
    base = require(package, extra="lightning", purpose="the Lightning callback").Callback

    class RecordingCallback(base):  # type: ignore[valid-type, misc]
        def on_train_start(self, trainer: Any, module: Any) -> None:
            defaults: dict[str, Any] = {"resume": bool(trainer.ckpt_path)}
            self.recorder = Recorder(path, data, **defaults | options)

        def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
            if trainer.fast_dev_run:  # a trial must leave the folder free for the real run
                return
            logged = trainer.callback_metrics
            accuracy = next((float(logged[key]) for key in _ACCURACY_KEYS if key in logged), None)
            epoch = trainer.current_epoch + 1
            last = epoch == trainer.max_epochs or trainer.should_stop
            self.recorder.record(_forwarding(module), epoch, accuracy=accuracy, last=last)

        def teardown(self, trainer: Any, module: Any, stage: str) -> None:
            if hasattr(self, "recorder"):
                self.recorder.close()

        on_exception = teardown

        def __reduce__(self) -> Any:
            """A strategy that spawns processes pickles it, and its class is local."""
            return partial(lightning_callback, **options), (path, data)

    return RecordingCallback()


def _check_data(data: Any) -> None:
    """Files are read when training starts, but the library's own objects cost nothing to try."""
    if is_ours(type(data)):
        load_data(data)


def _forwarding(module: Any) -> Any:
    """A LightningModule without forward() stands for the one network that it holds."""
    owner = next(base for base in type(module).__mro__ if "forward" in vars(base))
    networks = [child for child in module.children() if list(child.parameters())]
    return networks[0] if owner.__name__ == "LightningModule" and len(networks) == 1 else module


@checked
def trainer_callback(path: PathLike, data: Any, **options: Any) -> Any:
    """Make a callback that records a run from a Hugging Face `Trainer`.

    It records at the start, and after each epoch and each evaluation. Texts go through the
    Trainer's own tokenizer. It needs the `hf` extra.

    Args:
        path: The folder of the run.
        data: The data before augmentation or tokenisation, as anything that `load_data` takes.
        **options: Any of `Recorder`'s options, such as `budget`.

    Returns:
        A callback for the Trainer's `callbacks`.

    Examples:
        >>> import boundarylens as bl
        >>> trainer.add_callback(bl.trainer_callback("runs/mine", data))  # doctest: +SKIP
        >>> trainer.train()  # doctest: +SKIP
    """
    _check_data(data)
    base = require("transformers", extra="hf", purpose="the Trainer callback").TrainerCallback

    class RecordingCallback(base):  # type: ignore[valid-type, misc]
        recorder: Recorder | None = None

        def on_train_begin(self, args: Any, state: Any, control: Any, **context: Any) -> None:
            defaults: dict[str, Any] = {"resume": state.global_step > 0}
            if hasattr(tokenizer := context.get("processing_class"), "pad_token_id"):
                defaults["transform"] = text_encoder(tokenizer)
            self.recorder, self._step = Recorder(path, data, **defaults | options), -1
            self.on_epoch_end(args, state, control, **context)

        def on_epoch_end(self, args: Any, state: Any, control: Any, **context: Any) -> None:
            if self.recorder is not None and state.global_step != self._step:
                self._step = state.global_step
                model: torch.nn.Module = context["model"]
                last = state.global_step >= state.max_steps
                self.recorder.record(model, round(state.epoch or 0, 6), last=last)

        on_evaluate = on_epoch_end

        def on_train_end(self, args: Any, state: Any, control: Any, **context: Any) -> None:
            if self.recorder is not None:
                self.recorder.close()
                self.recorder = None

    return RecordingCallback()
