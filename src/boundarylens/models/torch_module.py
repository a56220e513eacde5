"""A torch module as a Classifier."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from boundarylens.classifier import Classifier, blend_batches, rough_multiplications
from boundarylens.data.arrays import Array, to_numpy
from boundarylens.data.labels import Names
from boundarylens.errors import BoundaryLensError
from boundarylens.models import torch_state as state
from boundarylens.models.fusion import can_fuse, fused_copy
from boundarylens.models.heads import Tap, find_head, head_name
from boundarylens.models.heap import retained_heap
from boundarylens.models.leading_layer import cut_after_leading_layer
from boundarylens.models.outputs import class_scores
from boundarylens.models.preprocessing import Preprocessing
from boundarylens.models.streams import in_streams
from boundarylens.models.weights import find_state, load_state, read_checkpoint
from boundarylens.models.workload import Workload, measure_workload

_WORTH_FUSING = 1e10  # multiplications: about as long as the set-up takes, several times over
_BLENDS_PER_ANCHOR = 4  # from which it pays to put only the anchors through the first layer
_ANCHOR_BYTES = 256 << 20


class TorchClassifier(Classifier):
    """Runs the user's module itself, or a private copy where it must be moved or sped up.

    `device=None` leaves the module where it is. `fixed_batch` is the only batch size that an
    exported graph accepts.
    """

    def __init__(
        self,
        module: nn.Module,
        name: str,
        preprocessing: Preprocessing,
        *,
        head: str | nn.Module | None = None,
        output: str | None = None,
        device: str | None = "auto",
        class_names: Names | None = None,
        fixed_batch: int | None = None,
    ) -> None:
        super().__init__(name, output=output, class_names=class_names)
        self.module = self._placed = self._running = state.unwrapped(module)
        self.preprocessing, self._fixed_batch = preprocessing, fixed_batch
        self.head_name = None if head is None else head_name(self.module, head)
        own = state.device_of(self.module)
        stays = device is None or (device == "auto" and (own.type != "cpu" or self._cpu_only()))
        self._device = own if stays else state.choose_device(str(device))
        self.device = str(self._device)
        self._dtype = state.dtype_of(self.module)
        self.half_precision = torch.finfo(self._dtype).bits <= 16
        self._tap: Tap | None = None
        self._stamp: list[float] | None = None
        self._fused: nn.Module | None = None
        self._halves: tuple[nn.Module, nn.Module] | None = None
        self._workload: Workload | None = None
        self._may_fuse, self._queries = True, 0

    def with_weights(self, file: Path) -> "TorchClassifier":
        module = state.private_copy(self.module)
        load_state(module, find_state(read_checkpoint(file, allow_pickle=False), file), file)
        options: Any = {"head": self.head_name, "output": self.output, "device": self.device}
        return TorchClassifier(
            module, self.name, self.preprocessing, class_names=self.class_names, **options
        )

    def _cpu_only(self) -> bool:
        return any("quantized" in type(part).__module__ for part in self.module.modules())

    @contextmanager
    def _activate(self, example: Array, queries: int) -> Iterator[None]:
        if (stamp := state.weights_stamp(self.module)) != self._stamp:  # it has trained since
            moved = state.device_of(self.module) != self._device
            self._placed = (
                state.private_copy(self.module).to(self._device) if moved else self.module
            )
            self._stamp, self._fused, self._probed, self._queries = stamp, None, None, 0
        with ExitStack() as stack:
            stack.enter_context(state.evaluating(self._placed, self._device))
            self._running = self._placed
            self._ensure_probed(example)
            self._queries += queries
            if queries > len(example):
                self._running = self._fastest(example)
            if self._running is self._fused:
                stack.enter_context(retained_heap())
            yield

    def _fastest(self, example: Array) -> nn.Module:
        """The fused copy if the work repays it and it gives the original's outputs."""
        site = self._tap.site if self._tap else None
        suitable = self._device.type == "cpu" and self._dtype == torch.float32
        repays = self._queries * self.multiplications >= _WORTH_FUSING
        if not (self._may_fuse and suitable and repays and can_fuse(self._placed)):
            return self._placed
        inputs = self._prepared(example[:4])
        expected = self._call(self._placed, inputs).float()

        def agrees(module: nn.Module) -> bool:
            error = (self._call(module, inputs) - expected).abs().max()
            return bool(error <= 1e-4 * expected.abs().max())

        try:
            if self._fused is None:
                self._fused = fused_copy(self._placed, site if isinstance(site, str) else None)
                halves = cut_after_leading_layer(self._fused)
                self._halves = halves if halves and agrees(nn.Sequential(*halves)) else None
            self._may_fuse = agrees(self._fused)
        except Exception:  # any layer or trace that fusion does not understand
            self._may_fuse = False
        self._may_fuse &= not isinstance(site, tuple)  # a bare operation's tap would go deaf
        return self._fused if self._may_fuse and self._fused else self._placed

    def _probe(self, batch: Array) -> None:
        if batch.dtype.kind in "iu" and batch.ndim == 2:
            lookups = (nn.Embedding, nn.EmbeddingBag)
            self.takes_tokens = any(isinstance(part, lookups) for part in self.module.modules())
        batch = batch[: self._fixed_batch]

        def run() -> Array:
            return self._as_scores(self._forward(batch), len(batch))

        self._fused, guessing = None, self.output is None
        workload = measure_workload(self._placed, run, len(batch), 4 * np.size(batch[0]))
        weights = workload.weight_bytes / 4
        self.multiplications = workload.multiplications or rough_multiplications(weights, batch)
        self._workload = workload
        self.batch_size = self._fixed_batch or workload.batch_size(self._device)
        if self.output == "labels":
            self.no_embedding = "it returns labels only"
            return
        if guessing and self.single_output:
            # A few small logits look like probabilities; a head that gives them settles it.
            guess, self.output = self.output, "logits"
            self.output = "logits" if find_head(self._placed, run, None) else guess
        self._tap = find_head(self._placed, run, self.head_name)
        self.head = self._tap.head if self._tap else None
        self.no_embedding = None
        if self._tap is None:
            self.no_embedding = "none of its linear layers reproduces its logits (try head=)"

    def _prepared(self, batch: Array | Tensor) -> Any:
        """Inputs in data space as the module takes them."""
        if not isinstance(batch, Tensor):
            if batch.dtype == object:
                return self._encoded(batch)
            batch = torch.tensor(batch)
        if self.takes_tokens:
            return self.preprocessing(batch.to(self._device, torch.long))
        precise = torch.promote_types(self._dtype, torch.float32)
        return self.preprocessing(batch.to(self._device, precise))

    def _encoded(self, texts: Array) -> Any:
        if self.preprocessing.transform is None:
            raise BoundaryLensError(
                f"the data holds text, which {self.name} cannot read; "
                "pass a transform that turns a list of inputs into tensors"
            )
        self.takes_tokens = True
        return self.preprocessing.transform(texts.tolist())

    def _call(self, module: nn.Module, inputs: Any) -> Tensor:
        def placed(value: Any) -> Any:
            if not isinstance(value, Tensor):
                return value
            return value.to(self._device, self._dtype if value.is_floating_point() else None)

        if hasattr(inputs, "keys"):
            return class_scores(module(**{key: placed(inputs[key]) for key in inputs}))
        count, inputs = len(inputs), placed(inputs)
        if self._fixed_batch:
            inputs = inputs[torch.arange(self._fixed_batch).clamp(max=count - 1)]
            return class_scores(module(inputs))[:count]
        output = class_scores(module(inputs))
        # A bare squeeze() in the model drops the batch axis of a batch of one.
        squeezed = count == 1 and output.ndim == 1 and len(output) > 1
        return output[None] if squeezed or output.ndim == 0 else output

    def _halving(self, work: Callable[[Any], list[Tensor]], batch: Any) -> list[Tensor]:
        """Run `work` on a batch, in halves if the device runs out of memory."""
        try:
            return work(batch)
        except torch.OutOfMemoryError:
            if len(batch) == 1:
                raise
        self.batch_size = half = min(self.batch_size, (len(batch) + 1) // 2)
        parts = [self._halving(work, batch[n : n + half]) for n in range(0, len(batch), half)]
        return [torch.cat(each) for each in zip(*parts)]

    def tensor_output(self, batch: Array | Tensor) -> Tensor:
        """The module's output, left on its device. Call it inside `active`."""
        return self._halving(lambda x: [self._call(self._running, self._prepared(x))], batch)[0]

    def _forward(self, batch: Array) -> Array:
        return to_numpy(self.tensor_output(batch))

    @property
    def _streaming(self) -> bool:
        """Only our own copy, without the user's transform, is known to be safe on threads."""
        is_light = self._workload is not None and self._workload.is_light
        return is_light and self._running is self._fused and self.preprocessing.is_affine

    def _map(self, work: Callable[[Any], Any], batches: Iterable[Any]) -> list[Any]:
        return in_streams(work, batches) if self._streaming else super()._map(work, batches)

    @contextmanager
    def _listening(self) -> Iterator[None]:
        assert self._tap is not None
        with self._tap.listen(self._running) as self._calls:
            yield

    def _features(self, batch: Array) -> tuple[Array, Array]:
        def work(part: Array) -> list[Tensor]:
            assert self._tap is not None
            output = self._call(self._running, self._prepared(part))
            return [self._tap.features(self._calls)[: len(part)].float(), output]

        features, output = self._halving(work, batch)
        return to_numpy(features), to_numpy(output)

    def _forward_blends(self, anchors: Array, groups: Array, weights: Array) -> Array:
        precise = torch.promote_types(self._dtype, torch.float32)
        corners = torch.tensor(anchors).flatten(0, 1).to(self._device, precise)
        affine = self.preprocessing.is_affine
        corners = self.preprocessing(corners) if affine else corners
        module = self._running
        assert self._workload is not None
        most = min(len(groups) / _BLENDS_PER_ANCHOR, _ANCHOR_BYTES / self._workload.widest_bytes)
        if self._halves and module is self._fused and affine and len(corners) <= most:
            corners, module = self._halves[0](corners), self._halves[1]
        # Fused layers keep their channels last; blending them so saves a copy of each batch.
        channel_axis = -1 if module is not self._running else 1
        corners = corners.movedim(1, channel_axis)
        flat = corners.flatten(1)

        def work(points: Tensor) -> list[Tensor]:
            points = points.movedim(channel_axis, 1)
            return [self._call(module, points if affine else self.preprocessing(points))]

        def blended(batch: tuple[slice, Array]) -> Tensor:
            rows, mixture = batch
            blend = torch.from_numpy(mixture).to(precise).to(self._device, non_blocking=True)
            return self._halving(work, (blend @ flat[rows]).view(-1, *corners.shape[1:]))[0]

        return to_numpy(
            torch.cat(self._map(blended, blend_batches(groups, weights, self.batch_size)))
        )
