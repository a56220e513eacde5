"""LightGBM's and XGBoost's own boosters and saved models, behind scikit-learn's interface."""

import json
import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array
from boundarylens.errors import BoundaryLensError, explained
from boundarylens.extras import require

_LIGHTGBM_OBJECTIVES = ("binary", "cross_entropy", "multiclass", "multiclassova")
_XGBOOST_OBJECTIVES = ("binary:", "multi:")
_LIGHTGBM_FILE = re.compile(rb"tree\r?\nversion=v\d")
# JSON and UBJSON, or the binary format of releases before 2.1.
_XGBOOST_FILE = re.compile(
    rb'\s*\{.{0,80}?learner["{]|.{136,200}(binary|multi|reg|rank):\w+.{8}(gbtree|gblinear|dart)',
    re.DOTALL,
)
_BYTES_EXAMINED = 512


class BoosterEstimator(ABC):
    """A booster knows its classes only as 0, 1, 2 and so on."""

    def __init__(self, booster: Any, classes: int, columns: list[str] | None) -> None:
        self.booster_, self.classes_ = booster, np.arange(max(2, classes))
        if columns:
            self.feature_names_in_ = np.array(columns, dtype=object)

    @abstractmethod
    def predict(self, rows: Any) -> Array:
        """The class of each row."""


class LightGBMBooster(BoosterEstimator):
    def __init__(self, booster: Any) -> None:
        stated = re.search(r"^objective=(\w+)", booster.model_to_string(1), re.MULTILINE)
        if (objective := stated[1] if stated else "custom") not in _LIGHTGBM_OBJECTIVES:
            raise _no_classifier("LightGBM", objective)
        names = booster.feature_name()
        is_unnamed = names == [f"Column_{n}" for n in range(len(names))]
        is_unnamed |= names == [str(n) for n in range(len(names))]
        super().__init__(booster, booster.num_model_per_iteration(), None if is_unnamed else names)

    def predict_proba(self, rows: Any) -> Array:
        found = self.booster_.predict(rows)
        if found.ndim == 1:
            return np.column_stack([1 - found, found])
        return found / found.sum(axis=1, keepdims=True)  # one-versus-all does not sum to one

    def predict(self, rows: Any) -> Array:
        return self.predict_proba(rows).argmax(axis=1)


class XGBoostBooster(BoosterEstimator):
    def __init__(self, booster: Any) -> None:
        learner = json.loads(booster.save_config())["learner"]
        objective, sizes = learner["objective"]["name"], learner["learner_model_param"]
        if not objective.startswith(_XGBOOST_OBJECTIVES):
            raise _no_classifier("XGBoost", objective)
        if int(sizes.get("num_target", 1)) > 1:
            raise BoundaryLensError(
                "this XGBoost model gives each sample several labels; pass a function that gives "
                "the scores for one of them"
            )
        super().__init__(booster, int(sizes["num_class"]), booster.feature_names)
        # After early stopping an XGBClassifier ends at its best round, and a Booster does not.
        best = booster.attr("scikit_learn") and booster.attr("best_iteration")
        self._rounds = int(best) + 1 if best else 0

    def get_booster(self) -> Any:
        return self.booster_

    def decision_function(self, rows: Any) -> Array:
        xgboost = require("xgboost", extra="xgboost", purpose="an XGBoost model")
        types = None if isinstance(rows, pd.DataFrame) else self.booster_.feature_types
        matrix = xgboost.DMatrix(rows, feature_types=types, enable_categorical=True)
        return self.booster_.predict(matrix, output_margin=True, iteration_range=(0, self._rounds))

    def predict(self, rows: Any) -> Array:
        margins = self.decision_function(rows)
        return (margins > 0).astype(int) if margins.ndim == 1 else margins.argmax(axis=1)


def _no_classifier(library: str, objective: str) -> BoundaryLensError:
    return BoundaryLensError(
        f"this {library} model has the objective {objective!r}, so its predictions are not known "
        "to be classes; pass a classifier, or a function that turns them into scores or labels"
    )


def _library(obj: Any) -> str | None:
    bases = (base for base in type(obj).__mro__ if base.__name__ == "Booster")
    return next((base.__module__.partition(".")[0] for base in bases), None)


def is_booster(obj: Any) -> bool:
    return _library(obj) in ("lightgbm", "xgboost")


def as_estimator(booster: Any) -> BoosterEstimator:
    return (LightGBMBooster if _library(booster) == "lightgbm" else XGBoostBooster)(booster)


def read_booster(path: Path) -> Any | None:
    """The booster in a saved model, or None. Its content decides, not its name."""
    with explained(f"cannot read {path}", "check that the file is whole"):
        with path.open("rb") as file:
            start = file.read(_BYTES_EXAMINED)
        if _LIGHTGBM_FILE.match(start):
            text = path.read_text("utf-8")
            if "end of trees" not in text or ("parameters:" in text) != ("end of param" in text):
                raise BoundaryLensError(f"{path} is cut short; save the LightGBM model again")
            lightgbm = require("lightgbm", extra="lightgbm", purpose="a LightGBM model")
            return lightgbm.Booster(model_str=text)
        if _XGBOOST_FILE.match(start):
            xgboost = require("xgboost", extra="xgboost", purpose="an XGBoost model")
            return xgboost.Booster(model_file=bytearray(path.read_bytes()))
    return None
