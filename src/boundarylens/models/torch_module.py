"""A torch module as a Classifier."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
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
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, summary, warn
from boundarylens.locks import held
from boundarylens.models import torch_state as state
from boundarylens.models import torch_trials as trials
from boundarylens.models.heads import Tap, find_head, head_name
from boundarylens.models.outputs import ScorePicker
from boundarylens.models.preprocessing import Preprocessing, described
from boundarylens.models.torch_calling import Calling
from boundarylens.models.weights import find_state, load_state, read_checkpoint
from boundarylens.models.workload import measure_workload

_BLENDS_PER_ANCHOR = 4  # from which it pays to put only the anchors through the first layer
_ANCHOR_BYTES = 256 << 20


class TorchClassifier(Classifier):
    """Runs the user's module itself, or a private copy where it must be moved or sped up.

    `device=None` leaves the module where it is. `fixed_batch` is the only batch size that an
    exported graph accepts, and `native` the preprocessing of the library that the module is from.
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
        scores: str | int | None = None,
        native: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        super().__init__(name, output=output, class_names=class_names)
        self.module = self._placed = state.unwrapped(module)
        self.head_name = None if head is None else head_name(self.module, head)
        own = state.device_of(self.module)
        stays = device is None or (device == "auto" and (own.type != "cpu" or self._cpu_only()))
        place, dtype = (
            own if stays else state.choose_device(str(device)),
            state.dtype_of(self.module),
        )
        pick = ScorePicker(name, scores)
        pick.expect(self.class_count)
        self._calling = Calling(preprocessing, place, dtype, pick, fixed_batch)
        self.preprocessing, self.device = preprocessing, str(place)
        self.half_precision = torch.finfo(dtype).bits <= 16
        self._tap: Tap | None = None
        self._corners: tuple[Array, Tensor] | None = None
        self._stamp: list[int] | None = None
        self._accelerate, self._native, self._may_stay = accelerate, native, device == "auto"

    def __getstate__(self) -> dict[str, Any]:
        """A worker gets the module and its options, and tries it afresh."""
        fresh: Any = dict.fromkeys(
            ("_stamp", "_probed", "_tap", "_corners", "_accelerator", "head")
        )
        return vars(self) | fresh | {"_placed": self.module, "_is_active": False, "origin": None}

    def with_weights(self, file: Path) -> "TorchClassifier":
        module = state.private_copy(self.module)
        load_state(module, find_state(read_checkpoint(file, allow_pickle=False), file), file)
        options: Any = {"head": self.head_name, "output": self.output, "device": self.device}
        options |= {"class_names": self.class_names, "accelerate": self._accelerate}
        options |= {"scores": self._calling.pick.key, "native": self._native}
        return TorchClassifier(module, self.name, self.preprocessing, **options)

    def _content(self) -> Iterator[Any]:
        scaling, tap = self.preprocessing, self._tap
        steps = scaling.mean, scaling.std, described(scaling.transform), described(scaling.resize)
        yield repr(
            (described(self.module), steps, self._calling.pick.key, tap and tap.sources)
        ).encode()
        yield from state.tensor_bytes(self.module)

    def _cpu_only(self) -> bool:
        return any("quantized" in type(part).__module__ for part in self.module.modules())

    def _note_data(self, samples: Samples) -> None:
        super()._note_data(samples)
        self._calling.pick.note(samples)

    @contextmanager
    def _activate(self, example: Array, queries: int) -> Iterator[None]:
        with held(*self.module.modules()):
            if (stamp := state.weights_stamp(self.module)) != self._stamp:  # it has trained since
                self._calling = replace(self._calling, dtype=state.dtype_of(self.module))
                self._placed = self._on_its_device(example[: self._calling.fixed_batch])
                self._stamp, self._probed = stamp, None
            with state.evaluating(self._placed, self._calling.device):
                self._ensure_probed(example)
                self._accelerator.expect(queries)
                try:
                    yield
                finally:
                    self._corners = None

    def _on_its_device(self, batch: Array) -> nn.Module:
        if (own := state.device_of(self.module)) == self._calling.device:
            return self.module
        try:
            return trials.moved_copy(self._calling, self.module, batch)
        except Exception as error:  # such as a tensor that does not move with the module
            problem = f"{self.name} does not work on {self.device} ({summary(error)})"
            if not self._may_stay:
                raise BoundaryLensError(f"{problem}; pass --device {own} (device=)") from error
            warn(f"{problem}, so it stays on the {own.type.upper()}")
        self._calling, self.device = replace(self._calling, device=own), str(own)
        return self.module

    def _probe(self, batch: Array) -> None:
        module, batch = self._placed, batch[: self._calling.fixed_batch]
        last = [part.out_features for part in module.modules() if isinstance(part, nn.Linear)][-1:]
        self._calling.pick.expect(*last)
        if self._native and batch.ndim == 4:
            self._calling = trials.as_its_library(self._calling, self._native, batch)
        self._calling = calling = trials.accepted_form(self._calling, module, batch)
        self.preprocessing, self.takes_tokens = calling.preprocessing, calling.integers
        guessing, run = self.output is None, partial(calling, module, batch)
        self._workload = measure_workload(
            module,
            lambda: self._as_scores(to_numpy(run()), len(batch)),
            len(batch),
            4 * np.size(batch[0]),
        )
        self.multiplications = self._workload.multiplications or self._workload.weight_bytes / 4
        self.batch_size = calling.fixed_batch or self._workload.batch_size(calling.device)
        if batch.dtype == object:  # some models read the padding that a batch of texts gets
            alone = torch.cat([calling(module, batch[n : n + 1]) for n in range(len(batch))])
            self.batch_size = self.batch_size if trials.agree(run(), alone) else 1
        self._tap, self.no_embedding = None, "it returns labels only"
        if self.output != "labels":
            if guessing and self.single_output and self.output == "probabilities":
                # A few small logits look like probabilities; a head that gives them settles it.
                self.output = "logits" if find_head(module, run, None, "logits") else self.output
            self._find_head(batch)
        self._accelerator = Accelerator(
            self._placed,
            self.name,
            str(self.output),
            tapped=self._tap and self._tap.site,
            wanted=self._accelerate,
            multiplications=self.multiplications,
            # The user's transform is not known to be safe on threads.
            stream_size=(calling.fixed_batch or self._workload.stream_size)
            * self.preprocessing.is_affine,
        )

    def _find_head(self, batch: Array) -> None:
        module, calling, name = self._placed, self._calling, self.head_name
        self._tap = find_head(module, partial(calling, module, batch), name, str(self.output))
        if not self._tap and (
            tap := trials.ends_in_sigmoids(replace(calling, sigmoids=False), module, batch, name)
        ):
            self._tap, self._calling, self.output = tap, replace(calling, sigmoids=True), "logits"
        if name is not None and not self._tap:
            raise BoundaryLensError(
                f"head={name!r} does not reproduce the model's logits; "
                "name the layer whose output the model returns"
            )
        missing = "none of its linear layers reproduces its logits (try head=)"
        self.head, self.no_embedding = (self._tap.head, None) if self._tap else (None, missing)

    def _halving(self, ask: Callable[..., list[Tensor]], module: Any, rows: Array) -> list[Tensor]:
        """Ask about the rows, in halves if the device runs out of memory."""
        try:
            return ask(module, rows)
        except (RuntimeError, BoundaryLensError) as error:
            if len(rows) == 1 or not state.is_out_of_memory(error):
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
        return to_numpy(self._calling(self._placed, batch))

    def tensor_output(self, batch: Array | Tensor) -> Tensor:
        """The module's output, left on its device. Call it inside `active`."""
        return self._answer(lambda m, r: [self._calling(m, batch[r])], len(batch))[0]

    def _outputs(self, inputs: Array) -> Array:
        return to_numpy(self.tensor_output(inputs))

    def _features(self, inputs: Array) -> tuple[Array, Array]:
        tap: Any = self._tap

        def ask(module: nn.Module, rows: Array) -> list[Tensor]:
            output = self._calling(module, inputs[rows])
            return [output, tap.features(calls[module], output)[: len(rows)].float()]

        with ExitStack() as stack:
            calls = {m: stack.enter_context(tap.listen(m)) for m in self._accelerator.modules}
            output, features = self._answer(ask, len(inputs))
        return to_numpy(features), to_numpy(output)

    def _blends(self, anchors: Array, groups: Array, weights: Array) -> Array:
        affine = self.preprocessing.is_affine
        if self._corners is None or self._corners[0] is not anchors:
            # Refinement and rays ask about the same anchors many times, so they are resized once.
            placed = self._calling.placed(anchors).flatten(0, 1)
            self._corners = anchors, self._calling.prepared(placed) if affine else placed
        corners = self._corners[1]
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
            blend = self._calling.placed(mix)
            points = (blend @ sources[used].flatten(1)).view(-1, *sources.shape[1:])
            points = points.movedim(channels, 1)
            return [
                self._calling.output(rest, points if affine else self._calling.prepared(points))
            ]

        return to_numpy(self._answer(ask, len(groups))[0])

    def _gradients(self, inputs: Array, pairs: Array) -> tuple[Array, Array] | None:
        def ask(module: nn.Module, rows: Array) -> list[Tensor]:
            points = self._calling.placed(inputs[rows]).requires_grad_()
            output = self._calling(module, points.clone())
            logits = output.reshape(len(rows), -1).to(self._calling.precise)
            if self.single_output:
                other = 1 - logits if self.output == "probabilities" else 0 * logits
                logits = torch.cat([other, logits], 1)
            if self.output == "probabilities":
                logits = logits.clamp(SMALLEST_PROBABILITY).log()
            gaps = logits.gather(1, torch.tensor(pairs[rows], device=logits.device).long()).diff()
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
