"""A torch module as a Classifier."""

from collections.abc import Callable, Hashable, Iterator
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
from boundarylens.classifier.text_space import TextSpace
from boundarylens.classifier.trial import spread
from boundarylens.data.arrays import Array, batches, to_numpy
from boundarylens.data.labels import Names
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, summary, warn
from boundarylens.locks import held
from boundarylens.models import processors
from boundarylens.models import torch_state as state
from boundarylens.models import torch_trials as trials
from boundarylens.models.heads import Tap, find_head, head_name
from boundarylens.models.outputs import widths_of
from boundarylens.models.preprocessing import Preprocessing
from boundarylens.models.text_batches import TextEncoder, by_length, is_tokenizer, lengths_of
from boundarylens.models.token_embeddings import text_space_of
from boundarylens.models.torch_calling import Calling
from boundarylens.models.weights import find_state, load_state, read_checkpoint
from boundarylens.models.workload import measure_workload

_BLENDS_PER_ANCHOR = 4  # from which it pays to put only the anchors through the first layer
_ANCHOR_BYTES = 256 << 20
_MORE_SHORT_TEXTS, _GRADIENT_BATCHES = 8, 4  # times the usual batch


def _are_texts(inputs: Array) -> bool:
    return inputs.dtype == object and inputs.ndim == 1


