"""Planes through three texts."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import page_text, refused
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import LatentDirichletAllocation, TruncatedSVD
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.feature_extraction.text import (
    CountVectorizer,
    HashingVectorizer,
    TfidfTransformer,
    TfidfVectorizer,
)
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from text_models import BagNet, encode, reviews

import boundarylens as bl

TEXTS, LABELS = reviews(120)
SAMPLES = bl.Samples(TEXTS, LABELS)


def linear(**options):
    return make_pipeline(TfidfVectorizer(**options), LogisticRegression(C=10))


PIPELINES = {
    "linear": linear,
    "counts": lambda: make_pipeline(
        FunctionTransformer(lambda texts: [text.replace("fine", "bad") for text in texts]),
        CountVectorizer(),
        TfidfTransformer(sublinear_tf=True),
        MultinomialNB(),
    ),
    "union": lambda: make_pipeline(
        make_union(TfidfVectorizer(), HashingVectorizer(analyzer="char", n_features=64)), SVC()
    ),
    "reduced": lambda: make_pipeline(
        TfidfVectorizer(), TruncatedSVD(5), RandomForestClassifier(5, random_state=0)
    ),
    "topics": lambda: make_pipeline(
        CountVectorizer(), LatentDirichletAllocation(2, max_iter=1), LogisticRegression()
    ),
    "calibrated": lambda: CalibratedClassifierCV(linear(), cv=2),
    "voting": lambda: VotingClassifier(
        [("a", linear()), ("b", linear(binary=True))], voting="soft"
    ),
    "threshold": lambda: FixedThresholdClassifier(linear(), threshold=0.9),
}


def at_anchors(model, samples=SAMPLES, count=9):
    """The scores at the corners of planes, and those of the texts themselves."""
    bound = bl.load_model(model).bind(samples)
    texts = samples.take(range(count))
    groups, corners = np.arange(count) // 3, np.tile(np.eye(3), (count // 3, 1))
    return bound.blend_scores(texts.reshape(-1, 3), groups, corners), bound.scores(texts)


@pytest.mark.parametrize("name", PIPELINES)
def test_a_pipelines_anchors_get_its_own_answers(name):
    model = PIPELINES[name]().fit(TEXTS, LABELS)
    before = model.predict(TEXTS)
    blended, own = at_anchors(model)
    assert blended == pytest.approx(own, abs=1e-4) and (own.argmax(1) == before[:9]).all()
    assert bl.plane_map(model, bl.Plane(*TEXTS[:3]), resolution=5).labels.shape == (5, 5)
    assert (model.predict(TEXTS) == before).all()


def test_a_column_of_texts_and_a_vectoriser_as_the_transform():
    frame = pd.DataFrame({"review": TEXTS})
    columns = make_column_transformer((TfidfVectorizer(), "review"))
    model = make_pipeline(columns, LogisticRegression()).fit(frame, LABELS)
    samples = bl.Samples(TEXTS, LABELS, columns=["review"])
    np.testing.assert_allclose(*at_anchors(model, samples), atol=1e-5)
    vectoriser, head = linear().fit(TEXTS, LABELS)
    apart = bl.load_model(head, transform=vectoriser.transform)
    np.testing.assert_allclose(*at_anchors(apart), atol=1e-5)
    net = torch.nn.Linear(len(vectoriser.vocabulary_), 2)
    dense = bl.load_model(net, transform=lambda t: torch.tensor(vectoriser.transform(t).toarray()))
    np.testing.assert_allclose(*at_anchors(dense), atol=1e-5)


def test_every_point_is_the_blend_of_the_three_vectors():
    model = linear().fit(TEXTS, LABELS)
    three = [TEXTS[np.flatnonzero(label == LABELS)[n]] for label, n in ((0, 0), (1, 0), (1, 1))]
    found = bl.plane_map(model, bl.Plane(*three), resolution=30, exact=True)
    u, v = (each.ravel() for each in np.meshgrid(found.x, found.y))
    third = v / np.sqrt(0.75)
    weights = np.c_[1 - u - third / 2, u - third / 2, third]
    expected = model[1].predict(weights @ model[0].transform(three).toarray())
    assert (found.labels.ravel() == expected).all() and len(set(expected)) == 2
    assert found.texts == tuple(three)


def test_a_networks_anchors_get_its_own_answers_whatever_their_lengths():
    net = BagNet()
    np.testing.assert_allclose(*at_anchors(bl.load_model(net, transform=encode)), atol=1e-5)
    assert len({len(text.split()) for text in TEXTS[:3]}) > 1
    assert net.training and not net.embedding._forward_hooks


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_refinement_agrees_with_the_dense_grid():
    mlp = make_pipeline(TfidfVectorizer(), MLPClassifier(16, solver="lbfgs", random_state=0))
    for model in (mlp.fit(TEXTS, LABELS), bl.load_model(BagNet(1), transform=encode)):
        same, crossed = [], 0
        for plane in bl.sample_planes(SAMPLES, 6):
            quick, dense = (
                bl.plane_map(model, plane, resolution=60, exact=e) for e in (False, True)
            )
            same.append(np.mean(quick.labels == dense.labels))
            crossed += np.ptp(dense.labels) > 0
            assert quick.queries < dense.queries / 3
        assert np.mean(same) >= 0.999 and crossed >= 3


def test_only_models_that_share_a_tokenizer_are_compared():
    words, pairs = (linear(ngram_range=(1, n)).fit(TEXTS, LABELS) for n in (1, 2))
    letters = linear(analyzer="char").fit(TEXTS, LABELS)
    nets = [bl.load_model(BagNet(seed), transform=encode) for seed in (0, 1)]
    planes = bl.sample_planes(SAMPLES, 4)
    assert bl.reproducibility(words, words, planes, resolution=10).value == 1
    assert 0.7 < bl.compare([words, pairs], SAMPLES, precision=0.1).matrix[0, 1] < 1
    assert bl.reproducibility(*nets, planes, resolution=10).value < 1
    assert bl.fragmentation(words, planes, resolution=10).value > 1
    for other in (letters, nets[0]):
        with refused("do not share a tokenizer"):
            bl.reproducibility(words, other, planes)
        with refused("do not share a tokenizer"):
            bl.compare([words, other], SAMPLES)
        with refused("do not share a tokenizer"):
            bl.disagreement(*bl.plane_maps([words, other], planes[0], resolution=5))


def test_what_has_no_plane_says_why():
    model, plane = linear().fit(TEXTS, LABELS), bl.Plane(*TEXTS[:3])
    with refused("only its answers for whole texts"):
        bl.plane_map(lambda texts: model.predict_proba(texts), plane)
    with refused("not all different"):
        bl.Plane("good", "bad", "good")
    with refused("is not a text"):
        plane.point(0.5, 0.5)
    with refused("for numbers, not texts"):
        bl.sample_planes(SAMPLES, 1, kind="noise")
    with refused("no ray"):
        bl.margin(model, SAMPLES)


def test_pictures_and_files_keep_the_three_texts(tmp_path):
    three = "good for $5 or $6", "bad <b>food</b>", "fine " * 200
    found = bl.plane_map(linear().fit(TEXTS, LABELS), bl.Plane(*three), resolution=9)
    found.save(tmp_path / "map.npz")
    assert bl.BoundaryMap.load(tmp_path / "map.npz").texts == three
    shown = [text.get_text() for text in bl.plot.map(found).texts]
    assert shown[:3] == ["A", "B", "C"] and "\nB: bad <b>food</b>\nC: fine" in shown[3]
    assert r"A: good for \$5" in bl.plot.maps([found, found]).get_supxlabel()


def test_a_report_has_planes_for_the_models_that_can(tmp_path):
    words, letters = linear().fit(TEXTS, LABELS), linear(analyzer="char").fit(TEXTS, LABELS)
    models = {"words": words, "letters": letters, "service": lambda t: words.predict_proba(t)}
    analysis = bl.analyze(models, SAMPLES, effort="quick")
    analysis.save(tmp_path / "report.html")
    found, notes = analysis.to_dict(), " ".join(analysis.notes)
    assert found["fragmentation"]["value"] >= 1 and found["comparison"] is None
    assert "do not share a tokenizer" in notes and "service has no planes" in notes
    three = bl.sample_planes(SAMPLES, 1)[0].anchors.tolist()
    assert json.dumps(three, separators=(",", ":")) in page_text(tmp_path / "report.html")
