"""A model is bound to its data once: rightly, or with a refusal that names the way out."""

import pickle
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from draws import check_draw, draws
from helpers import blobs, linear_model, page_text, refused
from hypothesis import given, settings
from sklearn.linear_model import LogisticRegression
from torch import nn

import boundarylens as bl

pytestmark = pytest.mark.filterwarnings("ignore:.*chance")
X, Y, WEIGHT, BIAS = blobs(spread=0.5)
PERFECT = linear_model(WEIGHT, BIAS)
WORDS = np.array(["ant", "bee", "cow"])


@settings(max_examples=300)
@given(draws(kinds=("torch", "estimator", "function", "argmax", "words")))
def test_our_accuracy_is_that_of_the_models_own_call(draw):
    check_draw(draw)


def test_scoring_changes_nothing():
    loaded = bl.load_model(nn.Linear(6, 3))
    before = {key: value for key, value in vars(loaded).items() if key != "_kept"}
    bound = loaded.bind(bl.Samples(X, Y))
    bound.scores(X)
    settled = dict(vars(bound))
    bl.embed(bound, (X, Y)), bl.margin(bound, (X, Y), count=3), bound.scores(50 * X)
    assert vars(bound) == settled and before.items() <= vars(loaded).items()
    with pytest.raises(AttributeError):
        bound.binding.output = "labels"


def test_every_result_carries_the_binding(tmp_path):
    model, data = bl.load_model(PERFECT, class_names=WORDS), (X, WORDS[Y])
    planes, said = bl.sample_planes(data, 3), "outputs matched to classes by name; logits"
    picture, score = bl.plane_map(model, planes[0], resolution=9), bl.fragmentation(model, planes)
    both = bl.compare([model, model], data, precision=0.2)
    for result, name in ((picture, "m.npz"), (score, "s.json"), (both, "c.json")):
        result.save(tmp_path / name)
    results = [
        *(bl.embed(model, data), bl.nearest_boundary(model, data), bl.explain(model, data, 0)),
        *(bl.feature_map(model, data, resolution=9), bl.BoundaryMap.load(tmp_path / "m.npz")),
        *(bl.Score.load(tmp_path / "s.json"), bl.Comparison.load(tmp_path / "c.json")),
        *(bl.margin(model, data, count=3), bl.diff(model, model, data)),
        bl.suspect_labels(model, data),
    ]
    for result in results:
        assert str(getattr(result, "binding", None) or result.bindings[-1]) == said
    assert said in str(bl.analyze(model, data, effort="quick").to_dict())


@pytest.mark.parametrize("labels", [["Ant.", "Bee.", "Cow."], ["ant", "bee", "calf"]])
def test_names_that_disagree_are_never_matched_by_order(labels):
    with refused("no class of its own.*class_names"):
        bl.embed(bl.load_model(PERFECT, class_names=WORDS), (X, np.array(labels)[Y]))


def test_a_class_that_the_model_lacks_is_wrong_in_every_view():
    model = LogisticRegression().fit(X[Y > 0], WORDS[Y[Y > 0]])
    data = X, WORDS[Y]
    found = bl.embed(model, data)
    assert found.accuracy == model.score(*data) and found.binding.lacking == ("ant",)
    np.testing.assert_allclose(found.head(found.features), found.logits, atol=1e-3)
    assert bl.explain(model, data, 0).to_dict()["label"] == "ant"
    assert not bl.nearest_boundary(model, (X[::30], WORDS[Y][::30]), toward="ant").found.any()
    assert bl.analyze(model, data, effort="quick").to_dict()["accuracy"]["test"] == found.accuracy


@pytest.mark.parametrize("sort", [sorted, list], ids=["by characters", "by value"])
def test_the_answers_tell_which_usual_order_is_meant(sort):
    names = np.array(sort(["c2", "c10", "c33"]))
    assert bl.embed(PERFECT, (X, names[Y])).accuracy == 1
    with refused("do not tell which.*class_names"):
        bl.embed(lambda x: 0 * x[:, :3] + [2, 1, 0], (X, names[Y]))


