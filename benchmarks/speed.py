"""The core install against the plain loop of the papers' code, and against dbviz."""

import cProfile
import itertools
import pstats
from typing import Any

import numpy as np
import torch
from scipy import special
from torch.utils.flop_counter import FlopCounterMode

import boundarylens as bl
from benchmarks.timing import MEAN, STD, cifar10, folder, reference, show, timed

SLICE = 2  # planes of 50 x 50 that a baseline really runs


class Normalised(torch.nn.Module):
    def __init__(self, net: torch.nn.Module) -> None:
        super().__init__()
        self.net = net.eval()
        self.mean, self.std = (torch.tensor(values)[:, None, None] for values in (MEAN, STD))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.net((x - self.mean) / self.std)


@torch.no_grad()
def plain_loop(net: Normalised, plane: bl.Plane) -> np.ndarray:
    """Every point of a 50 x 50 grid, in eager float32, in batches of 256."""
    origin = plane.point(0, 0)
    frame = (origin, plane.point(1, 0) - origin, plane.point(0, 1) - origin)
    origin, u, v = (torch.tensor(each) for each in frame)
    x, y = plane.axes(50)
    places = torch.tensor([(a, b) for b in y for a in x], dtype=torch.float32)[
        ..., None, None, None
    ]
    batches = (origin + part[:, 0] * u + part[:, 1] * v for part in places.split(256))
    return torch.cat([net(batch).argmax(1) for batch in batches]).reshape(50, 50).numpy()


def dbviz_seconds_a_point(net: Normalised, plane: bl.Plane) -> float:
    from dbviz.utils import get_predictions, make_plane_loader

    loader = make_plane_loader(list(torch.tensor(plane.anchors)), batch_size=256, plane_size=50)
    return timed(lambda: get_predictions(net, loader, "cpu"), 2)[0] / 2500


def planes_and_embedding() -> None:
    expected, test = np.load(folder("BOUNDARYLENS_REFERENCE") / "planes.npz"), cifar10().test
    planes, models = (
        bl.Planes(test, expected["triplets"]),
        [reference(f"resnet{n}") for n in (20, 32)],
    )
    model, nets = models[0], [Normalised(each.module) for each in models]
    cold = timed(lambda: bl.plane_map(model, planes[0]))[0]
    bl.fragmentation(models[1], planes[:1])
    runs = [timed(lambda net=net: [plain_loop(net, p) for p in planes[:SLICE]], 2) for net in nets]
    a_point = [seconds / SLICE / 2500 for seconds, _ in runs]
    print(f"The baselines are timed on {SLICE * 2500:,} points and scaled.")

    seconds, found = timed(lambda: bl.plane_map(model, planes[0]), 3)
    equal = np.mean(found.labels == expected["resnet20_labels_500"])
    show(
        "500 x 500 plane",
        250_000 * a_point[0],
        seconds,
        f"{equal:.4%} equal, {found.queries} queries; cold {cold:.2f} s",
    )
    show(
        "  against dbviz",
        250_000 * dbviz_seconds_a_point(nets[0], planes[0]),
        seconds,
        "its own grid",
    )

    grids = np.array([[m.labels for m in bl.plane_maps(models, p, resolution=50)] for p in planes])
    equal = [np.mean(grids[:, n] == expected[f"resnet{d}_labels"]) for n, d in enumerate((20, 32))]
    seconds, score = timed(lambda: bl.fragmentation(model, planes), 2)
    regions = f"{score.value} regions against {expected['resnet20_fragments'].mean()}"
    show(
        "fragmentation",
        50_000 * a_point[0],
        seconds,
        f"{equal[0]:.4%} equal, {regions}, {score.queries / 20:.0f} queries a plane",
    )
    seconds, score = timed(lambda: bl.reproducibility(*models, planes))
    show(
        "reproducibility",
        50_000 * sum(a_point),
        seconds,
        f"{np.mean(equal):.4%} equal, value {score.value:.5f}",
    )
    seconds, result = timed(lambda: bl.compare(models, test, precision=0.01))
    show(
        "compare, against 500 dense planes",
        1.25e6 * sum(a_point),
        seconds,
        f"{result.queries[0]} queries a model",
    )

    seconds, maps = timed(
        lambda: [bl.plane_map(model, p, resolution=50, exact=True) for p in planes[:SLICE]], 2
    )
    show(
        "exact=True",
        runs[0][0],
        seconds,
        f"{np.mean(np.equal([m.labels for m in maps], runs[0][1])):.4%} equal",
    )
    some = test.subset(slice(SLICE * 2500))
    with torch.no_grad():
        batches = torch.tensor(some.inputs).split(256)
        plain, logits = timed(lambda: torch.cat([nets[0](batch / 255) for batch in batches]))
    seconds, embedding = timed(lambda: bl.embed(model, some), 2)
    show(
        "embed",
        plain,
        seconds,
        f"logits within {np.abs(embedding.logits - logits.numpy()).max():.1g}",
    )
    profile(lambda: bl.plane_map(model, planes[0]))


