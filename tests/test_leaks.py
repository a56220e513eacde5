"""Copies are found where they were planted, and not where chance makes samples repeat."""

import io
import json
import pickle
import time

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import page_text
from PIL import Image
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import DecisionTreeClassifier
from torch import nn

import boundarylens as bl
from boundarylens.data.arrays import LazyInputs
from boundarylens.questions.leaks.chance import judged
from boundarylens.questions.leaks.hashing import Index, unit
from boundarylens.questions.leaks.searching import twins_of
from boundarylens.questions.leaks.twins import Pool

pytestmark = pytest.mark.filterwarnings("ignore:.*no better than chance")

TRAIN, TEST = 600, 300
ALL = TRAIN + TEST


def verdict_on(inputs, labels, training=TRAIN):
    data = bl.Dataset(*(bl.Samples(*each) for each in split(inputs, labels, training)))
    return judged(twins_of(Pool([data.train, data.test])), labels, training)


def split(inputs, labels, training=TRAIN):
    return (inputs[:training], labels[:training]), (inputs[training:], labels[training:])


def leaking(count):
    """Rows in which the first test samples are the first training samples."""
    return np.r_[:TRAIN, :count, TRAIN + count : ALL]


def planted(count):
    return [[TRAIN + row, row] for row in range(count)]


def measurements(seed=0):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(ALL, 6))
    return inputs, (inputs[:, 0] + rng.normal(size=ALL) > 0).astype(int)


def sentences(seed=0):
    rng = np.random.default_rng(seed)
    texts = [" ".join(f"word{n}x" for n in rng.integers(300, size=9)) for _ in range(ALL)]
    return np.array(texts, object), rng.integers(2, size=ALL)


@pytest.fixture(scope="module")
def garments():
    train = bl.load_data("fashion-mnist-sample").train
    return train.inputs[np.arange(ALL)][:, 0], train.labels[:ALL]


def as_jpeg(image):
    Image.fromarray(image).save(buffer := io.BytesIO(), "JPEG", quality=85)
    return np.asarray(Image.open(buffer))


def kinds(analysis):
    return {each.kind: each.level for each in analysis.diagnoses}


@pytest.mark.parametrize("count", [15, 90])
@pytest.mark.parametrize(
    "saved",
    [np.copy, np.float32, lambda x: x.round(1), lambda x: np.char.mod("%.3g", x).astype(float)],
)
def test_copied_rows_are_found_however_they_were_saved(saved, count):
    inputs, labels = (each[leaking(count)] for each in measurements())
    inputs[TRAIN : TRAIN + count] = saved(inputs[:count])
    verdict = verdict_on(inputs, labels)
    assert verdict.faults == ("leak",) and verdict.leaked.tolist() == planted(count)


def test_a_frame_with_categories_and_gaps_gives_what_comparing_all_pairs_does():
    inputs, labels = measurements(1)
    frame = pd.DataFrame(np.where(inputs > 1.5, np.nan, inputs)).add_prefix("x")
    frame["town"] = pd.Categorical(np.array(["Ulm", "Aue", None])[np.arange(ALL) % 3])
    rows = np.random.default_rng(0).permutation(np.r_[:ALL, :100])
    cells, labels = list(map(repr, frame.iloc[rows].to_numpy().tolist())), labels[rows]
    slow = [
        [n, cells.index(cells[n])] for n in range(TRAIN, len(rows)) if cells[n] in cells[:TRAIN]
    ]
    verdict = verdict_on(frame.iloc[rows], labels)
    assert verdict.faults == ("leak",) and verdict.leaked.tolist() == slow


def test_large_whole_numbers_and_scaled_flags_may_be_rounded_too():
    inputs, labels = (each[leaking(30)] for each in measurements())
    inputs[:, 0], inputs[:, 1] = (inputs[:, 0] * 1e4).round(), (inputs[:, 1] > 0) / 3
    inputs[TRAIN : TRAIN + 30] = np.char.mod("%.3g", inputs[:30]).astype(float)
    assert verdict_on(inputs, labels).leaked.tolist() == planted(30)


