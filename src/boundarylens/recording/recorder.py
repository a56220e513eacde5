"""Recording predecessors from anyone's training loop."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from boundarylens.arguments import checked, described
from boundarylens.classifier.binding import bind_all
from boundarylens.classifier.heads import LinearHead
from boundarylens.data.arrays import Array
from boundarylens.data.load import load_data
from boundarylens.data.samples import Samples
from boundarylens.embedding.embedding import Embedding, embed
from boundarylens.errors import BoundaryLensError, explained, warn
from boundarylens.files import PathLike
from boundarylens.limits import check_count, check_seed
from boundarylens.models.preprocessing import Channels, Preprocessing, per_channel
from boundarylens.models.torch_module import TorchClassifier
from boundarylens.models.weights import serialised
from boundarylens.recomputing import recomputed
from boundarylens.recording.branches import holds, leave_branch, next_number
from boundarylens.recording.distributed import is_rank_zero, whole_model
from boundarylens.recording.logging import Log, check_log, send
from boundarylens.recording.reported import check_preprocessing_was_given, is_far_above
from boundarylens.recording.retention import Retention, as_fraction
from boundarylens.recording.stored_samples import StoredSamples
from boundarylens.recording.tracing import Tracer
from boundarylens.results.wording import rounded
from boundarylens.runs.checkpoint import Checkpoint
from boundarylens.runs.run import Run, is_run
from boundarylens.runs.traces import traces_of
from boundarylens.runs.writer import RunWriter
from boundarylens.version import __version__
from boundarylens.zoo import Architecture

_INPUTS_SHARE = 0.25
_RECORD_BYTES = 400
_HEADER_BYTES = 600  # of a features file


class Recorder:
    """Record checkpoints from your own torch training loop as a run, without changing the training.

    A checkpoint has the features and logits of a fixed set of samples, and the weights while the
    budget lasts. The recorder keeps the last checkpoint, the one with the best test accuracy, the
    first past each milestone, and a timeline of others. A run that is reopened keeps its budget,
    milestones and timeline unless you pass others.

    Args:
        path: The folder of the run.
        data: The data before augmentation, as anything that `load_data` takes.
        mean: The mean to subtract, as one number or one for each channel. Images are on a scale
            from 0 to 1.
        std: The standard deviation to divide by, as one number or one for each channel.
        transform: A function that is applied to each batch before `mean` and `std`.
        head: The final layer or its name, if it is not found by itself. Its input is the embedding.
        output: Whether the model gives "logits", "probabilities" or "labels". By default that is
            read from a first batch.
        class_names: The name of each of the model's outputs, if their order is not the data's.
        budget: The most disk that the run may use, in bytes or as text. The default is "1.5 GB".
        train_samples: The number of training samples whose features are stored.
        test_samples: The number of test samples whose features are stored.
        milestones: The training accuracies past which the first checkpoint is kept. The default is
            50, 70, 80, 85, 90, 95, 98, 99, 99.5, 99.9 and 100 %.
        timeline: The number of other checkpoints to keep, thinned evenly. The default is 50.
        seed: The seed that chooses the stored samples.
        log: Where to send each checkpoint's numbers: a TensorBoard writer, a Lightning logger, or a
            function of one dict.
        notes: Any JSON values to store with the run.
        resume: Whether the training may go back to an epoch that the run has passed. An unchanged
            model is then skipped. Another takes over from there, and the checkpoints that it
            replaces move to a run in the folder "abandoned".
        accelerate: Whether a faster, checked copy of a torch module may answer in its place.
        trace: When to ask the model about every sample, for `suspect_labels`. It is at "every"
            record, never ("off"), or with "auto" less often as a large run goes on.
        scores: The key or position of the class scores, if the model returns several things.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn.datasets import load_iris
        >>> data = load_iris(return_X_y=True)
        >>> net = bl.build_network("fc", (4,), classes=3, width=64)
        >>> recorder = bl.Recorder("runs/iris", data, train_samples=30)
        >>> for epoch in (1, 2):  # a real loop would train the network here
        ...     checkpoint = recorder.record(net, epoch)
        >>> recorder.run.checkpoint().epoch
        2
    """

    @checked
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
        class_names: Sequence[str] | None = None,
        budget: float | str | None = None,
        train_samples: int = 3000,
        test_samples: int = 1000,
        milestones: Sequence[float] | None = None,
        timeline: int | None = None,
        seed: int = 0,
        log: Log | None = None,
        notes: Mapping[str, Any] | None = None,
        resume: bool = False,
        accelerate: bool = True,
        trace: str = "auto",
        scores: str | int | None = None,
    ) -> None:
        self.path = Path(path).expanduser().absolute()
        self._preprocessing = Preprocessing(
            per_channel("mean", mean), per_channel("std", std), transform
        )
        self._head, self._output, self._log = head, output, check_log(log)
        with explained("cannot store the notes", 'pass a dict, such as {"note": "first try"}'):
            self._notes, self.resume = dict(notes or {}), resume
        self._class_names = None if class_names is None else tuple(map(str, class_names))
        stored = self.run.manifest.get("retention", {}) if is_run(self.path) else {}
        self._retention = Retention(**stored).changed(budget, milestones, timeline)
        counts = (
            check_count("train_samples", train_samples, 2, 10**8),
            check_count("test_samples", test_samples, 0, 10**8),
        )
        dataset = load_data(data)
        self._samples = StoredSamples(dataset, counts, check_seed(seed))
        self._tracer = Tracer(self.path, dataset, self._samples, trace)
        self._writer: RunWriter | None = None
        self._has_doubted = False
        self.check_accuracy, self._accelerate, self._scores = True, accelerate, scores
        if is_rank_zero():
            # Refuse now rather than after an epoch. The ranks may not be known yet, so the
            # lock is only held from the first record on.
            self._open()
            self.close()

    def __enter__(self) -> Self:
        if is_rank_zero():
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
        """The run as it is on disk now."""
        return Run(self.path)

    def _open(self) -> RunWriter:
        if self._writer is None:
            if is_run(self.path):
                self._check_same_setting(self.run.manifest)
            self._writer = RunWriter(self.path)
        return self._writer

    def _check_same_setting(self, manifest: dict[str, Any]) -> None:
        self._samples.check_same(self.run)
        for key in ("mean", "std"):
            if per_channel(key, manifest[key]) != getattr(self._preprocessing, key):
                raise BoundaryLensError(
                    f"{self.path} was recorded with {key}={manifest[key]}; "
                    "pass that, or use a new folder"
                )

    def record(
        self,
        model: torch.nn.Module,
        epoch: float,
        *,
        accuracy: float | None = None,
        last: bool = False,
    ) -> Checkpoint | None:
        """Measure the model as it is now, and keep it as a checkpoint.

        Args:
            model: The torch module that is being trained. Under FSDP, every rank must pass it.
            epoch: The number of finished epochs, which must grow from call to call. 0 stands for
                the untrained network.
            accuracy: Your loop's own training accuracy. It is stored, and compared with the
                recorder's, which is far lower if it lacks your loop's preprocessing.
            last: Whether the training ends here, so that every sample is traced once more. If you
                learn that only later, record the unchanged model and its epoch again.

        Returns:
            The checkpoint. It is None for a skipped epoch, and on ranks other than zero.

        Examples:
            >>> import boundarylens as bl
            >>> from sklearn.datasets import load_iris
            >>> data = load_iris(return_X_y=True)
            >>> net = bl.build_network("fc", (4,), classes=3, width=64)
            >>> recorder = bl.Recorder("runs/iris", data, train_samples=30)
            >>> for epoch in (1, 2):  # a real loop would train the network here
            ...     checkpoint = recorder.record(net, epoch)
            >>> checkpoint.epoch
            2
        """
        if isinstance(epoch, torch.nn.Module):
            raise BoundaryLensError("record takes the model first, and then the epoch")
        if not isinstance(model, torch.nn.Module):
            raise BoundaryLensError(f"cannot record {described(model)}; pass a torch module")
        if (whole := whole_model(model, self._head)) is None:
            return None
        writer = self._open()
        with explained(f"cannot record epoch {epoch!r}", "pass a number"):
            epoch = int(epoch) if epoch == int(epoch) else float(epoch)
        reported = None if accuracy is None else as_fraction("accuracy", accuracy)
        classifier = self._classifier(*whole)
        embeddings = _embedded(classifier, self._samples.splits)
        recorded = self.run.checkpoints if is_run(self.path) else []
        earlier = [each for each in recorded if each.epoch < epoch]
        if recorded:
            self._check_same_outputs(embeddings["train"])
        if earlier != recorded:
            same = holds(self.run, epoch, embeddings["train"])
            if not (self.resume or (last and same == recorded[-1] and same.epoch == epoch)):
                raise BoundaryLensError(
                    f"{self.path} is already at epoch {recorded[-1].epoch:g}, so epoch {epoch:g} "
                    "would overwrite it; record into a new folder, or pass resume=True if this is "
                    "the same training, restored from its own checkpoint"
                )
            if same is not None:
                if last:
                    self._end_at(writer, classifier, same, embeddings)
                return None
        own = embeddings["train"].accuracy
        checkpoint = Checkpoint(
            number=next_number(self.run, epoch) if earlier else int(epoch == 1),
            epoch=epoch,
            train_accuracy=own,
            test_accuracy=embeddings["test"].accuracy if "test" in embeddings else None,
            reported_accuracy=reported,
            milestone=self._retention.passes_milestone(own, earlier),
            half_precision=classifier.half_precision,
        )
        if earlier != recorded:
            leave_branch(writer, lambda later: later >= epoch)
        self._store(writer, classifier, [*earlier, checkpoint], embeddings, last)
        if self.check_accuracy and is_far_above(reported, own):
            self._doubt_preprocessing([*earlier, checkpoint])
        if self._log is not None:
            send(self._log, checkpoint, embeddings)
        return checkpoint

    def _end_at(
        self,
        writer: RunWriter,
        classifier: TorchClassifier,
        checkpoint: Checkpoint,
        embeddings: dict[str, Embedding],
    ) -> None:
        """Make a checkpoint that the run has already its last, and trace it."""
        leave_branch(writer, lambda later: later > checkpoint.epoch)
        if all(trace.number != checkpoint.number for trace in traces_of(self.path)):
            self._store(writer, classifier, self.run.checkpoints, embeddings, True, is_new=False)

    def _doubt_preprocessing(self, kept: list[Checkpoint]) -> None:
        steps = self._preprocessing
        if steps.mean is None and steps.std is None and steps.transform is None:
            check_preprocessing_was_given(kept)
        if not self._has_doubted:
            self._has_doubted = True
            warn(
                f"the loop reports {kept[-1].reported_accuracy:.1%} training accuracy but the "
                f"recorder measures {kept[-1].train_accuracy:.1%}; check that it was given the "
                "loop's mean, std and transform"
            )

    def _check_same_outputs(self, now: Embedding) -> None:
        before = self.run.embedding()
        if not np.array_equal(now.labels, before.labels):
            raise BoundaryLensError(
                f"{self.path} has other labels for these samples; use a new folder"
            )
        widths = (before.features, now.features)
        if (
            now.class_names != before.class_names
            or len({f.shape[1] for f in widths if f is not None}) > 1
        ):
            raise BoundaryLensError(
                f"{self.path} holds a model with other outputs: it gave {before}, and this one "
                f"gives {now}; use a new folder"
            )

    def _classifier(self, model: torch.nn.Module, head: Any) -> TorchClassifier:
        options: dict[str, Any] = {"head": head, "output": self._output, "device": None}
        options |= {"class_names": self._class_names, "accelerate": self._accelerate}
        options["scores"] = self._scores
        loaded = TorchClassifier(model, type(model).__name__, self._preprocessing, **options)
        return bind_all([loaded], self._samples.splits["train"], purpose="training")[0]

    def _store(
        self,
        writer: RunWriter,
        classifier: TorchClassifier,
        kept: list[Checkpoint],
        embeddings: dict[str, Embedding],
        last: bool,
        is_new: bool = True,
    ) -> None:
        features = _feature_arrays(embeddings)
        feature_bytes, budget = (
            sum(each.nbytes for each in features.values()),
            self._retention.budget,
        )
        if not is_run(self.path):
            if feature_bytes > (1 - _INPUTS_SHARE) * budget:
                raise BoundaryLensError(
                    f"one checkpoint's features take {rounded(feature_bytes / 1e6)} MB of a "
                    f"budget of {rounded(budget / 1e6)} MB; raise budget or lower train_samples"
                )
            self._create(writer, classifier)
        weights = serialised(classifier.module.state_dict())
        records = _RECORD_BYTES * len(kept)

        def trace_room(size: int) -> float:
            sizes = feature_bytes + _HEADER_BYTES, len(weights), size
            return self._retention.trace_room(writer.fixed_size() + records, *sizes)

        plan = self._tracer.plan(writer, classifier, kept[-1], embeddings, trace_room, last)
        fixed = writer.fixed_size() + records + plan.total_bytes
        fits = fixed + _HEADER_BYTES + feature_bytes + len(weights) <= budget
        if is_new and not fits and len(kept) == 1:
            warn(
                f"the budget has no room for weights of {rounded(len(weights) / 1e6)} MB, "
                "so only features are kept"
            )
        if is_new:
            writer.add(kept[-1], features, weights if fits else None, plan.new)
        elif plan.new is not None:
            writer.add_trace(kept[-1], plan.new)
        for file in plan.dropped:
            file.unlink()
        for checkpoint, part in self._retention.removals(kept, writer.size, fixed):
            writer.remove(checkpoint, weights_only=part == "weights")

    def _create(self, writer: RunWriter, classifier: TorchClassifier) -> None:
        matched = {name: classifier.match(part) for name, part in self._samples.splits.items()}
        architecture = getattr(classifier.module, "architecture", None)
        manifest = {
            "written_by": __version__,
            "class_names": matched["train"].class_names,
            "architecture": asdict(architecture)
            if isinstance(architecture, Architecture)
            else None,
            "mean": self._preprocessing.mean,
            "std": self._preprocessing.std,
            "needs_transform": self._preprocessing.transform is not None,
            "head": classifier.head_name,
            "output": classifier.output,
            "scores": self._scores,
            "retention": asdict(self._retention),
            "notes": self._notes,
        }
        contents = self._samples.contents(matched, _INPUTS_SHARE * self._retention.budget)
        with explained("cannot store the notes", "they must be plain JSON values"):
            writer.create(manifest | self._samples.description(), *contents)


@recomputed
def _embedded(model: TorchClassifier, splits: Mapping[str, Samples]) -> dict[str, Embedding]:
    return {name: embed(model, part) for name, part in splits.items()}


def _feature_arrays(embeddings: dict[str, Embedding]) -> dict[str, Array]:
    arrays = {f"{name}.logits": each.logits for name, each in embeddings.items()}
    for name, each in embeddings.items():
        if each.features is not None:
            arrays[f"{name}.features"] = each.features
    if isinstance(head := embeddings["train"].head, LinearHead):
        arrays |= {"head.weight": head.weight, "head.bias": head.bias}
    return arrays
