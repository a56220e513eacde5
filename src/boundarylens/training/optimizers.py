"""The optimizers, their schedules, and sharpness-aware minimisation."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from boundarylens.training.recipe import Recipe

SGD_RATE = 0.1
_FUSED = ("sgd", "adam", "adamw")


def make_optimizer(network: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    kind = next(getattr(torch.optim, n) for n in torch.optim.__all__ if _names(n, recipe.optimizer))
    options: dict[str, Any] = {"fused" if recipe.optimizer in _FUSED else "foreach": True}
    if recipe.optimizer == "sgd":
        options |= {"lr": SGD_RATE, "momentum": 0.9, "weight_decay": 5e-4}
    for key in ("lr", "momentum", "weight_decay"):
        if getattr(recipe, key) is not None:
            options[key] = getattr(recipe, key)
    return kind([weight for weight in network.parameters() if weight.requires_grad], **options)


def _names(attribute: str, optimizer: str) -> bool:
    return attribute[0].isupper() and attribute.lower() == optimizer


def rate_factor(recipe: Recipe, finished_epochs: int) -> float:
    """What the schedule makes of the starting rate.

    >>> [rate_factor(Recipe(schedule="multistep", epochs=8), epoch) for epoch in (2, 3, 7)]
    [1.0, 0.1, 0.001]
    """
    progress = finished_epochs / recipe.epochs
    if recipe.schedule == "cosine":
        return (1 + math.cos(math.pi * progress)) / 2
    if recipe.schedule == "multistep":
        return 10.0 ** -sum(progress >= drop for drop in recipe.drops)
    return 1.0


@contextmanager
def at_sharpest_point(network: nn.Module, radius: float) -> Iterator[None]:
    """Move `radius` along the gradient, and back afterwards (Foret et al., 2021).

    Batch norm's running statistics are put back too: they belong to the real weights.
    """
    weights = [weight for weight in network.parameters() if weight.grad is not None]
    gradients: list[Any] = [weight.grad for weight in weights]
    state = [*weights, *network.buffers()]
    with torch.no_grad():
        saved = [tensor.clone() for tensor in state]
        norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
        torch._foreach_add_(list(weights), torch._foreach_mul(gradients, radius / (norm + 1e-12)))
    yield
    with torch.no_grad():
        for tensor, original in zip(state, saved):
            tensor.copy_(original)
