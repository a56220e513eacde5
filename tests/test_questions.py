"""A question is one folder and one line, and what it finds is a value."""

import gc
import importlib
import json
import pickle
import re
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import blobs, linear_model, page_text
from torch import nn

import boundarylens as bl
from boundarylens import questions
from boundarylens.files import json_ready

INPUTS, LABELS, WEIGHT, BIAS = blobs(count=40, spread=3)
DATA = (INPUTS[::2], LABELS[::2]), (INPUTS[1::2], LABELS[1::2])
FAINT = linear_model(WEIGHT / 50, BIAS / 50)


@pytest.fixture
def ties(tmp_path, monkeypatch):
    """The example of docs/development.md, as a folder beside the other questions."""
    page = (Path(__file__).parents[1] / "docs" / "development.md").read_text()
    (tmp_path / "ties").mkdir()
    code = re.search(r"## Adding a question.*?```py\n(.*?)```", page, re.DOTALL)[1]
    (tmp_path / "ties" / "__init__.py").write_text(code)
    monkeypatch.setattr(questions, "__path__", [*questions.__path__, str(tmp_path)])
    questions.QUESTIONS.append(importlib.import_module("boundarylens.questions.ties").QUESTION)
    yield
    questions.QUESTIONS.pop()


def test_a_new_question_is_in_the_page_the_json_and_the_terminal(ties, cli, tmp_path):
    np.savez(tmp_path / "data.npz", x=INPUTS, y=LABELS)
    command = (
        "analyze",
        "test_questions:FAINT",
        "--data",
        tmp_path / "data.npz",
        "--effort",
        "quick",
    )
    close = int(np.sum(np.diff(np.sort(FAINT(INPUTS))[:, -2:]) < 0.1))
    status, terminal, _ = cli(*command, "-o", tmp_path / "r.html")
    assert status == 0 and 0 < close < 120 and f"{close} samples are near a tie" in terminal
    page = (tmp_path / "r.html").read_text()
    assert '<a href="#at=ties">Ties</a>' in page and f"<td>{close}</td><td>120</td>" in page
    assert re.search('<section id="ties"[^/]*<h2>How often is it undecided\\?</h2>', page)
    numbers = json.loads(cli(*command, "-o", tmp_path / "r.json", "--json")[1])
    assert numbers["ties"] == {"close": close, "samples": 120}


def test_a_question_without_an_answer_says_why(ties, tmp_path):
    bl.analyze(lambda x: FAINT(x).argmax(1), DATA, effort="quick").save(tmp_path / "r.html")
    assert "How often is it undecided? To find out, pass a" in (tmp_path / "r.html").read_text()
    assert "the near ties" in bl.analyze(FAINT, DATA, budget=0.01).notes[0]


def network(seed):
    """Its head is not linear, so that a result cannot keep just a weight."""
    torch.manual_seed(seed)
    net = nn.Sequential(nn.Linear(6, 8), nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 3)))
    step = torch.optim.Adam(net.parameters(), 0.03)
    for _ in range(25):
        step.zero_grad()
        nn.functional.cross_entropy(
            net(torch.tensor(DATA[0][0])), torch.tensor(DATA[0][1])
        ).backward()
        step.step()
    return net


def every_result(first, second, run):
    data = bl.load_data(DATA)
    planes, train = bl.sample_planes(data, 3), bl.embed(first, data.train)
    pair, change = bl.pair_map(train, 0, 1, resolution=9), bl.diff(first, second, data)
    four = bl.Embedding(*[train.logits[:, [0, 1, 2, 2]]] * 2, np.arange(60) % 4)
    return [
        bl.drift(first, data, data.train),
        *(train, pair, bl.complexity(pair), bl.spectrum(train, 0, 1), bl.interference(train)),
        *(bl.decision_space(train, 0, 1), bl.hard_samples(train), bl.forecast(four, four)),
        *(bl.evolution(run, 0, 1, resolution=9), bl.plane_maps([first], planes[0], resolution=9)),
        *(bl.fragmentation(first, planes), bl.compare([first, second], data, precision=0.1)),
        *(bl.feature_map(first, data, resolution=9), bl.nearest_boundary(first, data, steps=5)),
        *(change, change.gate(0.1), bl.explain(first, data, 0), bl.suspect_labels(first, data)),
        bl.analyze([first, second], data, effort="quick"),
        bl.cues(first, data),
        bl.weak_groups(first, data),
        bl.analyze(run, effort="quick"),
        bl.choose_threshold(first, data, positive=0),
    ]


def all_of(result, folder):
    """What it prints, holds, computes on request and draws."""
    seen = [str(result), result._repr_html_() if hasattr(result, "_repr_html_") else None]
    seen += [result.to_frame().to_csv()] if hasattr(result, "to_frame") else []
    seen += [json.dumps(json_ready(result.to_dict()))] if hasattr(result, "to_dict") else []
    if isinstance(result, bl.Diff):
        result.save(folder / "d.html")
        seen += [page_text(folder / "d.html"), result.region_agreement.value]
    if isinstance(result, bl.Embedding):
        seen += [bl.pair_map(result, 1, 2, resolution=9).confidence.tolist()]
    if isinstance(result, bl.BoundaryMap) and result.kind == "feature":
        seen += [result.place(INPUTS).tolist()]
    return seen


@pytest.mark.filterwarnings("ignore::boundarylens.BoundaryLensWarning")
def test_every_result_outlives_its_models(tmp_path):
    nets = [network(0), network(1)]
    run = Path(__file__).with_name("stored") / "run-v1"
    results = every_result(bl.load_model(nets[0], head="1"), nets[1], run)
    returned = {
        f.__annotations__["return"] for n in bl.__all__ if hasattr(f := getattr(bl, n), "__code__")
    }
    lacking = {
        kind.__name__
        for kind in returned - set(map(type, results))
        if kind.__module__.startswith("bound")
    }
    assert lacking == {"Classifier", "Dataset", "Planes", "Run", "Explorer"}  # inputs, and a server
    sent, before = pickle.dumps(results), [all_of(each, tmp_path) for each in results]
    for weight in (each for net in nets for each in net.parameters()):
        weight.data.neg_()
    alive = list(map(weakref.ref, nets))
    del nets, weight
    gc.collect()
    assert not any(each() for each in alive)
    for result, copy, expected in zip(results, pickle.loads(sent), before):
        assert all_of(result, tmp_path) == expected == all_of(copy, tmp_path), type(result)


def test_a_data_map_is_pickled_without_its_model():
    found = bl.data_map(FAINT, DATA, resolution=9)
    copy = pickle.loads(pickle.dumps(found))
    assert np.array_equal(copy.labels, found.labels) and found.place(INPUTS[:2]).shape == (2, 2)
    with pytest.raises(bl.BoundaryLensError, match="make the map again"):
        copy.place(INPUTS[:2])
