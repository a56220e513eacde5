"""Recording predecessors from anyone's training loop."""

import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import save

from boundarylens.classifier import Classifier, LinearHead
from boundarylens.data.arrays import Array
from boundarylens.data.load import load_data
from boundarylens.embedding.embedding import Embedding, embed
from boundarylens.errors import BoundaryLensError, explained, warn
from boundarylens.files import PathLike
from boundarylens.limits import check_count, check_seed
from boundarylens.models.preprocessing import Channels, Preprocessing, per_channel
from boundarylens.models.torch_module import TorchClassifier
from boundarylens.recording.logging import Log, send
from boundarylens.recording.retention import MILESTONES, passes_milestone, plan_removals
from boundarylens.recording.stored_samples import StoredSamples
from boundarylens.runs.checkpoint import Checkpoint
from boundarylens.runs.run import Run, is_run
from boundarylens.runs.writer import RunWriter
from boundarylens.version import __version__
from boundarylens.zoo import Architecture

_FAR_APART = 0.25  # between the loop's accuracy and ours; augmentation explains less
_INPUTS_SHARE = 0.25
_RECORD_BYTES = 400
_UNITS = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}


def parse_bytes(size: float | str) -> float:
    """
    >>> parse_bytes("1.5 GB")
    1500000000.0
    """
    match = re.fullmatch(r"\s*(\d+\.?\d*(?:e\+?\d+)?)\s*([kmgt]?)i?b?\s*", str(size).lower())
    if not match:
        raise BoundaryLensError(f"cannot read the budget {size!r}; write it as '500 MB' or '2 GB'")
    return float(match[1]) * _UNITS[match[2]]


def _is_rank_zero() -> bool:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank() == 0
    return os.environ.get("RANK", "0") == "0"


