"""The fewest words that change a text's class."""

from itertools import combinations

import numpy as np
import pytest
import torch
from helpers import refused
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from text_models import VOCABULARY, BagNet, encode, reviews

import boundarylens as bl
from boundarylens.data.words import edited, word_spans, words_of
from boundarylens.models.text_batches import by_length

WEIGHTS = {"good": 2, "great": 3, "fine": 1, "bad": -2, "awful": -4}


def mood(texts):
    return np.array([sum(WEIGHTS.get(w, 0) for w in words_of(text)) - 0.5 for text in texts])


def test_the_fewest_words_go_and_each_has_its_effect():
    texts = ["The food was good, the view great, and the bill bad.", "It was awful but fine, too."]
    found = bl.nearest_boundary(mood, texts)
    assert found.counterfactuals == [
        "The food was good, the view, and the bill bad.",
        "It was but fine, too.",
    ]
    assert found.distance.tolist() == [1, 1] and found.units == "words"
    first, second = found.words
    assert dict(zip(first.words, first.effects)) == {
        **dict.fromkeys(["The", "food", "was", "the", "view", "and", "bill"], 0),
        **{"good": 2, "great": 3, "bad": -2},
    }
    assert second.effects.tolist() == [0, 0, 4, 0, -1, 0] and second.edits == {2: ""}
    assert found.to_frame()["change"].tolist() == ['remove "great"', 'remove "awful"']
    assert found.changes(1) == [("word 3", "awful", "")]


def test_every_returned_text_was_put_to_the_model_and_queries_are_counted():
    asked = []

    def model(texts):
        asked.extend(texts)
        return mood(texts)

    texts = ["a good and great and fine day out", "it was bad and awful", "so it was good", "bad"]
    bound = bl.load_model(model).bind(bl.Samples(texts, [1, 0, 1, 0]))
    asked.clear()
    found = bl.nearest_boundary(bound, (texts, [1, 0, 1, 0]))
    assert found.queries == len(asked) and set(found.counterfactuals) <= set(asked)
    assert all(map(words_of, asked)) and found.distance[0] == 3
    for text, new in zip(texts, found.counterfactuals):
        assert len(words_of(new)) <= len(words_of(text))


def test_a_word_is_replaced_only_where_removal_cannot_do_it():
    reference = [f"the {thing} was {word}" for thing in ("food", "room") for word in WEIGHTS]
    found = bl.nearest_boundary(
        mood, ["The food was Bad", "the food was bad and good and fine, fine"], reference=reference
    )
    assert found.counterfactuals[0] == "The food was Great"
    assert found.describe(0) == 'replace "Bad" by "Great"'
    assert not any(found.words[1].edits.values())
    # No word of the reference is used like these, and none is inserted.
    stuck = bl.nearest_boundary(mood, ["plain xylophone"], reference=reference)
    assert stuck.counterfactuals == ["plain xylophone"] and not stuck.found[0]
    assert np.isnan(stuck.distance[0]) and stuck.describe(0) == "no change was found"


def test_toward_aims_past_the_runner_up():
    def topic(texts):
        counts = [[words_of(text).count(w) for w in ("cat", "dog", "ox")] for text in texts]
        return np.array(counts) * [3.0, 2, 1]

    model = bl.load_model(topic, class_names=["cat", "dog", "ox"])
    texts = ["a cat met a dog and an ox", "an ox"]
    assert bl.nearest_boundary(model, texts).counterfactuals[0] == "a met a dog and an ox"
    found = bl.nearest_boundary(model, texts, toward="ox")
    assert found.counterfactuals == ["a met a and an ox", "an ox"]
    assert found.distance.tolist() == [2, 0] and found.target.tolist() == [2, 2]
    assert found.words[0].effects.tolist() == [0, 3, 0, 0, 0, 0, 0, -1]


