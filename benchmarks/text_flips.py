"""The fewest words that flip a text, beside plain greedy deletion and the exact answer.

The search's constants were chosen on 200 other review sentences than these.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any
from unittest import mock

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import boundarylens as bl
from benchmarks.causes.problems import _texts
from boundarylens.data.arrays import Array
from boundarylens.data.words import edited, word_spans

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
COUNT, SEED = 300, 1000
A_GRADIENT = 2  # queries: one pass forward, and one back that leaves out the weights


@dataclass(frozen=True)
class Flips:
    """For each text, the words changed, which are NaN if half of them did not do it."""

    words: Array
    queries: Array


def drawn(rows: Sequence[Any]) -> list[str]:
    return [rows[n][0] for n in np.random.default_rng(SEED).permutation(len(rows))[:COUNT]]


def intents_pipeline() -> Any:
    texts, labels = zip(*_texts("clinc150")["train"])
    return make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)).fit(texts, labels)


def _half(text: str) -> int:
    return max(1, len(word_spans(text)) // 2)


def _greedy(scores: Callable[[list[str]], Array], texts: list[str]) -> Flips:
    """Try the removal of every word, keep the one that cuts the lead most, and repeat."""
    source, spans = scores(texts).argmax(axis=1), [word_spans(text) for text in texts]
    gone: list[list[int]] = [[] for _ in texts]
    words, queries = np.full(len(texts), np.nan), np.ones(len(texts))
    while going := [
        n for n, s in enumerate(spans) if np.isnan(words[n]) and len(gone[n]) < len(s) // 2
    ]:
        left = {n: [w for w in range(len(spans[n])) if w not in gone[n]] for n in going}
        tried = [
            edited(texts[n], spans[n], dict.fromkeys([*gone[n], word], ""))
            for n in going
            for word in left[n]
        ]
        for n, own in zip(going, np.split(scores(tried), np.cumsum([*map(len, left.values())]))):
            leads = own[:, source[n]] - np.delete(own, source[n], axis=1).max(axis=1)
            gone[n].append(left[n][leads.argmin()])
            queries[n] += len(leads)
            words[n] = len(gone[n]) if leads.min() < 0 else np.nan
    return Flips(words, queries)


def _exact(pipeline: Any, text: str) -> float:
    """Every set of up to half of the words, the smallest first, from the weights alone."""
    vectoriser, head = pipeline
    words = [text[start:end] for start, end in word_spans(text)]
    counts = CountVectorizer(vocabulary=vectoriser.vocabulary_).transform(words)
    terms = np.unique(counts.indices)
    parts = counts[:, terms].toarray() * vectoriser.idf_[terms]

    def classes(vectors: Array) -> Array:
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-6)
        return (vectors / lengths @ head.coef_[:, terms].T + head.intercept_).argmax(axis=1)

    whole = parts.sum(axis=0)
    for size in range(1, len(words) // 2 + 1):
        sets = np.array(list(combinations(range(len(words)), size)))
        if (classes(whole - parts[sets].sum(axis=1)) != classes(whole[None])).any():
            return size
    return np.nan


def _compared(model: Any, texts: list[str], reference: Any, typed: Callable[[str], Any]) -> Any:
    """Greedy deletion reuses answers that the search got, to save time. Each still counts."""
    known: dict[str, Array] = {}
    asked, scores = [], bl.Classifier.scores
    model = bl.load_model(model)

    def remembered(batch: Sequence[str], bound: Any = model) -> Array:
        asked.extend(batch)
        if new := [text for text in dict.fromkeys(batch) if text not in known]:
            known.update(zip(new, scores(bound, np.array(new, object))))
        return np.array([known[text] for text in batch])

    start = time.process_time()
    with mock.patch.object(bl.Classifier, "scores", lambda bound, batch: remembered(batch, bound)):
        found: Any = bl.nearest_boundary(model, texts, reference=reference)
    seconds = time.process_time() - start
    print(f"{found.queries:,} queries ({len(asked):,} were seen) and {found.gradients:,} gradients")
    is_near = found.distance <= [*map(_half, texts)]
    cost = np.array([each.queries + A_GRADIENT * each.gradients for each in found.words])
    ours, greedy = (
        Flips(np.where(is_near, found.distance, np.nan), cost),
        _greedy(remembered, texts),
    )
    lengths = np.array([len(each.spans) for each in found.words])
    replaced = np.array([any(each.edits.values()) for each in found.words])
    both = np.isfinite(ours.words + greedy.words)
    print(f"{len(texts)} texts of {lengths.mean():.1f} words, searched in {seconds:.0f} s of CPU\n")
    print("| | flip within half | words | share | words where both flip | queries |")
    print("|---|---|---|---|---|---|")
    for name, each in {"nearest_boundary": ours, "greedy deletion": greedy}.items():
        print(
            f"| {name} | {np.isfinite(each.words).mean():.1%} | {np.nanmean(each.words):.2f} | "
            f"{np.nanmean(each.words / lengths):.1%} | {each.words[both].mean():.2f} | "
            f"{each.queries.mean():.1f} |"
        )
    print("| target | at least 90 %, and more | fewer | | fewer | no more |\n")
    print(
        f"By removal alone {np.mean(is_near & ~replaced):.1%} flip. Where both flip, the search "
        f"takes fewer words for {np.sum(ours.words < greedy.words)} texts and more for "
        f"{np.sum(ours.words > greedy.words)}, and replaces a word in {np.sum(both & replaced)}."
    )
    names, rows = found.class_names, np.flatnonzero(found.found)
    held = sum(
        typed(found.counterfactuals[n]) == names[found.target[n]] != names[found.source[n]]
        for n in rows
    )
    print(f"Typed in one by one, {held} of {len(rows)} returned texts flip (target: all).")
    return np.where(replaced, np.nan, ours.words), greedy.words


def main() -> None:
    from transformers import pipeline

    print("\n### TF-IDF and logistic regression on CLINC150\n")
    model, texts = intents_pipeline(), drawn(_texts("clinc150")["test"])
    training = [row[0] for row in _texts("clinc150")["train"]]
    removed = _compared(model, texts, training, lambda text: model.predict([text])[0])
    exact = np.array([_exact(model, text) for text in texts])
    ours, greedy = (np.sum(each == exact) for each in removed)
    print(
        f"Removal can flip {np.isfinite(exact).sum()} within half, with {np.nanmean(exact):.2f} "
        f"words. The search finds that fewest for {ours}, and greedy deletion for {greedy}."
    )
    print("\n### DistilBERT on review sentences\n", flush=True)
    theirs = pipeline("text-classification", DISTILBERT)
    _compared(f"hf:{DISTILBERT}", drawn(_texts("reviews")), None, lambda t: theirs(t)[0]["label"])
