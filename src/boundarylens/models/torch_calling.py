"""How a torch module is called: the form of its input, its device, and where its scores are."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from boundarylens.data.arrays import Array
from boundarylens.errors import BoundaryLensError, models_code
from boundarylens.models.outputs import part_of
from boundarylens.models.preprocessing import Preprocessing

_LEAST_SHARE, _LEAST_REST = 1e-45, 2.0**-25  # just beyond what float32 holds beside 0 and 1


@dataclass(frozen=True)
class Calling:
    """Calling it with a module and inputs in data space gives the scores.

    `scores` is their key among several outputs. `integers` is for token ids, `series` for
    (channels, time) that was read as a grey image, and `sigmoids` for a model that ends in one for
    each class, which is undone. `fixed_batch` is the only batch size that an export accepts.
    """

    preprocessing: Preprocessing
    device: torch.device
    dtype: torch.dtype
    name: str
    scores: str | None = None
    fixed_batch: int | None = None
    integers: bool = False
    series: bool = False
    sigmoids: bool = False

    @property
    def precise(self) -> torch.dtype:
        return torch.promote_types(self.dtype, torch.float32)

    def placed(self, batch: Array | Tensor) -> Tensor:
        """It is cast before it is moved, because MPS has no float64."""
        batch = batch if isinstance(batch, Tensor) else torch.tensor(batch)
        if self.integers and batch.is_floating_point() and not batch.equal(batch.round()):
            raise BoundaryLensError(
                f"{self.name} reads token ids, but got fractions; check the data"
            )
        return batch.to(torch.long if self.integers else self.precise).to(self.device)

    def prepared(self, batch: Array | Tensor) -> Any:
        """Inputs in data space as the module takes them."""
        if batch.dtype != object:
            inputs = self.placed(batch)
            with models_code(self.name, tuple(batch.shape[1:])):
                return self.preprocessing(inputs[:, 0] if self.series else inputs)
        if self.preprocessing.transform is None:
            raise BoundaryLensError(
                f"the data holds text, which {self.name} cannot read; "
                "pass a transform that turns a list of inputs into tensors"
            )
        with models_code(self.name, tuple(batch.shape[1:])):
            return self.preprocessing.transform(batch.tolist())

    def returned(self, module: nn.Module, inputs: Any) -> Any:
        """All that the module gives for prepared inputs."""

        def moved(value: Any) -> Any:
            if not isinstance(value, Tensor):
                return value
            return value.to(self.device, self.dtype if value.is_floating_point() else None)

        by_name = hasattr(inputs, "keys")
        with models_code(self.name, tuple(getattr(inputs, "shape", ())[1:])):
            if by_name:
                return module(**{key: moved(inputs[key]) for key in inputs})
            if self.fixed_batch:
                inputs = inputs[torch.arange(self.fixed_batch).clamp(max=len(inputs) - 1)]
            return module(moved(inputs))

    def output(self, module: nn.Module, inputs: Any) -> Tensor:
        """The module's scores for prepared inputs."""
        returned = self.returned(module, inputs)
        with models_code(self.name, tuple(getattr(inputs, "shape", ())[1:])):
            count = len(next(iter(inputs.values())) if hasattr(inputs, "keys") else inputs)
            scores = torch.as_tensor(part_of(returned, self.scores))
        scores = scores[:count] if self.fixed_batch else scores
        # A bare squeeze() in the model drops the batch axis of a batch of one.
        if scores.ndim == 0 or (count == 1 and scores.ndim == 1 and len(scores) > 1):
            scores = scores[None]
        if not self.sigmoids:
            return scores
        return (
            scores.float().clamp(_LEAST_SHARE).log() - (1 - scores.float()).clamp(_LEAST_REST).log()
        )

    def __call__(self, module: nn.Module, batch: Array | Tensor) -> Tensor:
        return self.output(module, self.prepared(batch))
