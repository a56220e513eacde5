import json
import re

import numpy as np
import pytest
import torch
from helpers import blob_embedding, blobs, linear_model, refused
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import boundarylens as bl
from boundarylens.inquiry import Inquiry
from boundarylens.inquiry.budget import Budget
from boundarylens.inquiry.effort import EFFORTS
from boundarylens.inquiry.subjects import embedded, subjects_of
from boundarylens.questions.confusion.pair_payload import subsample
from boundarylens.questions.overview.maps import _data_map, overview_of


@pytest.fixture(scope="module")
def analysis(runs):
    return bl.analyze(runs, effort="quick", pairs=[("bag", "sandal")])


def test_the_json_holds_the_librarys_numbers(analysis, runs, tmp_path):
    analysis.save(tmp_path / "a.json")
    result = json.loads((tmp_path / "a.json").read_text(), parse_constant=pytest.fail)
    train, test = (runs[0].embedding(split=split) for split in ("train", "test"))
    worst = bl.interference(test).pairs
    assert result["accuracy"] == {"train": train.accuracy, "test": test.accuracy}
    assert [pair["classes"] for pair in result["pairs"]] == [
        [test.class_names[c] for c in p] for p in worst
    ]
    assert (
        result["pairs"][0]["spectrum"]["eigenvalues"]
        == bl.spectrum(train, *worst[0]).eigenvalues.tolist()
    )
    followed = {tuple(pair["indices"]) for pair in result["pairs"] if "timeline" in pair}
    assert followed == {worst[0], (5, 8)}
    planes = bl.sample_planes(runs[0].data.test, 10)
    assert result["fragmentation"]["value"] == bl.fragmentation(runs[0], planes).value
    assert result["comparison"]["names"] == ["seed-0", "seed-1"]
    assert f"{100 * test.accuracy:.1f} %" in result["findings"][0]


def test_the_page_is_self_contained_and_shows_in_a_notebook(analysis, tmp_path):
    analysis.save(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page)
    )
    first = page.partition("</ol>")[0]
    assert (
        first.count("See the evidence") == len(analysis.findings) and "default-src 'none'" in page
    )
    assert analysis._repr_html_().startswith("<iframe")


def test_a_checkpoint_ends_the_timeline(runs):
    result = bl.analyze(f"{runs[0].path}@2", effort="quick").to_dict()
    assert [checkpoint["epoch"] for checkpoint in result["checkpoints"]] == [0, 1, 2]


INPUTS, LABELS, WEIGHT, BIAS = blobs(spread=2)
LOGITS = linear_model(WEIGHT, BIAS)


@pytest.mark.parametrize(
    ("source", "data", "missing", "has_planes"),
    [
        (LOGITS, (INPUTS, LABELS), "need an embedding.*only its outputs", True),
        (lambda b: LOGITS(b).argmax(1), (INPUTS, LABELS), "labels only", True),
        (lambda b: LOGITS(b / 1e6), (1e6 * INPUTS, LABELS), "one split", True),
        (LOGITS, (INPUTS[:60], LABELS[:60]), "one class", True),
        (
            lambda texts: [len(text) % 2 for text in texts],
            (["ab", "c"] * 9, [0, 1] * 9),
            "text",
            False,
        ),
        (blob_embedding(), None, "need the model itself", False),
        (blob_embedding(width=1, spread=0.1), None, "need the model itself", False),
        (
            {"train": blob_embedding(), "test": blob_embedding(seed=1)},
            None,
            "need the model",
            False,
        ),
    ],
)
def test_a_report_has_every_view_that_it_can_and_says_what_is_missing(
    source, data, missing, has_planes, tmp_path
):
    analysis = bl.analyze(source, data, effort="quick")
    analysis.save(tmp_path / "a.html")
    assert re.search(missing, " ".join(analysis.notes))
    assert bool(analysis.to_dict()["fragmentation"]) == has_planes
    assert analysis.to_dict()["accuracy"]["test"] > 0.6


@pytest.mark.filterwarnings("ignore::boundarylens.BoundaryLensWarning")
@pytest.mark.parametrize("width", [1, 2])
def test_narrow_and_dead_embeddings(width, tmp_path):
    torch.manual_seed(0)
    net = nn.Sequential(nn.Linear(6, width), nn.ReLU(), nn.Linear(width, 3))
    for bias in (0.0, -1e3):
        nn.init.constant_(net[0].bias, bias)
        analysis = bl.analyze(net, (INPUTS, LABELS), effort="quick")
        analysis.save(tmp_path / "a.html")
        assert analysis.to_dict()["pairs"][0]["spectrum"]["rank"] <= (0 if bias else width)


@given(st.integers(8, 80), st.integers(0, 99))
def test_a_subsample_is_stratified_and_keeps_the_samples_near_the_boundary(quota, seed):
    labels, lead = np.repeat([0, 1], [200, 30]), np.random.default_rng(seed).normal(size=230)
    kept = subsample(np.arange(230), labels, lead, quota)
    assert np.bincount(labels[kept]).tolist() == [quota, min(quota, 30)] and len(set(kept)) == len(
        kept
    )
    assert set(np.argsort(lead[:200])[: quota // 4]) <= set(kept)


def test_a_model_without_data_is_refused():
    with refused("pass --data"):
        bl.analyze(LOGITS)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_model_that_fails_off_the_data_keeps_the_rest_of_its_report():
    analysis = bl.analyze(lambda b: LOGITS(np.log(b)), (np.exp(INPUTS), LABELS), effort="quick")
    assert analysis.to_dict()["pairs"] and "has no planes or fragmentation" in " ".join(
        analysis.notes
    )


def test_the_overview_of_a_run_without_its_model_shows_each_samples_own_input(tmp_path, cli):
    inputs, labels, weight, bias = blobs(count=10)
    data, net = bl.load_data(((inputs + 1, labels), (inputs, labels))), nn.Linear(6, 3)
    net.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    bl.Recorder(tmp_path / "run", data).record(net, 1)
    subject = embedded(subjects_of(tmp_path / "run")[0], data)
    inquiry = Inquiry([subject], EFFORTS["quick"], 0, (), Budget())
    shown = overview_of(subject, _data_map(inquiry, subject, 500)).samples
    assert np.allclose(shown.take(range(30)), subject.held_out.features)
    assert cli("map", tmp_path / "run", "--device", "cpu", "-o", tmp_path / "map.png")[0] == 0


def test_a_lone_embedding_meets_the_split_that_it_was_made_from():
    inputs, labels, weight, bias = blobs(count=10)
    order = np.random.default_rng(0).permutation(30)
    data = bl.load_data(((inputs[order], labels[order]), (inputs, labels)))
    for split in (data.train, data.test):
        (subject,) = subjects_of(bl.embed(linear_model(weight, bias), split))
        assert embedded(subject, data).held_out_samples.fingerprint() == split.fingerprint()
    alike = bl.Dataset(bl.Samples(-inputs, labels), data.test)
    with pytest.raises(bl.BoundaryLensError, match="both splits have the labels"):
        embedded(subject, alike)
    with pytest.raises(bl.BoundaryLensError, match="other samples or other labels"):
        embedded(subject, bl.Dataset(data.train))
    (stated,) = subjects_of({"test": subject.held_out})
    assert embedded(stated, alike).held_out_samples.fingerprint() == data.test.fingerprint()
