"""What a fitted estimator takes in each column: numbers, texts or certain categories."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from boundarylens.models.estimator_structure import (
    ENCODERS,
    LIGHTGBM,
    XGBOOST,
    branches,
    is_a,
    knows_category_names,
    members,
    native_categories,
    steps,
)

_VECTORIZERS = ("CountVectorizer", "HashingVectorizer")
_NUMERIC: tuple[str, ...] = (
    "StandardScaler",
    "MinMaxScaler",
    "RobustScaler",
    "LinearClassifierMixin",
    "BaseSVC",
)
_NUMERIC += ("BaseForest", "BaseDecisionTree", "BaseGradientBoosting", "BaseMultilayerPerceptron")
_BOOSTED = ("XGBModel", "LGBMModel", "BoosterEstimator", "BaseHistGradientBoosting")


def reads_texts(estimator: Any) -> bool:
    """Whether it takes a list of texts rather than a table."""
    first = steps(estimator)[0]
    inner = [part for _, part in getattr(first, "transformer_list", ())] or members(first)
    return is_a(first, *_VECTORIZERS) or any(map(reads_texts, inner))


@dataclass(frozen=True)
class Expected:
    """What an estimator takes in a column, as far as its parts say."""

    kind: Literal["number", "text", "category"] | None = None
    categories: Sequence[Any] | None = None


def expected_values(estimator: Any, count: int) -> list[Expected]:
    """What it takes in each of its `count` columns."""
    if getattr(estimator, "n_features_in_", count) != count:
        return [Expected()] * count
    return _expected(steps(estimator), count)


def _expected(chain: list[Any], count: int, after: list[Expected] | None = None) -> list[Expected]:
    """`after` is what is expected of the chain's output."""
    found = [Expected()] * count
    if not chain:
        return after if after and len(after) == count else found
    step, later = chain[0], chain[1:]
    if isinstance(step, str) or (is_a(step, "FunctionTransformer") and step.func is None):
        return _expected(later, count, after)
    if is_a(step, "ColumnTransformer"):
        outputs = step.output_indices_
        after = _expected(later, max(each.stop for each in outputs.values()), after)
        for name, part, positions in branches(step, count):
            own = _expected(steps(part), len(positions), after[outputs[name]])
            for position, each in zip(positions, own):
                found[position] = _firmer(found[position], each)
        return found
    if is_a(step, "SimpleImputer"):
        if step.strategy in ("mean", "median"):
            return [Expected("number")] * count
        kept = np.flatnonzero([each == each for each in step.statistics_])
        width = len(step.get_feature_names_out())
        for position, each in zip(kept, _expected(later, width, after)):
            known = each.categories
            if known is not None:
                found[position] = _one_of([*known, step.missing_values])
            elif each.kind == "number" and step.missing_values != step.missing_values:
                found[position] = each
        return found
    if is_a(step, *ENCODERS) and hasattr(step, "categories_"):
        return [_one_of(each.tolist()) for each in step.categories_][:count]
    if is_a(step, *_VECTORIZERS):
        return [Expected("text")] * count
    inner = [part for _, part in getattr(step, "transformer_list", ())] or members(step)
    for each in inner:
        found = list(map(_firmer, found, _expected(steps(each), count)))
    if is_a(step, *_NUMERIC, *_BOOSTED):
        found = [Expected("number")] * count
    if not inner or is_a(step, *_BOOSTED):
        for position, each in _native_expected(step).items():
            found[position : position + 1] = [each]
    return found[:count]


def _one_of(categories: Sequence[Any]) -> Expected:
    return Expected("category", categories)


def _firmer(a: Expected, b: Expected) -> Expected:
    return b if a.kind is None or (a.categories is None and b.categories is not None) else a


def _native_expected(step: Any) -> dict[int, Expected]:
    """The categories that a boosting library has kept. Each takes NaN too, except CatBoost."""
    coded = native_categories(step)
    if hasattr(step, "get_cat_feature_indices"):
        texts = dict.fromkeys(step.get_text_feature_indices(), Expected("text"))
        return dict.fromkeys(coded, Expected("category")) | texts
    kept: Sequence[Any] = ()
    if is_a(step, *LIGHTGBM) and all(coded.values()):
        kept = step.booster_.pandas_categorical or ()
    elif is_a(step, *XGBOOST) and coded and knows_category_names(step):
        kept = _xgboost_categories(step.get_booster())
    elif coded and (encoders := getattr(step, "_preprocessor", None)):
        kept = [each.tolist() for each in encoders.named_transformers_["encoder"].categories_]
    found = {position: _one_of([*each, np.nan]) for position, each in zip(sorted(coded), kept)}
    return dict.fromkeys(coded, Expected()) | found


def _xgboost_categories(booster: Any) -> list[list[Any]]:
    """From the saved model, since `get_categories` gives them only through pyarrow."""
    saved = booster.save_raw("json").decode().partition('"cats":')[2]
    found = []
    for column in json.JSONDecoder().raw_decode(saved)[0]["enc"]:
        values, offsets = column["values"], column.get("offsets")
        if offsets:
            text = bytes(byte % 256 for byte in values)
            values = [
                text[start:stop].decode(errors="replace") for start, stop in pairwise(offsets)
            ]
        found += [values] if values else []
    return found