class Recorder:
    """Keeps checkpoints of a torch model as a run, and leaves its training as it is.

    It stores the features and logits of `train_samples` and `test_samples` fixed samples for
    the first checkpoint past each of `milestones`, for a thinning `timeline` of others and for
    the last, and their weights while the `budget` lasts. `log` is a TensorBoard writer or a
    function that takes a dict. With `resume=True`, epochs that the run already has are skipped.
    """

    def __init__(
        self,
        path: PathLike,
        data: Any,
        *,
        mean: Channels = None,
        std: Channels = None,
        transform: Callable[[Any], Any] | None = None,
        head: Any = None,
        output: str | None = None,
        budget: float | str = "1.5 GB",
        train_samples: int = 3000,
        test_samples: int = 1000,
        milestones: Sequence[float] = MILESTONES,
        timeline: int = 50,
        seed: int = 0,
        log: Log | None = None,
        notes: Mapping[str, Any] | None = None,
        resume: bool = False,
    ) -> None:
        self.path = Path(path).expanduser().absolute()
        self._preprocessing = Preprocessing(
            per_channel("mean", mean), per_channel("std", std), transform
        )
        self._head, self._output, self._log = head, output, log
        self._notes, self._resume = dict(notes or {}), resume
        self._budget = parse_bytes(budget)
        self._milestones = [_as_fraction("milestone", value) for value in milestones]
        self._timeline = check_count("timeline", timeline, 0, 100_000)
        counts = (
            check_count("train_samples", train_samples, 2, 10**8),
            check_count("test_samples", test_samples, 0, 10**8),
        )
        self._samples = StoredSamples(load_data(data), counts, check_seed(seed))
        self._writer: RunWriter | None = None
        self.check_accuracy = True
        if _is_rank_zero():
            # Refuse now rather than after an epoch. The ranks may not be known yet, so the
            # lock is only held from the first record on.
            self._open()
            self.close()

    def __enter__(self) -> Self:
        if _is_rank_zero():
            self._open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Let another writer have the run. What was recorded is complete without this."""
        if self._writer is not None:
            self._writer.close()
            self._writer = None

    @property
    def run(self) -> Run:
        return Run(self.path)

    def _open(self) -> RunWriter:
        if self._writer is None:
            fingerprint = self._samples.description()["fingerprint"]
            if is_run(self.path) and self.run.manifest["fingerprint"] != fingerprint:
                raise BoundaryLensError(
                    f"{self.path} already follows other samples; record into a new folder"
                )
            self._writer = RunWriter(self.path)
        return self._writer

    def record(
        self, model: torch.nn.Module, epoch: float, *, accuracy: float | None = None
    ) -> Checkpoint | None:
        """Measure the model and keep it. `accuracy` is the loop's own training accuracy.

        Returns None where nothing was written: on ranks other than zero, and for a skipped epoch.
        """
        if not _is_rank_zero():
            return None
        writer = self._open()
        with explained(f"cannot record epoch {epoch!r}", "pass a number"):
            epoch = int(epoch) if epoch == int(epoch) else float(epoch)
        earlier = self.run.checkpoints if is_run(self.path) else []
        if earlier and epoch <= earlier[-1].epoch:
            if self._resume:
                return None
            raise BoundaryLensError(
                f"{self.path} is already at epoch {earlier[-1].epoch:g}, so epoch {epoch:g} would "
                "overwrite it; record into a new folder, or pass resume=True to carry on"
            )
        reported = None if accuracy is None else _as_fraction("accuracy", accuracy)
        classifier = self._classifier(model)
        embeddings = {name: embed(classifier, part) for name, part in self._samples.splits.items()}
        own = embeddings["train"].accuracy
        checkpoint = Checkpoint(
            # Numbers follow the epochs from 1, so that thinning leaves round epochs.
            number=earlier[-1].number + 1 if earlier else int(epoch == 1),
            epoch=epoch,
            train_accuracy=own,
            test_accuracy=embeddings["test"].accuracy if "test" in embeddings else None,
            reported_accuracy=reported,
            milestone=passes_milestone(own, earlier, self._milestones),
            half_precision=classifier.half_precision,
        )
        self._store(writer, classifier, [*earlier, checkpoint], _feature_arrays(embeddings))
        if reported is not None and abs(reported - own) > _FAR_APART and self.check_accuracy:
            self.check_accuracy = False
            warn(
                f"the loop reports {reported:.1%} training accuracy but the recorder measures "
                f"{own:.1%}; check that it was given the loop's mean, std and transform"
            )
        if self._log is not None:
            send(self._log, checkpoint, embeddings)
        return checkpoint

    def _classifier(self, model: torch.nn.Module) -> TorchClassifier:
        if not isinstance(model, torch.nn.Module):
            raise BoundaryLensError(f"cannot record a {type(model).__name__}; pass a torch module")
        options = {"head": self._head, "output": self._output, "device": None}
        return TorchClassifier(model, type(model).__name__, self._preprocessing, **options)

    def _store(
        self,
        writer: RunWriter,
        classifier: TorchClassifier,
        kept: list[Checkpoint],
        features: dict[str, Array],
    ) -> None:
        feature_bytes = sum(array.nbytes for array in features.values())
        if not is_run(self.path):
            if feature_bytes > (1 - _INPUTS_SHARE) * self._budget:
                raise BoundaryLensError(
                    f"one checkpoint's features take {feature_bytes / 1e6:.3g} MB of a budget of "
                    f"{self._budget / 1e6:.3g} MB; raise budget or lower train_samples"
                )
            self._create(writer, classifier)
        fixed = sum(file.stat().st_size for file in self.path.iterdir() if file.is_file())
        room = self._budget - fixed - _RECORD_BYTES * len(kept)
        weights = _serialised_weights(classifier.module)
        writer.add(kept[-1], features, weights if len(weights) + feature_bytes <= room else None)
        for checkpoint, part in plan_removals(kept, writer.size, room, self._timeline):
            writer.remove(checkpoint, *([("weights",)] if part == "weights" else []))

    def _create(self, writer: RunWriter, classifier: Classifier) -> None:
        matched = {name: classifier.match(part) for name, part in self._samples.splits.items()}
        architecture = getattr(getattr(classifier, "module", None), "architecture", None)
        manifest = {
            "written_by": __version__,
            "class_names": matched["train"].class_names,
            "architecture": asdict(architecture)
            if isinstance(architecture, Architecture)
            else None,
            "mean": self._preprocessing.mean,
            "std": self._preprocessing.std,
            "needs_transform": self._preprocessing.transform is not None,
            "head": getattr(classifier, "head_name", None),
            "output": classifier.output,
            "notes": self._notes,
        }
        contents = self._samples.contents(matched, _INPUTS_SHARE * self._budget)
        with explained("cannot store the notes", "they must be plain JSON values"):
            writer.create(manifest | self._samples.description(), *contents)


def _as_fraction(name: str, value: float) -> float:
    """Loops report accuracy as 0.93 or as 93."""
    number = float(value)
    if not (math.isfinite(number) and 0 <= number <= 100):
        raise BoundaryLensError(f"{name} must be a fraction or a percentage, not {number}")
    return number / 100 if number > 1 else number


def _feature_arrays(embeddings: dict[str, Embedding]) -> dict[str, Array]:
    arrays = {f"{name}.logits": each.logits for name, each in embeddings.items()}
    for name, each in embeddings.items():
        if each.features is not None:
            arrays[f"{name}.features"] = each.features
    if isinstance(head := embeddings["train"].head, LinearHead):
        arrays |= {"head.weight": head.weight, "head.bias": head.bias}
    return arrays


def _serialised_weights(module: torch.nn.Module) -> bytes:
    # Copies, because safetensors refuses tied weights.
    options: dict[str, Any] = {"copy": True, "memory_format": torch.contiguous_format}
    state = module.state_dict()
    return save({k: v.to("cpu", **options) for k, v in state.items() if torch.is_tensor(v)})
