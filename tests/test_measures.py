"""A measure is defined once, and each number that a study can name has a known answer."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import blobs, linear_model
from torch import nn

import boundarylens as bl
from boundarylens.measures import MEASURES
from boundarylens.studies.grid import Job
from boundarylens.studies.measuring import measure_run, read_numbers
from boundarylens.studies.spec import Measuring
from boundarylens.studies.vocabulary import group_of

HERE = Path(__file__).parent
INPUTS, LABELS, WEIGHT, BIAS = blobs(spread=2)


@pytest.fixture
def added(monkeypatch):
    """The example of docs/development.md, registered as it says."""
    page, names = (HERE.parent / "docs" / "development.md").read_text(), {}
    exec(re.search(r"## Adding a measure.*?```py\n(.*?)```", page, re.DOTALL)[1], names)
    monkeypatch.setitem(MEASURES, "lead", names["MEASURE"])


def test_a_new_measure_reaches_the_observations_the_json_and_the_listing(added, cli):
    analysis = bl.analyze(linear_model(WEIGHT, BIAS), (INPUTS, LABELS), effort="quick")
    found = analysis.to_dict()["lead"]
    top = np.sort(INPUTS[found["protocol"]["samples"]] @ WEIGHT.T + BIAS)
    assert found["value"] == pytest.approx(np.median(top[:, -1] - top[:, -2]), rel=1e-5)
    assert f"leads by a median of {found['value']:.3g}" in str(analysis.to_dict()["observations"])
    assert json.loads(cli("measures", "--json")[1])[-1]["unit"] == "logits"
    blunt = bl.analyze(
        lambda b: linear_model(WEIGHT, BIAS)(b).argmax(1), (INPUTS, LABELS), effort="quick"
    )
    assert blunt.to_dict()["lead"] is None and "no logit lead" in " ".join(blunt.notes)


def test_a_study_can_name_a_new_measure(added, tmp_path):
    text = (HERE / "tiny-study.toml").read_text().replace("[0, 1, 2]", '[0]\nmeasures = ["lead"]')
    (tmp_path / "s.toml").write_text(text)
    with ThreadPoolExecutor(1) as executor:
        bl.run_study(tmp_path / "s.toml", tmp_path / "out", executor=executor, smoke=True)
    assert "sound,all,,lead," in (tmp_path / "out" / "results.csv").read_text()


def test_one_failing_model_does_not_cost_the_others_their_planes():
    sound, known = linear_model(WEIGHT, BIAS), {row.tobytes() for row in INPUTS}

    def fussy(batch):
        assert all(row.tobytes() in known for row in batch), "only real rows"
        return sound(batch)

    models = {"fussy": fussy, "a": sound, "b": linear_model(WEIGHT, 0 * BIAS)}
    analysis = bl.analyze(models, (INPUTS, LABELS), effort="quick")
    result = analysis.to_dict()
    assert result["fragmentation"] is None and result["comparison"]["names"] == ["a", "b"]
    assert all(each["fragmentation"] and each["margin"] for each in result["other_models"])
    assert re.search("fussy has no planes.*only real rows", " ".join(analysis.notes))


def test_a_ray_that_crossed_nothing_is_no_measured_margin():
    def finding(model):
        return MEASURES["margin"].finding("m", bl.margin(model, (INPUTS, LABELS), count=30))

    assert "not measured" in finding(lambda batch: np.tile([2.0, 0, 0], (len(batch), 1)))
    assert re.search(r"at least \d.*crossed nothing", finding(linear_model(WEIGHT, BIAS)))
    stripes = finding(lambda batch: (np.linalg.norm(batch, axis=1) * 3).astype(int) % 3)
    assert "at least" not in stripes and "ray margin" in stripes


def test_the_numbers_of_a_study_on_two_square_clusters(tmp_path):
    """The classes fill 2 x 1 boxes around x = -3 and x = 3, and the boundary ends at x = 0."""
    box = np.stack(np.meshgrid(np.linspace(-1, 1, 10), np.linspace(-0.5, 0.5, 10)), -1).reshape(
        -1, 2
    )
    x, y = np.float32([*(box - [3, 0]), *(box + np.array([3, 0]))]), np.repeat([0, 1], 100)
    spoilt = np.where(np.isin(np.arange(200), [22, 77, 122, 177]), 1 - y, y)
    data, net = bl.Dataset(bl.Samples(x, y), bl.Samples(x, spoilt)), nn.Linear(2, 2)
    recorder = bl.Recorder(tmp_path / "run", data)
    for epoch, shift in enumerate([2.3, 0, 0]):  # at first, two columns of class 1 are wrong
        net.load_state_dict(
            {
                "weight": torch.eye(2).flip(0) * torch.tensor([5, 0]),
                "bias": torch.tensor([0, -5.0 * shift]),
            }
        )
        recorder.record(net, epoch)
    groups = tuple({group_of()[name] for name in group_of()})
    protocol = Measuring(agreement_triplets=10, fragmentation_triplets=10, margin_samples=10)
    measure_run(
        Job(bl.Recipe(), protocol, groups, ()), recorder.run, bl.load_model(net), data, tmp_path
    )
    found = read_numbers(tmp_path)
    found |= {name: found[name].mean() for name in ("test_accuracy", "test_error")}
    across, up = box.var(axis=0)
    of_the_map = {"overlap": 0, "nonlinearity": 0, "fidelity": 1, "ambiguity": 0}
    of_the_map |= {
        "cluster_size": np.sqrt(across + up),
        "separation": 6 / np.sqrt(across * 200 / 198),
    }
    expected = of_the_map | {f"predecessor_{name}": value for name, value in of_the_map.items()}
    expected |= {"train_accuracy": 1, "test_accuracy": 0.98, "test_error": 0.02, "rank": 2}
    expected |= {"paper_rank": 2, "rank_share": 1, "first_component_accuracy": 1}
    expected |= {"first_eigenvalue": 200 * (9 + across), "eigenvalue_balance": up / (9 + across)}
    expected |= {"first_variance": (9 + across) * 200 / 199, "first_share_growth": 0}
    share = (9 + across) / (9 + across + up)
    entropy = -share * np.log(share) - (1 - share) * np.log(1 - share)
    expected |= {"first_variance_share": share, "effective_rank": np.exp(entropy)}
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-4, abs=1e-6)
    assert 0.02 == found["test_overlap"] == found["final_test_gap"] == found["predecessor_test_gap"]
    assert found["late_ambiguity_drop"] > 0.05 > found["late_nonlinearity_drop"] >= 0
    planes = bl.sample_planes(data.train, 30)
    for plane, regions, uniformity in zip(planes, found["fragmentation"], found["uniformity"]):
        sides = [
            np.array([plane.point(u, v)[0] > 0 for u in plane.axes(n)[0] for v in plane.axes(n)[1]])
            for n in (2, 10)
        ]
        assert regions == len(set(sides[0]))
        assert uniformity == pytest.approx(max(sides[1].mean(), 1 - sides[1].mean()))
    rays = bl.margin(net, data.train, count=10).protocol
    nearest = np.minimum(np.abs(x[rays.samples, 0]), rays.max_distance)
    assert (found["margin"] >= nearest - 1e-6).all() and "mislabeled_margin" not in found
