"""The core install against the plain loop of the papers' code, and against dbviz."""

import itertools
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import special
from torch.utils.flop_counter import FlopCounterMode

import boundarylens as bl
from benchmarks.timing import MEAN, STD, cifar10, folder, race, reference, timed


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


def dbviz(net: Normalised, plane: bl.Plane) -> torch.Tensor:
    from dbviz.utils import get_predictions, make_plane_loader

    loader = make_plane_loader(list(torch.tensor(plane.anchors)), batch_size=256, plane_size=50)
    return get_predictions(net, loader, "cpu")


def planes_and_embedding() -> None:
    expected, test = np.load(folder("BOUNDARYLENS_REFERENCE") / "planes.npz"), cifar10().test
    planes, names = bl.Planes(test, expected["triplets"]), ("resnet20", "resnet32")
    models = [reference(name) for name in names]
    model, nets = models[0], [Normalised(each.module) for each in models]
    picture = partial(bl.plane_map, model, planes[0])
    print(f"The first 500 x 500 plane of a newly loaded model: {timed(picture)[0]:.2f} s")
    maps = [bl.plane_maps(models, plane, resolution=50) for plane in planes]
    equal = [
        np.mean([m[n].labels for m in maps] == expected[f"{name}_labels"])
        for n, name in enumerate(names)
    ]
    one = partial(plain_loop, nets[0], planes[0])

    def both() -> Any:
        return [plain_loop(net, planes[0]) for net in nets]

    def of_picture(_: Any, found: bl.BoundaryMap) -> str:
        share = np.mean(found.labels == expected["resnet20_labels_500"])
        return f"{share:.4%} equal, {found.queries} queries"

    def of_regions(_: Any, score: bl.Score) -> str:
        regions = f"{score.value} regions against {expected['resnet20_fragments'].mean()}"
        return f"{equal[0]:.4%} equal, {regions}, {score.queries / 20:.0f} queries a plane"

    race("500 x 500 plane", one, picture, of_picture, scale=100, rounds=5)
    race("  against dbviz", partial(dbviz, nets[0], planes[0]), picture, of_picture, scale=100)
    race(
        "fragmentation",
        one,
        partial(bl.fragmentation, model, planes),
        of_regions,
        scale=20,
        rounds=5,
    )
    race(
        "reproducibility",
        both,
        partial(bl.reproducibility, *models, planes),
        lambda _, score: f"{np.mean(equal):.4%} equal, value {score.value:.5f}",
        scale=20,
    )
    race(
        "compare, against 500 dense planes",
        both,
        partial(bl.compare, models, test, precision=0.01),
        lambda _, found: f"{found.queries[0]} queries a model",
        scale=500,
        rounds=1,
    )
    race(
        "exact=True",
        one,
        partial(picture, resolution=50, exact=True),
        lambda labels, found: f"{np.mean(labels == found.labels):.2%} equal",
        rounds=5,
    )
    some = test.subset(slice(2560))
    race(
        "embed",
        torch.no_grad()(
            lambda: torch.cat([nets[0](b / 255) for b in torch.tensor(some.inputs).split(256)])
        ),
        partial(bl.embed, model, some),
        lambda logits, found: f"logits within {np.abs(found.logits - logits.numpy()).max():.1g}",
        rounds=5,
    )
    profile(picture, model)


def profile(picture: Callable[[], Any], model: Any) -> None:
    in_model, original = [], model.blend_scores

    def watched(*arguments: Any) -> Any:
        seconds, scores = timed(lambda: original(*arguments))
        in_model.append(seconds)
        return scores

    model.blend_scores = watched
    share = 1 / timed(picture)[0] * sum(in_model)
    print(f"Of the plane's time, {share:.0%} is in the model, over {len(in_model)} requests")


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
    model, rates = bl.load_model(net, device="cpu"), []
    model.scores(batch)
    for _ in range(5):
        matmul = max(2 * 2048**3 / timed(product, 2)[0] for product in products.values())
        time.sleep(0.3)  # for the BLAS threads to stop spinning
        ours = counter.get_total_flops() * len(batch) / timed(lambda: model.scores(batch))[0]
        rates.append((ours / matmul, ours / 1e9))
    rates.sort()
    print(
        f"ResNet-18 inference: {rates[2][0]:.0%} ({rates[0][0]:.0%} to {rates[-1][0]:.0%}) of the "
        f"best float32 matmul among {', '.join(products)}; {rates[2][1]:.0f} GFLOP/s"
    )


def mathematics() -> None:
    rng, labels = np.random.default_rng(0), np.arange(50_000) % 10
    centres, fading = np.abs(rng.normal(size=(10, 512))) / 8, np.arange(1, 513) ** -0.5
    features = np.maximum(centres[labels] + fading * rng.normal(size=(50_000, 512)), 0).astype("f4")
    logits = features @ centres.T

    def pair_map() -> bl.BoundaryMap:
        return bl.pair_map(bl.Embedding(features, logits, labels), 0, 1)

    first = pair_map()
    own, cells = features[first.point_rows], rng.integers(200, size=(2000, 2))

    def by_sorting(row: int, column: int) -> float:
        distances = np.linalg.norm(first.points - [first.x[column], first.y[row]], axis=1)
        return special.softmax(own[np.argsort(distances)[:10]].mean(0) @ centres[:2].T)[1]

    race(
        "pair map, 10,000 x 512",
        lambda: np.array([by_sorting(*cell) for cell in cells]),
        pair_map,
        lambda second, found: f"{np.mean((second > 0.5) == found.labels[*cells.T]):.2%} equal",
        scale=20,
        rounds=5,
    )

    def all_spectra() -> list[bl.Spectrum]:
        embedding = bl.Embedding(features, logits, labels)
        return [bl.spectrum(embedding, *pair) for pair in itertools.combinations(range(10), 2)]

    def of_spectra(singular: np.ndarray, found: list[bl.Spectrum]) -> str:
        error = np.abs(singular**2 - found[0].eigenvalues).max() / singular[0] ** 2
        return f"within {error:.1g} of the first"

    def svd(vectors: bool) -> np.ndarray:
        result: Any = np.linalg.svd(own.astype(float), full_matrices=False, compute_uv=vectors)
        return result[1] if vectors else result

    race(
        "45 spectra, 50,000 x 512", partial(svd, True), all_spectra, of_spectra, scale=45, rounds=5
    )
    race("  against singular values alone", partial(svd, False), all_spectra, of_spectra, scale=45)


def main() -> None:
    planes_and_embedding()
    resnet18()
    mathematics()