@pytest.mark.parametrize("saved", [np.float32, lambda x: x.round(4)])
def test_common_rows_stay_common_when_the_test_split_has_fewer_digits(saved):
    inputs = np.random.default_rng(0).integers(20, size=(ALL, 3)) / 7
    inputs[TRAIN:] = saved(inputs[TRAIN:])
    assert not len(verdict_on(inputs, np.zeros(ALL, int)).leaked)


def test_cells_may_be_lists_or_dates():
    inputs, labels = measurements()
    frame = pd.DataFrame({"x": inputs[:, 0], "y": inputs[:, 1], "empty": np.nan})
    frame["day"] = pd.date_range("2020-01-01", periods=ALL)
    frame["tags"] = [["a", n % 3] for n in range(ALL)]
    assert verdict_on(frame.iloc[leaking(20)], labels[leaking(20)]).leaked.tolist() == planted(20)


def test_wide_and_sparse_rows_are_found_too():
    texts, labels = (each[leaking(30)] for each in sentences())
    counts = CountVectorizer(ngram_range=(1, 3)).fit_transform(texts)
    assert verdict_on(counts, labels).leaked.tolist() == planted(30)
    dense = np.random.default_rng(0).normal(size=(ALL, 400))[leaking(30)]
    dense[TRAIN:] = dense[TRAIN:].round(3)
    assert verdict_on(dense, labels).leaked.tolist() == planted(30)


def test_texts_are_the_same_in_another_case_spacing_or_punctuation():
    texts, labels = (each[leaking(15)] for each in sentences())
    texts[TRAIN : TRAIN + 15] = [f" {t.upper().replace(' ', ',  ')}!" for t in texts[:15]]
    texts[[20, -1]], labels[-1] = [f"{texts[20]} {price}" for price in ("1.50", "150")], labels[20]
    verdict = verdict_on(texts, labels)
    assert verdict.faults == ("leak",) and verdict.leaked.tolist() == planted(15)


@pytest.mark.parametrize(
    "altered",
    [
        as_jpeg,
        lambda image: np.roll(image, (2, -1), (0, 1)),
        lambda image: np.minimum(image, 247) + 8,
        lambda image: as_jpeg(np.pad(image, 1)[2:, :-2]),
    ],
)
def test_altered_images_are_found(garments, altered):
    images, labels = (each[leaking(30)] for each in garments)
    images[TRAIN : TRAIN + 30] = list(map(altered, images[:30]))
    verdict = verdict_on(images, labels)
    hits = [pair in planted(30) for pair in verdict.leaked.tolist()]
    assert verdict.faults == ("leak",) and sum(hits) >= 27 and hits.count(False) <= 1


def test_the_index_finds_what_comparing_all_pairs_does():
    rng = np.random.default_rng(0)
    vectors = unit(rng.standard_normal((5000, 48), np.float32))
    queries = unit(vectors[:500] + 0.01 * rng.standard_normal((500, 48), np.float32))
    found = Index(vectors).nearest(queries, np.full(500, -1))[0]
    assert np.mean(found == (queries @ vectors.T).argmax(axis=1)) > 0.98
    assert (Index(vectors).nearest(vectors[1:50], np.arange(1, 50))[0] != np.arange(1, 50)).all()


def phrases(rng):
    parts = [[f"part {n} of {k} here" for n in range(14)] for k in "abc"]
    return np.array([" ".join(map(rng.choice, parts)) for _ in range(ALL)], object)


def spots(rng):
    places, grid = rng.uniform(4, 12, (2, ALL, 1, 1)), np.arange(16)
    return np.exp(-((grid[:, None] - places[0]) ** 2 + (grid - places[1]) ** 2) / 9)


RECURRING = {
    "few values": lambda rng: rng.integers(4, size=(ALL, 6)),
    "flags": lambda rng: rng.random((ALL, 25)) < 0.08,
    "one decimal": lambda rng: rng.normal(size=(ALL, 3)).round(1),
    "two measurements": lambda rng: rng.normal(size=(ALL, 2)),
    "mostly zeros": lambda rng: (
        rng.lognormal(size=(ALL, 4)).round(2) * (rng.random((ALL, 4)) < 0.3)
    ),
    "wages by year": lambda rng: (
        np.c_[rng.geometric(0.002, ALL) / 7, np.ones(ALL)] * rng.choice([1, np.e], (ALL, 1))
    ),
    "products": lambda rng: PolynomialFeatures().fit_transform(rng.integers(8, size=(ALL, 4))),
    "short texts": lambda rng: np.array([f"thanks {n}" for n in rng.zipf(1.3, ALL)], object),
    "stock phrases": phrases,
    "smooth spots": spots,
    "drawn bars": lambda rng: np.arange(256).reshape(16, 16) < rng.integers(256, size=(ALL, 1, 1)),
}


