"""A network in training: one epoch at a time, and its state on disk."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load
from torch import Tensor, nn
from torch.nn import functional as F

from boundarylens.acceleration import training_twin
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, NotFinite, explained
from boundarylens.files import write_bytes
from boundarylens.models.cuda_precision import has_bfloat16
from boundarylens.models.factories import call_factory
from boundarylens.models.load import load_model
from boundarylens.models.outputs import part_of, parts_of
from boundarylens.models.preprocessing import Preprocessing
from boundarylens.models.torch_module import TorchClassifier
from boundarylens.models.torch_state import choose_device, own_random_state, seed_torch
from boundarylens.models.weights import serialised
from boundarylens.training.batches import Batches
from boundarylens.training.optimizers import at_sharpest_point, make_optimizer, rate_factor
from boundarylens.training.recipe import Recipe
from boundarylens.zoo import Architecture

Loss = Callable[[Tensor], Tensor]


def build_network(recipe: Recipe, shape: tuple[int, ...], classes: int) -> nn.Module:
    with own_random_state(torch.device("cpu")):
        seed_torch(recipe.seed, torch.device("cpu"))
        if ":" not in recipe.model:
            network = Architecture(recipe.model, shape, classes, recipe.width).build()
            # Faster, but safe only in the zoo: see zoo.layers.subsample.
            return network.to(memory_format=torch.channels_last)
        network = call_factory(recipe.model)
    if not isinstance(network, nn.Module):
        raise BoundaryLensError(f"{recipe.model} does not give a torch module, so it cannot train")
    return network


class Learner:
    """The recipe must have its mean and std filled in."""

    def __init__(
        self, recipe: Recipe, samples: Samples, teacher: Any = None, accelerate: bool = True
    ) -> None:
        self.recipe, self.epoch, self._accelerate = recipe, 0, accelerate
        self.device = choose_device(recipe.device)
        self.preprocessing = Preprocessing(recipe.mean, recipe.std)
        classes = len(samples.class_names or ())
        self.network = build_network(recipe, samples.shape, classes).to(self.device)
        if self.device.type == "mps":  # its batch norm has wrong gradients in channels-last
            self.network.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        self.optimizer = make_optimizer(self.network, recipe)
        self.batches = Batches(samples, recipe, self.device)
        self._example = samples.take(range(min(8, len(samples))))
        probe = self.classifier().bind(samples, labelled=False)
        self._scores, self._classes = probe.binding.scores, classes
        if probe.output == "labels" or probe.class_count != classes or probe.binding.single_column:
            raise BoundaryLensError(
                f"{recipe.model} must give one logit for each of the {classes} classes"
            )
        self._channels_last = (
            samples.kind == "image" and ":" not in recipe.model and self.device.type != "mps"
        )
        self._twin = self.network
        if self._channels_last and self.device.type == "cpu":
            batch = torch.tensor(samples.take(range(min(recipe.batch_size, len(samples), 32))))
            self._twin = training_twin(self.network, self.preprocessing(batch), wanted=accelerate)
        self.engine = "original" if self._twin is self.network else "fused"
        self._teacher = None if teacher is None else self._load_teacher(teacher, samples)
        self._bfloat16 = recipe.mixed_precision and has_bfloat16(self.device)

    def _load_teacher(self, source: Any, samples: Samples) -> TorchClassifier:
        teacher = load_model(source, device=str(self.device), accelerate=self._accelerate)
        teacher = teacher.bind(samples)
        matched = teacher.match(samples)
        if not isinstance(teacher, TorchClassifier) or teacher.output == "labels":
            raise BoundaryLensError(f"the teacher {teacher.name} must be a torch model with scores")
        same_count = (
            teacher.class_count == len(samples.class_names or ()) and not teacher.binding.lacking
        )
        if not (same_count and np.array_equal(matched.labels, samples.labels)):
            raise BoundaryLensError(
                f"the teacher {teacher.name} does not have the data's classes in their order; "
                "use a teacher trained on this data"
            )
        return teacher

    def _logits(self, output: Any) -> Tensor:
        """While it trains, a network may return auxiliary logits after its own."""
        if self._scores is not None:
            return part_of(output, self._scores)
        parts = parts_of(output).values()
        return next(each for each in parts if each.shape[1:] == (self._classes,))

    def classifier(self) -> TorchClassifier:
        options: Any = {"device": None, "accelerate": self._accelerate}
        return TorchClassifier(self.network, self.recipe.model, self.preprocessing, **options)

    def train_epoch(self, after_step: Callable[[], object]) -> float:
        """Train for one epoch and return the running accuracy over its augmented batches."""
        recipe = self.recipe
        seed = recipe.seed if recipe.data_seed is None else recipe.data_seed
        rng = np.random.default_rng([seed, self.epoch])
        for group in self.optimizer.param_groups:
            group["lr"] = self.optimizer.defaults["lr"] * rate_factor(recipe, self.epoch)
        totals, seen = torch.zeros(2, device=self.device), 0
        with ExitStack() as stack:
            if self._teacher:
                queries = self.batches.steps * recipe.batch_size
                stack.enter_context(self._teacher.active(self._example, queries))
            stack.enter_context(own_random_state(self.device))
            stack.enter_context(torch.enable_grad())
            stack.enter_context(torch.autocast(self.device.type, enabled=False))  # the caller's
            seed_torch(int(rng.integers(2**63)), self.device)  # for dropout
            self.network.train()
            for inputs, labels in self.batches.epoch(rng):
                totals += self._step(inputs, labels, rng)
                seen += len(labels)
                after_step()
        self.epoch += 1
        loss, correct = totals.tolist()
        if not (math.isfinite(loss) and all(t.isfinite().all() for t in self._state().values())):
            raise NotFinite(f"the loss became NaN or infinite in epoch {self.epoch}")
        return correct / seen

    def _step(self, inputs: Tensor, labels: Tensor, rng: np.random.Generator) -> Tensor:
        """One update. Returns the loss and the number correct, without leaving the device."""
        targets = [(1.0, labels)]
        if self.recipe.mixup:
            share = float(rng.beta(self.recipe.mixup, self.recipe.mixup))
            # The batch is already shuffled, so a neighbour is a random partner.
            inputs = share * inputs + (1 - share) * inputs.roll(1, 0)
            targets = [(share, labels), (1 - share, labels.roll(1))]
        loss_of = self._loss(inputs, targets)
        inputs = self.preprocessing(inputs)
        if self._channels_last:
            inputs = inputs.contiguous(memory_format=torch.channels_last)

        def backward() -> tuple[Tensor, Tensor]:
            self.optimizer.zero_grad()
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self._bfloat16):
                logits = self._logits(self._twin(inputs)).float()
            loss = loss_of(logits)
            loss.backward()
            return loss.detach(), logits.detach()

        loss, logits = backward()
        if self.recipe.sam:
            with at_sharpest_point(self.network, self.recipe.sam):
                backward()
        self.optimizer.step()
        predicted = logits.argmax(1)
        correct: Any = sum(weight * (predicted == each).sum() for weight, each in targets)
        return torch.stack([loss, correct])

    def _loss(self, inputs: Tensor, targets: list[tuple[float, Tensor]]) -> Loss:
        if self._teacher is None:
            return lambda logits: torch.stack(
                [weight * F.cross_entropy(logits, labels) for weight, labels in targets]
            ).sum()
        temperature = self.recipe.temperature
        with torch.no_grad():
            scores = self._teacher.tensor_output(inputs).float()
            scores = (
                scores.clamp(1e-38).log() if self._teacher.output == "probabilities" else scores
            )
            softened = F.log_softmax(scores / temperature, 1)
        return lambda logits: (
            temperature**2
            * F.kl_div(
                F.log_softmax(logits / temperature, 1),
                softened,
                reduction="batchmean",
                log_target=True,
            )
        )

    def _state(self) -> dict[str, Tensor]:
        return {f"network.{key}": value for key, value in self.network.state_dict().items()}

    def save(self, file: Path) -> None:
        state = self._state() | {"epoch": torch.tensor(self.epoch)}
        for index, slots in self.optimizer.state_dict()["state"].items():
            state |= {f"optimizer.{index}.{k}": v for k, v in slots.items() if v is not None}
        write_bytes(file, serialised(state))

    def restore(self, file: Path) -> None:
        with explained(f"cannot resume from {file}", "delete it to train again from the start"):
            state = load(file.read_bytes())
            self.epoch = int(state.pop("epoch"))
            own = {k.removeprefix("network."): v for k, v in state.items() if k[0] == "n"}
            self.network.load_state_dict(own)
            weights = self.optimizer.param_groups[0]["params"]
            slots: dict[int, dict[str, Tensor]] = {}
            for key in (key for key in state if key.startswith("optimizer.")):
                _, index, name = key.split(".")
                value, weight = state[key], weights[int(index)]
                # Fused optimizers need their state laid out in memory as the weight is.
                same = value.shape == weight.shape
                value = torch.empty_like(weight).copy_(value) if same else value
                slots.setdefault(int(index), {})[name] = value
            self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": slots})