def test_an_order_that_the_answers_contradict_is_refused_until_it_is_stated():
    labels = WORDS[[1, 0, 2]][Y]
    with refused("do not fit their sorted order.*class_names"):
        bl.embed(PERFECT, (X, labels))
    assert bl.embed(PERFECT, bl.load_data((X, labels), class_names=WORDS[[1, 0, 2]])).accuracy == 1
    assert bl.embed(PERFECT, bl.load_data((X, labels), class_names=WORDS)).accuracy == 1 / 3


def test_a_new_model_is_not_read_in_whichever_order_suits_it():
    labels, swapped = np.array(["c2", "c10", "c33"])[Y], lambda x: PERFECT(x)[:, [1, 0, 2]]
    assert bl.diff(PERFECT, swapped, (X, labels)).gate(0.1).verdict == "drop"
    named = bl.load_model(swapped, class_names=WORDS[[1, 0, 2]])
    assert not len(bl.diff(named, swapped, (X, WORDS[Y])).changed)
    with refused("fit the data's order"):
        bl.diff(named, PERFECT, (X, WORDS[Y]))


def test_labels_from_one_do_not_meet_an_argmax_from_zero():
    with refused("gives the labels 0, 1, 2.*class_names"):
        bl.embed(lambda x: PERFECT(x).argmax(1), (X, Y + 1))
    with refused("gives the labels ant, bee, cow"):
        bl.embed(lambda x: WORDS[PERFECT(x).argmax(1)], (X, Y))


def test_a_dict_for_each_input_is_read():
    def scored(x):
        return [
            [{"label": n, "score": s} for n, s in zip(WORDS[::-1], row[::-1])] for row in PERFECT(x)
        ]

    best = lambda x: [{"label": WORDS[c], "score": 0.5} for c in PERFECT(x).argmax(1)]  # noqa: E731
    for model in (scored, best, lambda x: [dict(zip(WORDS, row)) for row in PERFECT(x)]):
        assert bl.embed(model, (X, WORDS[Y])).accuracy == 1


def softmax(x):
    return torch.softmax(torch.tensor(PERFECT(x) / 20), 1)


@pytest.mark.parametrize(
    ("model", "output"),
    [
        (lambda x: 1 / 3 + PERFECT(x) / 1e4, "logits"),  # which sum to nearly one
        (lambda x: softmax(x).numpy().round(2), "probabilities"),
        (lambda x: softmax(x).bfloat16(), "probabilities"),
        (lambda x: softmax(x).half(), "probabilities"),
        (lambda x: softmax(x)[:, 1], "probabilities"),
    ],
)
def test_the_kind_of_output(model, output):
    binding = bl.embed(model, (X, Y % 2)).binding
    assert binding.output == output and ("one probability" in str(binding)) == (model(X).ndim == 1)


def test_one_logit_is_not_taken_for_a_probability_because_the_first_are_small():
    x = np.full((200, 1), 0.5)
    x[3::10] = -2
    assert bl.embed(lambda x: x, (x, x[:, 0] > 0)).binding.output == "logits"


def test_outputs_that_agree_on_easy_samples_are_still_two():
    rival = lambda x: PERFECT(x) + np.sin(x[:, :3])  # noqa: E731
    with refused("several outputs"):
        bl.embed(lambda x: {"main": {"logits": PERFECT(x)}, "aux": {"logits": rival(x)}}, (X, Y))
    assert bl.embed(lambda x: (softmax(x), PERFECT(x)), (X, Y)).binding.scores == "1"


def test_a_tiny_lead_survives_single_precision():
    x = np.tile([[1e3, 1e3 + 1e-9], [2e3 + 1e-9, 2e3]], (9, 1))
    assert bl.embed(lambda x: x, (x, x.argmax(1))).accuracy == 1


def test_a_sample_gets_the_answer_that_it_gets_alone():
    def scaled(x):
        return np.round(8 * x / np.abs(x).max()) @ WEIGHT.T

    expected = np.concatenate([scaled(row[None]) for row in X])
    found = bl.embed(scaled, (X, Y))
    np.testing.assert_allclose(found.logits, expected, atol=1e-4)
    assert found.binding.alone and not bl.embed(PERFECT, (X, Y)).binding.alone
    by_batch = nn.Sequential(nn.BatchNorm1d(6, track_running_stats=False), nn.Linear(6, 3))
    with refused("depends on the other samples"):
        bl.embed(by_batch, (X, Y))


