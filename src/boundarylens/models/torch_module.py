"""A torch module as a Classifier."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from boundarylens.acceleration import Accelerator
from boundarylens.classifier import Classifier
from boundarylens.classifier.blends import mixture
from boundarylens.classifier.outputs import SMALLEST_PROBABILITY
from boundarylens.data.arrays import Array, batches, to_numpy
from boundarylens.data.labels import Names
from boundarylens.errors import BoundaryLensError
from boundarylens.locks import held
from boundarylens.models import torch_state as state
from boundarylens.models.heads import Tap, find_head, head_name
from boundarylens.models.outputs import class_scores
from boundarylens.models.preprocessing import Preprocessing
from boundarylens.models.weights import find_state, load_state, read_checkpoint
from boundarylens.models.workload import measure_workload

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
        accelerate: bool = True,
    ) -> None:
        super().__init__(name, output=output, class_names=class_names)
        self.module = self._placed = state.unwrapped(module)
        self.preprocessing, self._fixed_batch = preprocessing, fixed_batch
        self.head_name = None if head is None else head_name(self.module, head)
        own = state.device_of(self.module)
        stays = device is None or (device == "auto" and (own.type != "cpu" or self._cpu_only()))
        self._device = own if stays else state.choose_device(str(device))
        self.device = str(self._device)
        self._dtype = state.dtype_of(self.module)
        self.half_precision = torch.finfo(self._dtype).bits <= 16
        self._tap: Tap | None = None
        self._stamp: list[int] | None = None
        self._accelerate = accelerate

    def with_weights(self, file: Path) -> "TorchClassifier":
        module = state.private_copy(self.module)
        load_state(module, find_state(read_checkpoint(file, allow_pickle=False), file), file)
        options: Any = {"head": self.head_name, "output": self.output, "device": self.device}
        options |= {"class_names": self.class_names, "accelerate": self._accelerate}
        return TorchClassifier(module, self.name, self.preprocessing, **options)

    def _cpu_only(self) -> bool:
        return any("quantized" in type(part).__module__ for part in self.module.modules())

    @contextmanager
    def _activate(self, example: Array, queries: int) -> Iterator[None]:
        with held(*self.module.modules()):
            if (stamp := state.weights_stamp(self.module)) != self._stamp:  # it has trained since
                self._stamp, self._probed, self._placed = stamp, None, self.module
                self._dtype = state.dtype_of(self.module)
                if state.device_of(self.module) != self._device:
                    self._placed = state.private_copy(self.module).to(self._device)
            with state.evaluating(self._placed, self._device):
                self._ensure_probed(example)
                self._accelerator.expect(queries * self.multiplications)
                yield

    def _probe(self, batch: Array) -> None:
        if batch.dtype.kind in "iu" and batch.ndim == 2:
            lookups = (nn.Embedding, nn.EmbeddingBag)
            self.takes_tokens = any(isinstance(part, lookups) for part in self.module.modules())
        batch, guessing = batch[: self._fixed_batch], self.output is None

        def run() -> Array:
            return self._as_scores(self._forward(batch), len(batch))

        self._workload = measure_workload(self._placed, run, len(batch), 4 * np.size(batch[0]))
        self.multiplications = self._workload.multiplications or self._workload.weight_bytes / 4
        self.batch_size = self._fixed_batch or self._workload.batch_size(self._device)
        self._tap, self.no_embedding = None, "it returns labels only"
        if self.output != "labels":
            if guessing and self.single_output:
                # A few small logits look like probabilities; a head that gives them settles it.
                guess, self.output = self.output, "logits"
                self.output = "logits" if find_head(self._placed, run, None, "logits") else guess
            self._tap = find_head(self._placed, run, self.head_name, str(self.output))
            missing = "none of its linear layers reproduces its logits (try head=)"
            self.head, self.no_embedding = (self._tap.head, None) if self._tap else (None, missing)
        self._accelerator = Accelerator(
            self._placed,
            self.name,
            str(self.output),
            tapped=self._tap and self._tap.site,
            wanted=self._accelerate,
            # The user's transform is not known to be safe on threads.
            in_parallel=self._workload.is_light and self.preprocessing.is_affine,
        )

    @property
    def _precise(self) -> torch.dtype:
        return torch.promote_types(self._dtype, torch.float32)

    def _prepared(self, batch: Array | Tensor) -> Any:
        """Inputs in data space as the module takes them."""
        if batch.dtype == object:
            if self.preprocessing.transform is None:
                raise BoundaryLensError(
                    f"the data holds text, which {self.name} cannot read; "
                    "pass a transform that turns a list of inputs into tensors"
                )
            self.takes_tokens = True
            with self._users_code(tuple(batch.shape[1:])):
                return self.preprocessing.transform(batch.tolist())
        batch = batch if isinstance(batch, Tensor) else torch.tensor(batch)
        batch = batch.to(self._device, torch.long if self.takes_tokens else self._precise)
        with self._users_code(tuple(batch.shape[1:])):
            return self.preprocessing(batch)

    def _call(self, module: nn.Module, inputs: Any) -> Tensor:
        def placed(value: Any) -> Any:
            if not isinstance(value, Tensor):
                return value
            return value.to(self._device, self._dtype if value.is_floating_point() else None)

        with self._users_code(tuple(getattr(inputs, "shape", ())[1:])):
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

    def _halving(self, ask: Callable[..., list[Tensor]], module: Any, rows: Array) -> list[Tensor]:
        """Ask about the rows, in halves if the device runs out of memory."""
        try:
            return ask(module, rows)
        except (torch.OutOfMemoryError, BoundaryLensError) as error:
            if len(rows) == 1 or not isinstance(error.__cause__ or error, torch.OutOfMemoryError):
                raise
        self.batch_size = min(self.batch_size, (len(rows) + 1) // 2)
        parts = [self._halving(ask, module, rows[r]) for r in batches(len(rows), self.batch_size)]
        return [torch.cat(each) for each in zip(*parts)]

    def _answer(self, ask: Callable[[nn.Module, Array], list[Tensor]], count: int) -> list[Tensor]:
        """`ask(module, rows)` gives the output for some of `count` points, and maybe more."""
        found = self._accelerator.answer(partial(self._halving, ask), count, self.batch_size)
        self.engine = self._accelerator.engine
        return found

    def _forward(self, batch: Array) -> Array:
        return to_numpy(self._call(self._placed, self._prepared(batch)))

    def tensor_output(self, batch: Array | Tensor) -> Tensor:
        """The module's output, left on its device. Call it inside `active`."""
        return self._answer(lambda m, r: [self._call(m, self._prepared(batch[r]))], len(batch))[0]

    def _outputs(self, inputs: Array) -> Array:
        return to_numpy(self.tensor_output(inputs))

    def _features(self, inputs: Array) -> tuple[Array, Array]:
        tap: Any = self._tap

        def ask(module: nn.Module, rows: Array) -> list[Tensor]:
            output = self._call(module, self._prepared(inputs[rows]))
            return [output, tap.features(calls[module])[: len(rows)].float()]

        with ExitStack() as stack:
            calls = {m: stack.enter_context(tap.listen(m)) for m in self._accelerator.modules}
            output, features = self._answer(ask, len(inputs))
        return to_numpy(features), to_numpy(output)

    def _blends(self, anchors: Array, groups: Array, weights: Array) -> Array:
        corners = torch.tensor(anchors).flatten(0, 1).to(self._device, self._precise)
        affine = self.preprocessing.is_affine
        corners = self._prepared(corners) if affine else corners
        most = min(len(groups) / _BLENDS_PER_ANCHOR, _ANCHOR_BYTES / self._workload.widest_bytes)

        @cache
        def start(module: nn.Module) -> tuple[Tensor, nn.Module, int]:
            """What to blend, what takes the blends, and the axis of their channels in memory."""
            halves = self._accelerator.halves
            if module is self._placed or not (halves and affine and len(corners) <= most):
                return corners.contiguous(), module, 1
            # Fused layers keep their channels last; blending them so saves a copy of each batch.
            return halves[0](corners).movedim(1, -1).contiguous(), halves[1], -1

        def ask(module: nn.Module, rows: Array) -> list[Tensor]:
            with held(start):
                sources, rest, channels = start(module)
            used, mix = mixture(groups[rows], weights[rows])
            blend = torch.from_numpy(mix).to(self._precise).to(self._device)
            points = (blend @ sources[used].flatten(1)).view(-1, *sources.shape[1:])
            points = points.movedim(channels, 1)
            return [self._call(rest, points if affine else self._prepared(points))]

        return to_numpy(self._answer(ask, len(groups))[0])

    def _gradients(self, inputs: Array, pairs: Array) -> tuple[Array, Array] | None:
        def ask(module: nn.Module, rows: Array) -> list[Tensor]:
            points = torch.tensor(inputs[rows]).to(self._device, self._precise).requires_grad_()
            output = self._call(module, self._prepared(points.clone()))
            logits = output.reshape(len(rows), -1).to(self._precise)
            if self.single_output:
                other = 1 - logits if self.output == "probabilities" else 0 * logits
                logits = torch.cat([other, logits], 1)
            if self.output == "probabilities":
                logits = logits.clamp(SMALLEST_PROBABILITY).log()
            gaps = logits.gather(1, torch.tensor(pairs[rows], device=self._device).long()).diff()
            return [output.detach(), *torch.autograd.grad(gaps.sum(), points)]

        if self.takes_tokens or self.output == "labels":
            return None
        pieces = batches(len(inputs), self.batch_size)
        try:
            with torch.inference_mode(False), torch.enable_grad():
                parts = [self._halving(ask, self._placed, np.r_[rows]) for rows in pieces]
        except (RuntimeError, BoundaryLensError):  # a detached, quantised or NumPy step
            return None
        outputs, gradients = (to_numpy(torch.cat(each)) for each in zip(*parts))
        return outputs, gradients