class TorchClassifier(Classifier):
    """Runs the user's module itself, or a private copy where it must be moved or sped up.

    `device=None` leaves the module where it is. `fixed_batch` is the only batch size that an
    exported graph accepts.
    """

    _tap: Tap | None = None
    _tried_length = 1.0
    _accelerator: Accelerator | None = None
    _corners: tuple[Array, Tensor] | None = None
    _no_text_space = "it gives no scores, or has no embedding layer that gets its token ids"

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
    ) -> None:
        super().__init__(name, output=output, class_names=class_names)
        self.module = state.unwrapped(module)
        self.head_name = None if head is None else head_name(self.module, head)
        if isinstance(preprocessing.transform, processors.Processor):  # as a recorder is given it
            preprocessing = replace(preprocessing, transform=None, resize=preprocessing.transform)
        if is_tokenizer(preprocessing.transform):
            preprocessing = replace(preprocessing, transform=TextEncoder(preprocessing.transform))
        self.preprocessing, self._fixed_batch = preprocessing, fixed_batch
        self._scores_key = None if scores is None else str(scores)
        self._wanted_device, self._accelerate = device, accelerate
        self.device = str(self._choose_device())

    def _choose_device(self) -> torch.device:
        wanted, own = self._wanted_device, state.device_of(self.module)
        stays = wanted is None or (
            wanted == "auto" and (own.type != "cpu" or self._is("quantized"))
        )
        return own if stays else state.choose_device(str(wanted))

    def _is(self, kind: str) -> bool:
        return any(kind in type(part).__module__ for part in self.module.modules())

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.device = str(self._choose_device())  # a worker may have a GPU

    @property
    def engine(self) -> str:
        accelerator = self._accelerator or self._kept.get("accelerator", (None, None))[1]
        return accelerator.engine if accelerator else "original"

    def with_weights(self, file: Path) -> "TorchClassifier":
        module = state.private_copy(self.module)
        load_state(module, find_state(read_checkpoint(file, allow_pickle=False), file), file)
        # It starts from what is settled here: an early checkpoint could not tell the class order.
        names = self.names()[: self._matching.outputs] if self._matching else self.class_names
        read = {"output": self.output, "_scores_key": self._scores_key, "class_names": names}
        return self.unbound._with(module=module, origin=None, _kept={}, **read)  # type: ignore[return-value]

    def view(self, samples: Samples) -> Samples:
        return processors.view(self.preprocessing, samples)

    def _stamp(self) -> Hashable:
        with held(*self.module.modules()):
            return tuple(state.weights_stamp(self.module)), state.device_of(self.module)

    def _content(self) -> Any:
        how = replace(self._calling, name="", device=self._calling.device.type)  # type: ignore[arg-type]
        return self.module, how, self._tap and self._tap.sources

    def _check_inputs(self, samples: Samples) -> None:
        with self._users_code(samples.shape):
            processors.check_pixels(self.name, self.preprocessing, samples)

    def _adapt(self, samples: Samples) -> None:
        dtype, device = state.dtype_of(self.module), self._choose_device()
        self.half_precision = torch.finfo(dtype).bits <= 16
        self._batches_matter = self._is("quantized.dynamic")  # its scale is that of the batch
        with self._users_code(samples.shape):
            self.preprocessing, self._inputs_text = processors.adapted(self.preprocessing, samples)
        batch = self.view(samples).take(spread(samples)[: self._fixed_batch])
        last = [p.out_features for p in self.module.modules() if isinstance(p, nn.Linear)][-1:]
        widths = widths_of(self.class_count, samples, *last)
        calling = Calling(
            self.preprocessing, device, dtype, self.name, self._scores_key, self._fixed_batch
        )
        self._placed = module = self._on_its_device(calling, batch, widths)
        calling = replace(calling, device=device if module is not self.module else self._home())
        with state.evaluating(module, calling.device):
            self._calling = calling = trials.accepted_form(calling, module, batch, widths)
            run = partial(calling, module, batch)
            self._workload = measure_workload(module, run, len(batch), 4 * np.size(batch[0]))
        if _are_texts(batch):
            self._tried_length = float(lengths_of(batch, self.preprocessing.transform).max())
        self.device, self.takes_tokens = str(calling.device), calling.integers
        self.multiplications = self._workload.multiplications or self._workload.weight_bytes / 4
        self.batch_size = self._fixed_batch or self._workload.batch_size(calling.device)
        self._scores_key, self.no_embedding = calling.scores, "it returns labels only"

    def _home(self) -> torch.device:
        return state.device_of(self.module)

    def _on_its_device(self, calling: Calling, batch: Array, widths: list[int]) -> nn.Module:
        if (own := self._home()) == calling.device:
            return self.module
        if self._kept.get("placed", (None,))[0] != self._at:
            try:
                placed = trials.moved_copy(calling, self.module, batch, widths)
            except Exception as error:  # such as a tensor that does not move with the module
                problem = f"{self.name} does not work on {calling.device} ({summary(error)})"
                if self._wanted_device != "auto":
                    raise BoundaryLensError(f"{problem}; pass --device {own} (device=)") from error
                warn(f"{problem}, so it stays on the {own.type.upper()}")
                placed = self.module
            self._kept["placed"] = self._at, placed
        return self._kept["placed"][1]

    @contextmanager
    def _activate(self, queries: int) -> Iterator[None]:
        with held(*self.module.modules()), state.evaluating(self._placed, self._calling.device):
            if hasattr(self, "binding"):
                self._accelerator = self._accelerator or self._shared_accelerator()
                self._accelerator.expect(queries)
            try:
                yield
            finally:
                self._corners = None

    def _shared_accelerator(self) -> Accelerator:
        """Each binding of the same weights uses one faster copy."""
        # The user's transform is not known to be safe on threads.
        steps = self.preprocessing
        is_safe = steps.is_affine or isinstance(steps.transform, TextEncoder)
        stream = (self._fixed_batch or self._workload.stream_size) * is_safe
        settings: dict[str, Any] = {"tapped": self._tap and self._tap.site, "stream_size": stream}
        settings |= {"wanted": self._accelerate, "multiplications": self.multiplications}
        key = self._at, self.output, settings
        if self._kept.get("accelerator", (None,))[0] != key:
            fresh = Accelerator(self._placed, self.name, str(self.output), **settings)
            self._kept["accelerator"] = key, fresh
        return self._kept["accelerator"][1]

    def _inspect(self, batch: Array, scores: Array) -> Array:
        module, calling, name = self._placed, self._calling, self.head_name
        whole, batch, before = batch, batch[: self._fixed_batch], self.output
        run = partial(calling, module, batch)
        # Logits that stay between 0 and 1 look like probabilities; a head that gives them tells.
        is_doubtful = self._output_is_read and self.output == "probabilities"
        if is_doubtful and scores.shape[1] == 2 and find_head(module, run, None, "logits"):
            self.output = "logits"
        self._tap = find_head(module, run, name, str(self.output))
        if not self._tap and (tap := trials.ends_in_sigmoids(calling, module, batch, name)):
            self._tap, self._calling, self.output = tap, replace(calling, sigmoids=True), "logits"
        if name is not None and not self._tap:
            raise BoundaryLensError(
                f"head={name!r} does not reproduce the model's logits; "
                "name the layer whose output the model returns"
            )
        missing = "none of its linear layers reproduces its logits (try head=)"
        self.head, self.no_embedding = (self._tap.head, None) if self._tap else (None, missing)
        is_as_read = self.output == before and not self._calling.sigmoids
        return scores if is_as_read else self._as_scores(self._in_batches(self._forward, whole))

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

    def _answer(
        self,
        ask: Callable[[nn.Module, Array], list[Tensor]],
        count: int,
        inputs: Array | None = None,
    ) -> list[Tensor]:
        """`ask(module, rows)` gives the output for some of `count` points, and maybe more.

        If those are `inputs` of text, texts of about one length share a batch.
        """
        assert self._accelerator is not None
        cut = None
        if inputs is not None and _are_texts(inputs) and count > 1:
            cut = partial(self._by_length, lengths_of(inputs, self.preprocessing.transform))
        return self._accelerator.answer(
            partial(self._halving, ask), count, self.batch_size, self._note_queries, cut
        )

    def _larger(self, size: int, times: int) -> int:
        """Unless its batch is fixed, or its answers depend on that, so that it gets one input."""
        return size if self._fixed_batch or self.batch_size == 1 else size * times

    def _by_length(self, lengths: Array, rows: Array, size: int) -> list[Array]:
        """`size` suits texts as long as those with which the model was tried."""
        limits = size * self._tried_length, self._larger(size, _MORE_SHORT_TEXTS)
        is_on_cpu = self._calling.device.type == "cpu"
        return [rows[each] for each in by_length(lengths[rows], *limits, is_on_cpu)]

    def _forward(self, batch: Array) -> Array:
        return to_numpy(self._calling(self._placed, batch))

    def tensor_output(self, batch: Array | Tensor) -> Tensor:
        """The module's output, left on its device. Call it inside `active`."""
        return self._answer(lambda m, r: [self._calling(m, batch[r])], len(batch))[0]

    def _outputs(self, inputs: Array) -> Array:
        found = self._answer(lambda m, r: [self._calling(m, inputs[r])], len(inputs), inputs)
        return to_numpy(found[0])

    def _features(self, inputs: Array) -> tuple[Array, Array]:
        tap: Any = self._tap
        assert self._accelerator is not None

        def ask(module: nn.Module, rows: Array) -> list[Tensor]:
            output = self._calling(module, inputs[rows])
            return [output, tap.features(calls[module], output)[: len(rows)].float()]

        with ExitStack() as stack:
            calls = {m: stack.enter_context(tap.listen(m)) for m in self._accelerator.modules}
            output, features = self._answer(ask, len(inputs), inputs)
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
            halves = self._accelerator and self._accelerator.halves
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

    def _make_text_space(self, example: Array) -> TextSpace | None:
        if self.output == "labels":
            return None
        return text_space_of(self._placed, self._calling, example, self._note_queries)

    def _gradients(self, inputs: Array, pairs: Array) -> tuple[Array, Array] | None:
        @torch.inference_mode(False)
        @torch.enable_grad()
        def ask(module: nn.Module, rows: Array) -> list[Tensor]:
            points = self._calling.placed(inputs[rows]).requires_grad_()
            output = self._calling(module, points.clone())
            logits = output.reshape(len(rows), -1).to(self._calling.precise)
            if self.binding.single_column:
                other = 1 - logits if self.output == "probabilities" else 0 * logits
                logits = torch.cat([other, logits], 1)
            if self.output == "probabilities":
                logits = logits.clamp(SMALLEST_PROBABILITY).log()
            gaps = logits.gather(1, torch.tensor(pairs[rows], device=logits.device).long()).diff()
            return [output.detach(), *torch.autograd.grad(gaps.sum(), points)]

        if self.takes_tokens or self.output == "labels":
            return None
        assert self._accelerator is not None
        # A backward pass leaves the cache anyway, so a light model gains from fewer calls.
        is_small = self._workload.is_light and self.device == "cpu"
        size = self._larger(self.batch_size, _GRADIENT_BATCHES if is_small else 1)
        try:
            outputs, gradients = self._accelerator.gradients(
                partial(self._halving, ask), len(inputs), size
            )
        except (RuntimeError, BoundaryLensError):  # a detached, quantised or NumPy step
            return None
        return to_numpy(outputs), to_numpy(gradients)
