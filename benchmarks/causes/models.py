"""The model families, as an engineer would first set them up."""

from typing import Any

import numpy as np
import torch
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from benchmarks.causes.networks import Run, tensor, trained
from benchmarks.causes.problems import Problem


def _preparation(form: str) -> Any:
    if form == "texts":
        return TfidfVectorizer(sublinear_tf=True)
    if form == "images":
        return FunctionTransformer(lambda images: images.reshape(len(images), -1) / np.float32(255))
    if form == "numbers":
        return StandardScaler()
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    categories = make_column_selector(dtype_exclude="number")
    return make_column_transformer((encoder, categories), remainder=StandardScaler())


def _estimator(family: str, form: str, seed: int) -> Any:
    strength = {"texts": 10, "frame": 0.1}.get(form, 1)
    return {
        "linear": LogisticRegression(C=strength),
        "weighted_linear": LogisticRegression(C=strength, class_weight="balanced"),
        "bayes": MultinomialNB(alpha=0.3),
        "boosted": HistGradientBoostingClassifier(
            max_iter=30, learning_rate=0.2, max_depth=4, max_features=0.5, random_state=seed
        ),
        "forest": RandomForestClassifier(30, random_state=seed),  # its trees are fully grown
        "weighted_forest": RandomForestClassifier(
            30, min_samples_leaf=10, class_weight="balanced", random_state=seed
        ),
    }[family]


def fit(family: str, problem: Problem, seed: int, **settings: Any) -> Any:
    """A `Run` for "run", its last checkpoint for "network", and else a fitted pipeline."""
    if family in ("run", "network"):
        run = trained(problem, seed)
        return run if family == "run" else run.epochs[-1]
    estimator = _estimator(family, problem.form, seed).set_params(**settings)
    pipeline = make_pipeline(_preparation(problem.form), estimator)
    return pipeline.fit(problem.x_train, problem.y_train)


def scores(model: Any, inputs: Any) -> np.ndarray:
    """Logits or log-probabilities, from the model called its own way."""
    if isinstance(model, Run):
        model = model.epochs[-1]
    if isinstance(model, torch.nn.Module):
        with torch.no_grad():
            return model(tensor(inputs)).numpy()
    return np.log(model.predict_proba(inputs) + 1e-9)
