"""What a fitted estimator's parts say of it: who decides, and how each column is read."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from boundarylens.data.arrays import Array

_LIBRARIES = ("sklearn", "imblearn", "xgboost", "lightgbm", "catboost")
# These hand `predict` on to the estimator that they hold.
_DELEGATES = {
    "FrozenEstimator": "estimator",
    "RFE": "estimator_",
    "RFECV": "estimator_",
    "SelfTrainingClassifier": "estimator_",
    "StackingClassifier": "final_estimator_",
}
ENCODERS = ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder", "CategoricalNB")
XGBOOST, LIGHTGBM = ("XGBModel", "XGBoostBooster"), ("LGBMModel", "LightGBMBooster")


def is_a(estimator: Any, *names: str) -> bool:
    return any(base.__name__ in names for base in type(estimator).__mro__)


def deciders(estimator: Any) -> list[Any]:
    """The estimator, then each one to which `predict` is handed on."""
    inner = getattr(estimator, _DELEGATES.get(type(estimator).__name__, "best_estimator_"), None)
    if inner is None and hasattr(estimator, "steps"):
        inner = estimator.steps[-1][1]
    return [estimator, *([] if inner is None else deciders(inner))]


def has_own_code(estimator: Any) -> bool:
    """Whether some `predict` on the way is the user's, and so may follow any rule."""
    return any(
        type(each).__module__.split(".")[0] not in (*_LIBRARIES, "boundarylens")
        for each in deciders(estimator)
    )


def steps(estimator: Any) -> list[Any]:
    """The transformers that a row passes at prediction time, then the last estimator."""
    if is_a(estimator, "FrozenEstimator"):
        return steps(estimator.estimator)
    if is_a(estimator, "BaseThresholdClassifier"):
        return steps(getattr(estimator, "estimator_", estimator.estimator))
    if hasattr(estimator, "best_estimator_"):
        return steps(estimator.best_estimator_)
    if not hasattr(estimator, "steps"):
        return [estimator]
    parts = (part for _, part in estimator.steps if part is not None and not isinstance(part, str))
    # A resampler acts only while the pipeline is fitted.
    return [each for part in parts if not hasattr(part, "fit_resample") for each in steps(part)]


def members(estimator: Any) -> Iterator[Any]:
    """The fitted estimators to which a wrapper passes its rows as they are."""
    if hasattr(estimator, "calibrated_classifiers_"):
        yield estimator.calibrated_classifiers_[0].estimator
    elif is_a(estimator, "VotingClassifier", "StackingClassifier", "OneVsRestClassifier"):
        yield from estimator.estimators_
    elif is_a(estimator, "SelfTrainingClassifier"):
        yield getattr(estimator, "estimator_", estimator.estimator)


def fitted_columns(estimator: Any) -> list[str] | None:
    """The names of the columns that the estimator was fitted on, if it recorded them."""
    for attribute in ("feature_names_in_", "feature_names_", "feature_name_"):
        names = getattr(estimator, attribute, None)
        if names is not None and len(names):
            names = [str(name) for name in names]
            invented = ([f"{prefix}{n}" for n in range(len(names))] for prefix in ("", "Column_"))
            is_booster = type(steps(estimator)[0]).__module__.split(".")[0] in _LIBRARIES[3:]
            return None if is_booster and names in invented else names
    first = steps(estimator)[0]
    inner = members(first) if first is estimator else [first]
    return next(filter(None, map(fitted_columns, inner)), None)


def native_categories(estimator: Any) -> dict[int, bool]:
    """The columns that a boosting library reads as categories itself, by position, and whether
    each must come with pandas' category type rather than as plain values."""
    first = steps(estimator)[0]
    if hasattr(first, "get_cat_feature_indices"):
        return dict.fromkeys(first.get_cat_feature_indices(), False)
    if is_a(first, *XGBOOST):
        booster = first.get_booster()
        coded = [n for n, kind in enumerate(booster.feature_types or ()) if kind == "c"]
        if is_a(first, "XGBModel"):
            return dict.fromkeys(coded, first.feature_types is None)
        return dict.fromkeys(coded, bool(booster.feature_names))
    if is_a(first, *LIGHTGBM):
        params = first.booster_.params  # a saved model has the second name
        found = params.get("categorical_column") or params.get("categorical_feature") or ()
        return dict.fromkeys(found, len(first.booster_.pandas_categorical or ()) == len(found))
    if getattr(first, "is_categorical_", None) is not None:
        return dict.fromkeys(np.flatnonzero(first.is_categorical_).tolist(), False)
    return {n: typed for each in members(first) for n, typed in native_categories(each).items()}


def knows_category_names(estimator: Any) -> bool:
    """XGBoost before 3.1 kept only the codes, which depend on the frame that it was fitted on."""
    first = steps(estimator)[0]
    if not is_a(first, *XGBOOST):
        return all(map(knows_category_names, members(first)))
    booster = first.get_booster()
    return hasattr(booster, "get_categories") and not booster.get_categories().empty()


def column_use(estimator: Any, count: int) -> tuple[Array, Array]:
    """Which of its `count` columns the estimator reads, and which of them as categories."""
    read, coded = np.ones(count, bool), np.zeros(count, bool)
    for step in steps(estimator):
        if is_a(step, "ColumnTransformer"):
            return _by_transformer(step, count)
        if uses := [column_use(each, count) for each in members(step)]:
            read, coded = np.any(uses, axis=0)
        elif hasattr(step, "get_support"):
            read = step.get_support()
        coded[list(native_categories(step))] = True
        coded |= is_a(step, *ENCODERS)
        if not is_a(step, "SimpleImputer") or len(step.get_feature_names_out()) != count:
            break  # past any other step, a position no longer means the same column
    return read, coded


def _by_transformer(transformer: Any, count: int) -> tuple[Array, Array]:
    read, coded = np.zeros(count, bool), np.zeros(count, bool)
    for _, part, positions in branches(transformer, count):
        used, as_category = column_use(part, len(positions))
        read[positions] |= used
        coded[positions] |= as_category
    return read, coded


def branches(transformer: Any, count: int) -> Iterator[tuple[str, Any, Array]]:
    """Each part of a ColumnTransformer that reads any column, with its name and their positions."""
    names = list(getattr(transformer, "feature_names_in_", ()))
    for name, part, chosen in transformer.transformers_:
        if isinstance(chosen, slice):
            start, stop = chosen.start, chosen.stop
            start = names.index(start) if isinstance(start, str) else start
            chosen = slice(start, names.index(stop) + 1 if isinstance(stop, str) else stop)
        else:
            keys = np.atleast_1d(np.asarray(chosen, dtype=object)).tolist()
            chosen = [names.index(key) if isinstance(key, str) else key for key in keys]
        positions = np.arange(count)[chosen]
        if len(positions) and not (isinstance(part, str) and part == "drop"):
            yield name, part, positions
