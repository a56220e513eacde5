"""The training data: chosen once, kept on the device, and augmented a batch at a time."""

import copy
import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from boundarylens.data.arrays import chunks
from boundarylens.data.matching import match_classes
from boundarylens.data.samples import Dataset, Samples, stratified_order
from boundarylens.errors import BoundaryLensError
from boundarylens.limits import MAX_ARRAY_BYTES
from boundarylens.models.resizing import to_square
from boundarylens.training.recipe import Recipe


def training_data(data: Dataset, recipe: Recipe) -> Dataset:
    """The recipe's subset with its label noise, numbered as a new model's outputs."""
    train = data.train
    if (recipe.crop or recipe.flip or recipe.image_size) and train.kind != "image":
        raise BoundaryLensError(
            "crop, flip and image_size apply to images only; remove them from the recipe"
        )
    count = len(train.class_names or train.label_set)
    if count < 2:
        raise BoundaryLensError("the data has one class; training needs at least two")
    train = match_classes(train, count).relabeled(train)
    if recipe.subset is not None:
        if recipe.subset > len(train):
            raise BoundaryLensError(
                f"subset = {recipe.subset} but the data has {len(train)} samples; lower it"
            )
        order = stratified_order(train.labels, recipe.sample_seed, balanced=True)
        train = train.subset(order[: recipe.subset])
    if recipe.label_noise:
        train = _with_noise(train, recipe.label_noise, recipe.sample_seed)
    test = None if data.test is None else match_classes(data.test, count).relabeled(data.test)
    if side := recipe.image_size:
        train, test = _resized(train, side), test and _resized(test, side)
    return Dataset(train, test)


def _resized(samples: Samples, side: int) -> Samples:
    _check_fits(4 * len(samples) * samples.shape[0] * side**2)
    resize, rows = to_square(side, samples.shape[0]), range(len(samples))
    parts = chunks(len(samples), math.prod(samples.shape))
    resized = copy.copy(samples)
    resized.inputs = torch.cat([resize(torch.tensor(samples.take(rows[p]))) for p in parts]).numpy()
    return resized


def _check_fits(size: int) -> None:
    if size > MAX_ARRAY_BYTES:
        raise BoundaryLensError(
            f"the training data is past the limit of {MAX_ARRAY_BYTES >> 30} GB; set subset"
        )


def _with_noise(samples: Samples, share: float, seed: int) -> Samples:
    """Each chosen sample gets one of the other classes, uniformly."""
    rng, classes = np.random.default_rng([seed, 1]), samples.label_set
    chosen = rng.permutation(len(samples))[: round(share * len(samples))]
    shifted = np.searchsorted(classes, samples.labels[chosen])
    shifted += rng.integers(1, len(classes), len(chosen))
    noisy = copy.copy(samples)
    noisy.clean_labels = samples.labels if samples.clean_labels is None else samples.clean_labels
    noisy.labels = samples.labels.copy()
    noisy.labels[chosen] = classes[shifted % len(classes)]
    return noisy


def channel_statistics(samples: Samples) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The mean and standard deviation along the first axis of an input."""
    count = min(len(samples), max(64, 2**23 // math.prod(samples.shape)))
    inputs = samples.take(np.linspace(0, len(samples) - 1, count))
    axes = (0, *range(2, inputs.ndim))
    mean, std = inputs.mean(axes, dtype=np.float64), inputs.std(axes, dtype=np.float64)
    # Rounded, so that they can be typed again and do not depend on the order of summation.
    return tuple(float(f"{m:.6g}") for m in mean), tuple(float(f"{s:.6g}") or 1.0 for s in std)


class Batches:
    """An epoch's order and augmentation follow from the seed and the epoch alone."""

    def __init__(self, samples: Samples, recipe: Recipe, device: torch.device) -> None:
        _check_fits(math.prod(samples.inputs.shape) * samples.inputs.dtype.itemsize)
        self._recipe, self._device = recipe, device
        inputs = torch.tensor(samples.inputs[np.arange(len(samples))])
        self._inputs = (inputs.float() if inputs.dtype == torch.float64 else inputs).to(device)
        self._labels = torch.tensor(samples.labels, device=device)
        self._scale = 255 if samples.kind == "image" and self._inputs.dtype == torch.uint8 else 1
        # Batch norm cannot train on a last batch of one sample.
        whole = math.ceil((len(samples) - 1) / recipe.batch_size)
        self.steps = min(whole, recipe.steps_per_epoch or whole)

    def epoch(self, rng: np.random.Generator) -> Iterator[tuple[Tensor, Tensor]]:
        """Inputs in data space, and their labels."""
        count, recipe = len(self._labels), self._recipe
        draws = (
            rng.permutation(count),
            rng.integers(0, 2 * recipe.crop + 1, (count, 2)),
            rng.random(count) < 0.5,
        )
        split = (torch.from_numpy(d).to(self._device).split(recipe.batch_size) for d in draws)
        for _, rows, offsets, mirrored in zip(range(self.steps), *split):
            inputs = self._inputs[rows]
            if recipe.crop:
                inputs = random_crop(inputs, offsets, recipe.crop)
            if recipe.flip:
                inputs = torch.where(mirrored[:, None, None, None], inputs.flip(3), inputs)
            yield inputs.float() / self._scale, self._labels[rows]


def random_crop(images: Tensor, offsets: Tensor, padding: int) -> Tensor:
    """Each image's window at its (row, column) offset in the zero-padded batch."""
    height, width = images.shape[2:]
    windows = F.pad(images, (padding,) * 4).unfold(2, height, 1).unfold(3, width, 1)
    rows = torch.arange(len(images), device=images.device)
    return windows[rows, :, offsets[:, 0], offsets[:, 1]]
