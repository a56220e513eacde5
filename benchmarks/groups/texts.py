"""Weak groups of a word, a phrase, a length or a spelling, planted in real texts."""

import re
from functools import cache
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import boundarylens as bl
from benchmarks.causes.group_faults import SHARES, turned
from benchmarks.causes.problems import _texts
from benchmarks.causes.truth import require
from benchmarks.groups.planted import Planted, stored

HALVES = {"tuning": ("intents", "more intents"), "reporting": ("other intents", "reviews")}
WAYS = ("learnt", "word", "phrase", "length", "spelling")
_INTENTS = {"intents": 0, "more intents": 1, "other intents": 2}


def _fitted(texts: np.ndarray, labels: np.ndarray) -> Any:
    return make_pipeline(TfidfVectorizer(), LogisticRegression(C=20)).fit(texts, labels)


@cache
def corpus(name: str) -> tuple[list[np.ndarray], list[np.ndarray], Any]:
    """The texts and the labels of two halves, and a model fitted on the first."""
    if name == "reviews":
        rows = _texts(name)
    else:
        rows = [row for split in ("train", "val", "test") for row in _texts("clinc150")[split]]
        chosen = sorted({row[1] for row in rows})[_INTENTS[name] :: 6]
        rows = [row for row in rows if row[1] in chosen]
    order = np.random.default_rng(0).permutation(len(rows))
    texts = np.array_split(np.array([row[0] for row in rows], dtype=object)[order], 2)
    labels = np.array_split(np.unique([row[1] for row in rows], return_inverse=True)[1][order], 2)
    return texts, labels, _fitted(texts[0], labels[0])


def _term(texts: list[np.ndarray], words: int, rng: np.random.Generator) -> tuple[str, Any, Any]:
    counter = CountVectorizer(token_pattern=r"[\w']+", ngram_range=(words, words), binary=True)
    held = counter.fit_transform(texts[1])
    shares = held.mean(0).A1
    fitting = np.flatnonzero((SHARES[0] <= shares) & (shares <= SHARES[1]))
    require(len(fitting), "no term is so common")
    term = rng.choice(fitting)
    masks = (counter.transform(each)[:, term].toarray()[:, 0] > 0 for each in texts)
    return counter.get_feature_names_out()[term], *masks


def plant(name: str, way: str, rng: np.random.Generator) -> Planted:
    texts, (taught, labels), model = corpus(name)
    asked, before = texts[1], model.predict(texts[1]) != labels
    if way == "spelling":
        truth, members = "no vowels", rng.random(len(asked)) < rng.uniform(*SHARES)
        asked = np.where(members, [re.sub(r"\B[aeiou]", "", each) for each in asked], asked)
    elif way == "length":
        lengths = np.array([len(each.split()) for each in asked])
        limit = np.quantile(lengths, 1 - rng.uniform(*SHARES))
        truth, members = f"over {limit:g} words", lengths > limit
    else:
        truth, trained, members = _term(texts, 1 + (way == "phrase"), rng)
    if way == "learnt":
        model = _fitted(texts[0], np.where(trained, rng.choice(taught), taught))
    answers = model.predict_proba(asked)
    require(answers.shape[1] == labels.max() + 1, "a class is gone")
    if way in ("word", "phrase", "length"):
        answers = turned(answers, members & (rng.random(len(asked)) < 0.7))
    outputs = stored(answers, labels, model[0].transform(asked).astype(np.float32).toarray())
    after = answers.argmax(1) != labels
    return Planted(outputs, bl.Samples(list(asked), labels), members, before, after, truth)
