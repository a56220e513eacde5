"""Callbacks that record a run from Lightning and from the Hugging Face Trainer."""

import importlib.util
from functools import partial
from typing import Any

import torch

from boundarylens.extras import require
from boundarylens.files import PathLike
from boundarylens.models.hubs import text_encoder
from boundarylens.recording.recorder import Recorder

_ACCURACY_KEYS = ("train_acc_epoch", "train_accuracy_epoch", "train_acc", "train_accuracy")


def lightning_callback(path: PathLike, data: Any, **options: Any) -> Any:
    """A Lightning callback that records after each epoch. It takes `Recorder`'s arguments.

    Epochs are counted as finished, from 1. An accuracy logged as train_acc is kept too.
    """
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


def _forwarding(module: Any) -> Any:
    """A LightningModule without forward() stands for the one network that it holds."""
    owner = next(base for base in type(module).__mro__ if "forward" in vars(base))
    networks = [child for child in module.children() if list(child.parameters())]
    return networks[0] if owner.__name__ == "LightningModule" and len(networks) == 1 else module


def trainer_callback(path: PathLike, data: Any, **options: Any) -> Any:
    """A `transformers.Trainer` callback that records at the start, and after each epoch and
    evaluation. It takes `Recorder`'s arguments; texts go through the Trainer's own tokenizer.
    """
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
