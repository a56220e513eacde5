"""The nearest boundary against adversarial-library's ALMA, and the time of one explanation."""

import sys
from functools import partial
from unittest import mock

import torch

import boundarylens as bl
from benchmarks.speed import Normalised
from benchmarks.timing import cifar10, reference, timed


def against_alma(name: str, samples: bl.Samples) -> None:
    # It imports a plotting server and a perceptual distance, neither of which ALMA in L2 uses.
    for unused in ("visdom", "adv_lib.distances.lpips"):
        sys.modules.setdefault(unused, mock.Mock())
    from adv_lib.attacks import alma

    model = reference(name)
    ours, found = timed(partial(bl.nearest_boundary, model, samples))
    print(
        f"{name}: mean {found.distance.mean():.4f} with {found.found.sum()} found, "
        f"in {ours:.1f} s; {found.gradients / len(samples):.0f} gradients and "
        f"{found.queries / len(samples):.0f} queries a sample",
        flush=True,
    )
    net = Normalised(model.module).requires_grad_(False)
    inputs, own = torch.tensor(samples.take(range(len(samples)))), torch.tensor(found.source)
    for steps, decay in ((100, 0.5), (1000, 0.9)):  # the settings of its authors
        seconds, points = timed(
            partial(alma, net, inputs, own, num_steps=steps, α=decay, init_lr_distance=0.1)
        )
        mean = (points - inputs).flatten(1).norm(dim=1).mean()
        print(
            f"  ALMA, {steps} steps: mean {mean:.4f} with {(net(points).argmax(1) != own).sum()} "
            f"found, in {seconds / ours:.1f} times our time",
            flush=True,
        )


def main() -> None:
    data, model = cifar10(), reference("resnet20")
    embedding = bl.embed(model, data.train)
    seconds = [timed(partial(bl.explain, model, data, n, embedding=embedding))[0] for n in range(3)]
    print(f"explain: {min(seconds):.1f} to {max(seconds):.1f} s with the embedding known")
    print(f"  and {timed(partial(bl.explain, model, data, 0))[0]:.1f} s without", flush=True)
    for name in ("resnet20", "resnet32"):
        against_alma(name, data.test.subset(slice(64)))
