"""Callbacks that record a run from Lightning and from the Hugging Face Trainer."""

import importlib.util
from functools import partial
from typing import Any

import torch

from boundarylens.arguments import checked, is_ours
from boundarylens.data.load import load_data
from boundarylens.extras import require
from boundarylens.files import PathLike
from boundarylens.models.hubs import image_processor, text_encoder
from boundarylens.models.processors import Processor
from boundarylens.recording.distributed import is_sharded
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
        """Records an epoch once the next starts or the training ends.

        Only then has the module logged its accuracy, and early stopping decided.
        """

        recorder: Recorder | None = None
        _finished: int | None = None

        def on_train_start(self, trainer: Any, module: Any) -> None:
            if trainer.fast_dev_run:  # a trial must leave the folder free for the real run
                return
            defaults: dict[str, Any] = {"resume": bool(trainer.ckpt_path)}
            self.recorder, self._finished = Recorder(path, data, **defaults | options), None
            # First, as a callback such as weight averaging changes the weights in those hooks.
            trainer.callbacks = [self, *(each for each in trainer.callbacks if each is not self)]

        def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
            self._finished = trainer.current_epoch + 1

        def on_train_epoch_start(self, trainer: Any, module: Any) -> None:
            self._record(trainer, module, last=False)

        def on_train_end(self, trainer: Any, module: Any) -> None:
            self._record(trainer, module, last=True)

        def on_exception(self, trainer: Any, module: Any, exception: BaseException) -> None:
            try:
                if not is_sharded(module):  # the other ranks may never come
                    self._record(trainer, module, last=True)
            finally:
                self.teardown(trainer, module, "fit")

        def teardown(self, trainer: Any, module: Any, stage: str) -> None:
            if self.recorder is not None:
                self.recorder.close()
                self.recorder = None

        def _record(self, trainer: Any, module: Any, last: bool) -> None:
            epoch, self._finished = self._finished, None
            if self.recorder is None or epoch is None:
                return
            logged = trainer.callback_metrics
            accuracy = next((float(logged[key]) for key in _ACCURACY_KEYS if key in logged), None)
            self.recorder.record(_forwarding(module), epoch, accuracy=accuracy, last=last)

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


def _image_processor(own: Any, model: Any, options: dict[str, Any]) -> Processor | None:
    """The Trainer's, for images, unless the user has said how to prepare them."""
    own = getattr(own, "image_processor", own)
    is_for_images = any("ImageProcess" in base.__name__ for base in type(own).__mro__)
    if not is_for_images or any(
        options.get(key) is not None for key in ("mean", "std", "transform")
    ):
        return None
    return image_processor(own, getattr(model, "config", None))


@checked
def trainer_callback(path: PathLike, data: Any, **options: Any) -> Any:
    """Make a callback that records a run from a Hugging Face `Trainer`.

    It records at the start, and after each epoch and each evaluation. Texts and images go
    through the Trainer's own tokenizer or image processor. It needs the `hf` extra.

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
            elif processor := _image_processor(tokenizer, context["model"], options):
                defaults |= {"transform": processor, "mean": processor.mean, "std": processor.std}
            self.recorder, self._recorded = Recorder(path, data, **defaults | options), (-1, False)
            # A restored model is the run's end for now, whatever was recorded after it.
            self._record(state, context["model"], last=state.global_step > 0)
            self.recorder.resume = True  # an optimizer may change the weights for an evaluation

        def on_epoch_end(self, args: Any, state: Any, control: Any, **context: Any) -> None:
            self._record(state, context["model"], last=control.should_training_stop)

        def on_evaluate(self, args: Any, state: Any, control: Any, **context: Any) -> None:
            # With these, early stopping may end it and load another model before the next hook.
            unannounced = (args.eval_strategy, args.save_strategy) == ("epoch", "best")
            self._record(state, context["model"], last=control.should_training_stop or unannounced)

        def on_save(self, args: Any, state: Any, control: Any, **context: Any) -> None:
            if control.should_training_stop:  # early stopping decided after this callback's turn
                self._record(state, context["model"], last=True)

        def _record(self, state: Any, model: torch.nn.Module, last: bool) -> None:
            if self.recorder is not None and (state.global_step, last) > self._recorded:
                self._recorded = state.global_step, last
                self.recorder.record(model, round(state.epoch or 0, 6), last=last)

        def on_train_end(self, args: Any, state: Any, control: Any, **context: Any) -> None:
            if not args.load_best_model_at_end:  # or it is an earlier model by now
                self._record(state, context["model"], last=True)
            if self.recorder is not None:
                self.recorder.close()
                self.recorder = None

    return RecordingCallback()
