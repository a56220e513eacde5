"""Two published CIFAR-10 networks, against what was measured on them without this library."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import boundarylens as bl
from boundarylens.planes.regions import count_regions

SCALING = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
NETWORKS = ("resnet20", "resnet32")


def folder(variable):
    if variable not in os.environ:
        pytest.skip(f"{variable} does not name a folder; see docs/development.md")
    return Path(os.environ[variable])


@pytest.fixture(scope="module")
def expected():
    return np.load(folder("BOUNDARYLENS_REFERENCE") / "planes.npz")


@pytest.fixture(scope="module")
def models():
    return [
        bl.load_model(n, weights=folder("BOUNDARYLENS_REFERENCE") / f"{n}.th", **SCALING)
        for n in NETWORKS
    ]


@pytest.fixture(scope="module")
def planes(expected):
    return bl.Planes(bl.load_data(folder("BOUNDARYLENS_CIFAR10")).test, expected["triplets"])


def test_the_main_job(tmp_path):
    weights, data = folder("BOUNDARYLENS_REFERENCE") / "resnet20.th", folder("BOUNDARYLENS_CIFAR10")
    scaling = [str(word) for key, values in SCALING.items() for word in (f"--{key}", *values)]
    command = ["analyze", "resnet20", "--weights", weights, "--data", data, *scaling, "--json"]
    process = subprocess.Popen(
        [sys.executable, "-m", "boundarylens", *command, "-o", tmp_path / "r.html"],
        stdout=subprocess.PIPE,
    )
    result = json.load(process.stdout)
    assert process.wait() == 0 and (tmp_path / "r.html").stat().st_size <= 15e6
    assert result["accuracy"] == {"train": 0.99792, "test": 0.9173}
    worst = [("-".join(pair["classes"]), pair["errors"]) for pair in result["pairs"][:3]]
    assert worst == [("cat-dog", 166), ("airplane-bird", 47), ("bird-cat", 45)]
    spectrum = result["pairs"][0]["spectrum"]
    assert spectrum["explained_variance"] == pytest.approx([7.0213, 1.8394, 1.2371], abs=1e-4)
    assert spectrum["eigenvalues"][:3] == pytest.approx([525_869, 70_200, 12_566], abs=1)
    assert (round(spectrum["eigenvalues"][-1], 2), spectrum["rank"]) == (48.71, 64)
    assert (spectrum["first_component_accuracy"], result["pairs"][0]["complexity"]["overlap"]) == (
        0.9968,
        0.0035,
    )
    assert round(result["forecasts"][0]["value"], 2) == 0.82


def test_exact_grids_fragments_and_reproducibility(models, planes, expected):
    grids = np.array(
        [[m.labels for m in bl.plane_maps(models, p, resolution=50, exact=True)] for p in planes]
    )
    for own, name in zip(grids.swapaxes(0, 1), NETWORKS):
        equal = own == expected[f"{name}_labels"]
        whole = equal.all(axis=(1, 2))
        assert equal.mean() >= 0.9995 and whole.sum() >= 15
        assert list(map(count_regions, own[whole])) == expected[f"{name}_fragments"][whole].tolist()
    agreement = (grids[:, 0] == grids[:, 1]).mean(axis=(1, 2))
    assert agreement.mean() == pytest.approx(0.76664, abs=0.0005)
    assert bl.reproducibility(*models, planes[:2], exact=True).values == pytest.approx(
        agreement[:2], abs=0.0005
    )


def test_refined_scores(models, planes, expected):
    score = bl.reproducibility(*models, planes)
    assert score.value == pytest.approx(0.76664, abs=0.001) and score.queries < 2 * 20 * 500
    for model, name in zip(models, NETWORKS):
        assert bl.fragmentation(model, planes).value == pytest.approx(
            expected[f"{name}_fragments"].mean(), rel=0.02
        )


def test_the_refined_picture(models, planes, expected):
    found = bl.plane_map(models[0], planes[0])
    assert np.mean(found.labels == expected["resnet20_labels_500"]) >= 0.9998
    assert found.queries <= 2500


def test_compare_reaches_the_papers_precision_from_a_hundredth_of_its_queries(models, planes):
    result = bl.compare(models, planes.samples, precision=0.01)
    assert (result.high - result.low)[0, 1] / 2 <= 0.01 and max(result.queries) <= 12_500
    assert 0.7 < result.matrix[0, 1] < 0.85