def test_an_overflow_names_its_sample():
    with refused("NaN or infinite values, first for sample 77"):
        bl.embed(lambda x: np.where(x[:, :1] == X[77, 0], np.inf, PERFECT(x)), (X, Y))


def table():
    frame = pd.DataFrame(X[:, :3], columns=["c", "a", "b"])
    return frame.assign(mail=[f"user{n}@example.org" for n in range(180)], pin=731_000 + Y, label=Y)


def test_a_function_gets_text_as_a_data_frame_and_numbers_as_an_array():
    got = []

    def model(rows):
        got.append(rows)
        return np.zeros((len(rows), 3)) + np.arange(3)

    bl.embed(model, table())
    assert list(got[-1]) == ["c", "a", "b", "mail", "pin"] and got[-1]["pin"].dtype == np.int64
    bl.embed(model, table().drop(columns="mail"))
    assert isinstance(got[-1], np.ndarray)


def test_a_model_by_position_is_not_given_columns_in_an_order_that_is_in_doubt():
    frame = table()[["c", "a", "b", "label"]]
    named = LogisticRegression().fit(frame[["a", "b", "c"]], Y)
    export = linear_model(named.coef_, named.intercept_)
    assert not len(bl.diff(named, export, frame[["a", "b", "c", "label"]]).changed)
    with refused("by position.*a, b, c"):
        bl.diff(named, export, frame)


@pytest.mark.parametrize("kind", ["estimator", "function"])
def test_no_page_holds_a_column_that_the_model_does_not_read(kind, tmp_path):
    frame = table()
    frame.loc[::9, "label"] = 0
    fitted = LogisticRegression().fit(frame[["a", "b"]], Y)
    other = LogisticRegression(C=1e-3).fit(frame[["a", "b"]], Y)
    model = fitted if kind == "estimator" else lambda rows: fitted.predict_proba(rows[["a", "b"]])
    bl.explain(model, frame, 9).save(tmp_path / "why.svg")
    for n, result in enumerate(
        [
            bl.analyze(model, frame, effort="quick"),
            bl.suspect_labels(model, frame),
            bl.diff(model, other, frame),
        ]
    ):
        result.save(tmp_path / f"{n}.html")
        text = page_text(tmp_path / f"{n}.html")
        assert "a = " in text and "example.org" not in text and "731,00" not in text
    assert "user9" not in (tmp_path / "why.svg").read_text()


def test_a_bound_model_reaches_a_worker_with_its_way_of_reading():
    net = nn.Linear(6, 3)
    sent = pickle.loads(pickle.dumps(bl.load_model(net).bind(bl.Samples(X, Y))))
    assert sent.output == "logits"
    np.testing.assert_allclose(sent.scores(X), net(torch.tensor(X)).detach(), atol=1e-5)


def test_options_follow_a_checkpoint(runs, cli, tmp_path):
    assert bl.load_model(f"{runs[0].path}@10%,name=early").name == "early"
    status, *_ = cli("labels", f"{runs[0].path}@10%,name=early", "-o", tmp_path / "s.json")
    assert status == 0 and "early" in (tmp_path / "s.json").read_text()


def test_two_versions_of_a_project_each_import_their_own_modules(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    for version, sign in (("old", 1), ("new", -1), ("late", 1)):
        (tmp_path / version).mkdir()
        (tmp_path / version / "twin_net.py").write_text(f"def f(x):\n    return {sign} * 5 * x\n")
        (tmp_path / version / "m.py").write_text("from twin_net import f\n")
    (tmp_path / "late" / "m.py").write_text(
        "def f(x):\n    import twin_net\n    return twin_net.f(x)\n"
    )
    x = np.linspace(-1, 1, 50)[:, None]
    found = bl.diff(f"{tmp_path}/old/m.py:f", f"{tmp_path}/new/m.py:f", (x, x[:, 0] > 0))
    assert len(found.regressed) == 50
    with refused("imports twin_net inside a function"):
        bl.load_model(f"{tmp_path}/late/m.py:f")


def test_a_format_that_is_not_read_is_named(tmp_path):
    (tmp_path / "net.keras").write_bytes(b"PK")
    with refused("is a Keras model"):
        bl.load_model(tmp_path / "net.keras")
    with refused("needs weights"):
        bl.load_model("resnet20")
