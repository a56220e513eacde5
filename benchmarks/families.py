"""Refinement on other kinds of model than the reference, and on an ImageNet network."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special
from sklearn.datasets import load_sample_images
from sklearn.ensemble import RandomForestClassifier

import boundarylens as bl
from benchmarks.timing import in_new_process
from boundarylens.planes.regions import count_regions


def models(data: bl.Dataset, scratch: Path) -> dict[str, Any]:
    base = bl.Recipe(optimizer="adam", lr=0.003, epochs=8, record_every=100, device="cpu")
    recipes = {
        "ViT": base.replace(model="vit", width=16),
        "fully connected": base.replace(model="fc", width=256),
        "narrow CNN, 20 % noise": base.replace(width=4, label_noise=0.2, subset=2000, epochs=60),
    }
    found = {
        name: bl.load_model(bl.train(r, scratch / str(r.model))) for name, r in recipes.items()
    }
    noisy = found["narrow CNN, 20 % noise"]
    found["the same, as probabilities"] = lambda batch: special.softmax(noisy.scores(batch), axis=1)
    flat = data.train.take(range(len(data.train))).reshape(len(data.train), -1)
    forest = RandomForestClassifier(50, random_state=0).fit(flat, data.train.labels)
    found["random forest, labels"] = bl.load_model(forest, output="labels")
    found["random forest, probabilities"] = forest
    return found


def refined_against_dense(model: Any, planes: bl.Planes, side: int) -> str:
    refined, dense = (
        [bl.plane_map(model, p, resolution=side, exact=e) for p in planes] for e in (False, True)
    )
    equal = np.mean([a.labels == b.labels for a, b in zip(refined, dense)])
    regions = [np.mean([count_regions(each.labels) for each in maps]) for maps in (refined, dense)]
    queries = np.mean([each.queries for each in refined])
    counts = f"{regions[0]:.2f} regions against {regions[1]:.2f}"
    return f"{queries:,.0f} queries, {equal:.3%} equal, {counts}"


def imagenet(scratch: Path) -> None:
    temple, flower = load_sample_images().images
    crops = [temple[60:284, 80:304], flower[110:334, 200:424], temple[200:424, 400:624]]
    np.savez(scratch / "photos.npz", x=crops, y=[0, 1, 2])
    command = (
        "-m",
        "boundarylens",
        "plane",
        "timm:resnet18.a1_in1k",
        "--data",
        scratch / "photos.npz",
    )
    bl.load_model(command[3])  # so that the download is not timed
    cost = in_new_process(*command, "--triplet", 0, 1, 2, "-o", scratch / "plane.png")
    print(f"timm:resnet18.a1_in1k, 500 x 500, the whole command: {cost}", flush=True)


def main() -> None:
    data = bl.load_data("fashion-mnist-sample")
    planes = bl.sample_planes(data.test, 20)
    with tempfile.TemporaryDirectory() as scratch:
        for name, model in models(data, Path(scratch)).items():
            loaded = bl.load_model(model)
            print(f"{name}\n  20 planes of 50 x 50: {refined_against_dense(loaded, planes, 50)}")
            print(
                f"  one of 250 x 250: {refined_against_dense(loaded, planes[:1], 250)}", flush=True
            )
        imagenet(Path(scratch))