@pytest.mark.parametrize("drawn", RECURRING.values(), ids=RECURRING)
def test_what_would_recur_in_any_fresh_sample_is_no_fault(drawn):
    for rng in map(np.random.default_rng, range(3)):
        verdict = verdict_on(drawn(rng), rng.integers(2, size=ALL))
        assert not verdict.faults and len(verdict.leaked) + len(verdict.conflicts) <= 3


def test_among_rows_that_may_recur_a_leak_shows_against_a_random_split():
    rng = np.random.default_rng(0)
    inputs, labels = rng.integers(4, size=(ALL, 6)), rng.integers(2, size=ALL)
    verdict = verdict_on(inputs[leaking(60)], labels[leaking(60)])
    assert verdict.faults == ("leak",) and not verdict.certain
    assert np.isin(np.arange(60) + TRAIN, verdict.leaked[:, 0]).mean() > 0.8
    assert verdict_on(inputs, labels).tested == ("leak",)
    assert verdict_on(inputs[:, :2], labels).tested == ()


def test_conflicts_among_short_texts_are_not_tested_even_if_none_repeats():
    texts = np.array([f"order {n}" for n in range(ALL)], object)
    assert verdict_on(texts, np.arange(ALL) % 2).tested == ("leak",)


def test_a_model_that_memorises_is_stopped_and_gets_its_accuracy_without_the_copies(tmp_path):
    data = split(*(each[leaking(60)] for each in measurements()))
    tree = DecisionTreeClassifier(random_state=0).fit(*data[0])
    analysis = pickle.loads(pickle.dumps(bl.analyze(tree, data, effort="quick")))
    assert (analysis.diagnoses[0].kind, analysis.diagnoses[0].level) == ("leak", "stop")
    found = json.loads(json.dumps(analysis.to_dict()))["leaks"]
    pairs = [(each["sample"]["index"], each["twin"]["index"]) for each in found["leaked"]]
    assert pairs == [(row, row) for row in range(60)]
    without, fresh = found["accuracy_without_leaked"], [each[60:] for each in data[1]]
    assert without["low"] < without["value"] == tree.score(*fresh) < without["high"]
    assert found["accuracy_on_leaked"]["value"] == 1
    analysis.save(tmp_path / "r.html")
    assert "Test row 0" in (text := page_text(tmp_path / "r.html")) and "Training row 0" in text


@pytest.mark.parametrize(("count", "expected"), [(15, {"leak": "act"}), (2, {"leaks": "note"})])
def test_without_a_gain_a_leak_needs_a_decision_and_a_handful_is_a_note(count, expected):
    data = split(*(each[leaking(count)] for each in measurements()))
    analysis = bl.analyze(LogisticRegression().fit(*data[0]), data, effort="quick")
    assert expected.items() <= kinds(analysis).items() and "leak" in analysis.tested


def test_oversampling_before_the_split_is_named():
    inputs, labels = measurements()
    rng, rare = np.random.default_rng(0), np.flatnonzero(labels)[:60]
    rows = rng.permutation(np.r_[np.flatnonzero(labels == 0), rng.choice(rare, 400)])
    data = split(inputs[rows], labels[rows])
    analysis = bl.analyze(DecisionTreeClassifier().fit(*data[0]), data, effort="quick")
    assert "the copies were there before the split" in analysis.diagnoses[0].text