def profile(work: Any) -> None:
    with cProfile.Profile() as profiler:
        work()
    stats: Any = pstats.Stats(profiler)
    print("Where the 500 x 500 plane's time goes:")
    for (_, _, name), entry in sorted(stats.stats.items(), key=lambda item: -item[1][2])[:5]:
        print(f"  {entry[2] / stats.total_tt:4.0%} {name}")


def resnet18() -> None:
    net, batch = (
        bl.build_network("resnet18").eval(),
        np.random.default_rng(0).random((512, 3, 32, 32), "f4"),
    )
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        net(torch.tensor(batch[:1]))
    square = torch.rand(2048, 2048)
    products = {
        "torch": lambda: square @ square,
        "oneDNN": lambda: torch.ops.mkldnn._linear_pointwise(square, square, None, "none", [], ""),
        "NumPy": lambda: square.numpy() @ square.numpy(),
    }
    rates = {name: 2 * 2048**3 / timed(product, 5)[0] / 1e9 for name, product in products.items()}
    model = bl.load_model(net, device="cpu")
    ours = counter.get_total_flops() * len(batch) / timed(lambda: model.scores(batch), 3)[0] / 1e9
    matmul = ", ".join(f"{ours / rate:.0%} of {name}'s {rate:.0f}" for name, rate in rates.items())
    print(f"ResNet-18 inference: {ours:.0f} GFLOP/s; against float32 matmul, {matmul}", flush=True)


def mathematics() -> None:
    rng, labels = np.random.default_rng(0), np.arange(50_000) % 10
    centres, fading = rng.normal(size=(10, 512)) / 8, np.arange(1, 513) ** -0.5
    features = np.maximum(centres[labels] + fading * rng.normal(size=(50_000, 512)), 0).astype("f4")
    logits = features @ centres.T
    seconds, found = timed(lambda: bl.pair_map(bl.Embedding(features, logits, labels), 0, 1), 3)
    own, cells = features[found.point_rows], rng.integers(200, size=(2000, 2))

    def by_sorting(row: int, column: int) -> float:
        distances = np.linalg.norm(found.points - [found.x[column], found.y[row]], axis=1)
        return special.softmax(own[np.argsort(distances)[:10]].mean(0) @ centres[:2].T)[1]

    plain, second = timed(lambda: np.array([by_sorting(*cell) for cell in cells]))
    equal = np.mean((second > 0.5) == found.labels[cells[:, 0], cells[:, 1]])
    show(
        "pair map, 10,000 x 512",
        plain * 20,
        seconds,
        f"{equal:.2%} equal; baseline from 2,000 cells, without its PCA",
    )

    pairs = list(itertools.combinations(range(10), 2))

    def all_spectra() -> list[bl.Spectrum]:
        embedding = bl.Embedding(features, logits, labels)
        return [bl.spectrum(embedding, *pair) for pair in pairs]

    seconds, spectra = timed(all_spectra, 2)
    for name, vectors in (("an SVD each", True), ("singular values alone", False)):
        plain, result = timed(lambda v=vectors: np.linalg.svd(own.astype(float), False, v), 2)
        error = np.abs((result.S if vectors else result) ** 2 / spectra[0].eigenvalues - 1).max()
        show(
            f"45 spectra, 50,000 x 512, against {name}",
            45 * plain,
            seconds,
            f"within {error:.1g}; baseline from one pair",
        )


def main() -> None:
    planes_and_embedding()
    resnet18()
    mathematics()