def test_labels_alone_are_enough():
    def verdict(texts):
        return ["happy" if score > 0 else "sad" for score in mood(texts)]

    texts = ["we had a good meal and a great walk that day", "a fine day", "a sad day, awful"]
    found = bl.nearest_boundary(verdict, (texts, ["happy", "happy", "sad"]))
    assert found.counterfactuals[:2] == ["we had a meal and a walk that day", "a day"]
    assert found.words[1].effects.tolist() == [0, 1, 0]


def test_repeated_words_go_together():
    def has_spam(texts):
        return np.array([2.0 * ("spam" in text) + 0.01 * len(text) - 1.5 for text in texts])

    text = "spam and then some longer words, spam, and several more besides spam"
    assert bl.nearest_boundary(has_spam, [text]).describe(0) == 'remove "spam", "spam", "spam"'


def test_a_long_text_is_searched_in_runs():
    words = [f"w{n}" for n in range(1500)]
    words[700], words[1234] = "great", "good"

    def quick(texts):
        return np.array([3.0 * ("great" in text) + 2 * ("good" in text) - 0.5 for text in texts])

    found = bl.nearest_boundary(quick, [" ".join(words)])
    assert found.words[0].edits == {700: "", 1234: ""} and found.queries < 1100
    assert found.words[0].effects[[700, 1234, 5]].tolist() == [3, 2, 0]


def test_a_pipeline_gets_the_answer_of_an_exhaustive_search():
    texts, labels = reviews(200)
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, labels)
    found = bl.nearest_boundary(model, (texts[:20], labels[:20]))
    assert (model.predict(found.counterfactuals) == found.target)[found.found].all()
    compared = 0
    for text, source, distance in zip(texts, found.source, found.distance):
        spans = word_spans(text)
        sets = [s for n in range(len(spans) // 2) for s in combinations(range(len(spans)), n + 1)]
        flips = model.predict([edited(text, spans, dict.fromkeys(s, "")) for s in sets]) != source
        if flips.any():
            compared += 1
            assert distance == len(sets[flips.argmax()])
    assert compared > 10


def test_a_network_uses_its_gradients_and_is_left_as_it_was():
    net = BagNet()
    with torch.no_grad():
        net.embedding.weight[:] = 0
        net.embedding.weight[:, 0] = torch.tensor([WEIGHTS.get(w, 0) for w in VOCABULARY])
        net.head.weight[:], net.head.bias[:] = 0, torch.tensor([0.01, 0])
        net.head.weight[1, 0] = 1
    text = "the food was good and the room was great and the staff was fine"
    found = bl.nearest_boundary(bl.load_model(net, transform=encode), [text, "the bad room"])
    assert found.describe(0) == 'remove "good", "great", "fine"' and found.gradients
    assert net.training and not net.embedding._forward_hooks
    assert all(weight.grad is None for weight in net.parameters())


def test_texts_without_words_and_options_for_numbers():
    found = bl.nearest_boundary(mood, ["", "?!", "good"])
    assert not found.found[:2].any() and found.counterfactuals[:2] == ["", "?!"]
    with refused("counted in words"):
        bl.nearest_boundary(mood, ["good day"], units="std")
    with refused("reference is not"):
        bl.nearest_boundary(mood, ["good day"], reference=np.zeros((3, 2)))


def test_texts_are_batched_by_length_and_keep_their_order():
    texts = np.array(
        [" ".join(["good", "bad", "food"][: n % 3 + 1] * n) for n in range(1, 90)], object
    )
    texts = np.random.default_rng(0).permutation(texts)
    net = BagNet().eval()
    features, scores = bl.load_model(net, transform=encode).features(texts)
    assert scores == pytest.approx(net(**encode(texts)).detach().numpy(), abs=1e-5)
    assert net.head(torch.tensor(features)).detach().numpy() == pytest.approx(scores, abs=1e-5)
    groups = by_length(np.array(list(map(len, texts))), 2000, 50, True)
    assert sorted(np.concatenate(groups)) == list(range(len(texts)))
    assert max(len(group) * max(map(len, texts[group])) for group in groups) <= 2000
    padded = sum(len(group) * max(map(len, texts[group])) for group in groups)
    assert padded < 1.2 * sum(map(len, texts))