def test_sound_data_has_no_section_and_outputs_alone_are_not_tested(tmp_path):
    data = split(*measurements())
    model = LogisticRegression().fit(*data[0])
    analysis = bl.analyze(model, data, effort="quick")
    analysis.save(tmp_path / "r.html")
    assert {"leak", "conflicts"} <= set(analysis.tested)
    assert "copies of others" not in (tmp_path / "r.html").read_text()
    outputs = {k: bl.embed(model, bl.Samples(*each)) for k, each in zip(("train", "test"), data)}
    assert not {"leak", "conflicts"} & set(bl.analyze(outputs, effort="quick").tested)
    assert "leak" not in bl.analyze(model, bl.Samples(*data[0]), effort="quick").tested


def test_twins_with_different_labels_are_listed_as_text(tmp_path):
    texts, labels = sentences()
    texts[:30] = [f"<b>{text}" for text in texts[:30]]
    texts[30:60], labels[30:60] = texts[:30], 1 - labels[:30]
    data = split(texts, labels)
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(*data[0])
    analysis = bl.analyze(model, data, effort="quick")
    found = analysis.to_dict()["leaks"]["conflicts"]
    assert [(e["sample"]["row"], e["twin"]["row"]) for e in found] == [
        (n, n + 30) for n in range(30)
    ]
    assert kinds(analysis)["conflicts"] == "act" and "leak" not in kinds(analysis)
    analysis.save(tmp_path / "r.html")
    assert "<b>word" not in (page := (tmp_path / "r.html").read_text()) and "&lt;b&gt;word" in page


def test_a_column_that_the_model_does_not_read_hides_no_copy_and_is_not_shown(tmp_path):
    inputs, labels = (each[leaking(30)] for each in measurements())
    frame = pd.DataFrame(inputs).add_prefix("x").assign(who=[f"person{n}" for n in range(ALL)])
    data = split(frame, labels)
    reading = make_column_transformer(("passthrough", list(frame)[:-1]))
    model = make_pipeline(reading, LogisticRegression()).fit(*data[0])
    analysis = bl.analyze({"a": model, "b": model}, data, effort="quick")
    assert [each.model for each in analysis.diagnoses if each.kind == "leak"] == ["a"]
    analysis.save(tmp_path / "r.html")
    assert "person0" not in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(("kept", "is_found"), [(TRAIN, True), (50, False)])
def test_a_run_is_searched_as_far_as_it_kept_its_inputs(tmp_path, kept, is_found):
    inputs, labels = (each[leaking(30)] for each in measurements())
    recorder = bl.Recorder(tmp_path, split(np.float32(inputs), labels), train_samples=kept)
    recorder.record(nn.Sequential(nn.Linear(6, 4), nn.ReLU(), nn.Linear(4, 2)), 1)
    analysis = bl.analyze(tmp_path, effort="quick")
    assert ("leak" in analysis.tested) == ("leak" in kinds(analysis)) == is_found
    assert any("most copies would not show" in note for note in analysis.notes) != is_found
    for each in analysis.to_dict()["leaks"]["leaked"]:
        assert each["sample"]["index"] == each["twin"]["index"] < 30


class SlowFiles(LazyInputs):
    """Each image seems to take a twentieth of a second."""

    def __init__(self, images, clock):
        self._images, self._clock = images[:, None], clock
        self.shape, self.dtype = self._images.shape, images.dtype

    def __getitem__(self, indices):
        self._clock[0] += 0.05 * len(indices)
        return self._images[indices]


@pytest.mark.parametrize(("count", "budget"), [(0, None), (30, None), (0, 10_000)])
def test_slow_images_are_read_again_only_as_time_allows(garments, monkeypatch, count, budget):
    clock = [0.0]
    fake = type("time", (), {"monotonic": staticmethod(lambda: time.monotonic() + clock[0])})
    monkeypatch.setattr("boundarylens.questions.leaks.searching.time", fake)
    parts = split(*(each[leaking(count)] for each in garments))
    data = bl.Dataset(*(bl.Samples(SlowFiles(x, clock), y) for x, y in parts))
    torch.manual_seed(0)
    net = nn.Sequential(nn.Flatten(), nn.Linear(784, 32), nn.ReLU(), nn.Linear(32, 10))
    analysis = bl.analyze(net, data, effort="quick", budget=budget)
    assert any("search for copies covered only" in note for note in analysis.notes) == (not budget)
    assert ("leak" in analysis.tested) == bool(count or budget)
    assert ("leak" in kinds(analysis)) == bool(count)
