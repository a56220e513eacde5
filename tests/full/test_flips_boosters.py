"""The flips of the boosting libraries' models, against a search of every allowed row."""

import sys

import numpy as np
import pytest
from flip_helpers import assert_exact, small_table
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import boundarylens as bl


def booster(library, native=True, **options):
    if library == "lightgbm":
        from lightgbm import LGBMClassifier

        small = {"min_child_samples": 5, "min_data_per_group": 5, "num_leaves": 12}
        return LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1, **small | options)
    if library == "xgboost":
        from xgboost import XGBClassifier

        return XGBClassifier(
            n_estimators=10, max_depth=4, n_jobs=1, enable_categorical=True, **options
        )
    from catboost import CatBoostClassifier

    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    small = {"iterations": 10, "depth": 4, "cat_features": ["color"] if native else None}
    return CatBoostClassifier(**quiet | small | options)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_the_distance_is_that_of_a_search_of_every_row(library, seed):
    classes, is_native = 2 + (seed in (1, 2, 4)), seed < 4
    frame, labels = small_table(seed, classes, gaps=seed % 2)
    model = booster(library, is_native)
    if not is_native:
        encoder = make_column_transformer((OneHotEncoder(), ["color"]), remainder=StandardScaler())
        model = make_pipeline(encoder, model)
    assert_exact(model.fit(frame, labels), frame, seed, classes)


@pytest.mark.parametrize(
    ("library", "options"),
    [
        ("lightgbm", {"sigmoid": 2.5}),
        ("lightgbm", {"boosting_type": "dart"}),
        ("xgboost", {"num_parallel_tree": 2, "subsample": 0.8}),
        ("xgboost", {"early_stopping_rounds": 2, "learning_rate": 1.5}),
        ("catboost", {"one_hot_max_size": 8, "nan_mode": "Max"}),
    ],
)
def test_other_kinds_of_boosting_at_a_threshold(library, options):
    frame, labels = small_table(9, gaps=True)
    stops = {"eval_set": [small_table(10)], "verbose": False} if "learning_rate" in options else {}
    model = booster(library, **options).fit(frame, labels, **stops)
    assert_exact(
        *(bl.load_model(model, threshold=0.4), frame, 0),
        predict=lambda rows: (model.predict_proba(rows)[:, 1] >= 0.4) * 1,
    )


def test_catboost_with_combinations_of_categories_is_asked():
    frame, labels = small_table(3)
    frame["children"] = frame["children"].astype(str)
    model = booster("catboost", cat_features=["children", "color"], iterations=200)
    found = bl.nearest_boundary(model.fit(frame, labels), frame[:3], reference=frame)
    assert "max_ctr_complexity=1" in str(found) and "own leaves" not in found.method
    assert (model.predict(found.counterfactuals) != model.predict(frame[:3])).all()


def test_catboost_trees_that_are_not_symmetric():
    frame, labels = small_table(3, 3)
    encoder = make_column_transformer((OneHotEncoder(), ["color"]), remainder="passthrough")
    model = make_pipeline(encoder, booster("catboost", False, grow_policy="Lossguide"))
    assert_exact(model.fit(frame, labels), frame, 3, 3)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_saved_booster_with_one_typed_row(library, tmp_path):
    frame, labels = small_table(4)
    model, path = booster(library).fit(frame, labels), tmp_path / "model.json"
    (model.booster_ if library == "lightgbm" else model.get_booster()).save_model(path)
    row = frame[:1].astype({"color": str})
    found = bl.nearest_boundary(path, row, reference=frame, fixed=["age", "rate", "children"])
    expected = bl.nearest_boundary(model, frame, fixed=["age", "rate", "children"])
    assert "own leaves" in found.method and found.describe(0) == expected.describe(0)
    assert model.predict(found.counterfactuals) == model.predict(expected.counterfactuals[:1])


def test_without_treelite_the_trees_are_asked(monkeypatch):
    frame, labels = small_table(0)
    model = booster("lightgbm").fit(frame, labels)
    exact = bl.nearest_boundary(model, frame[:5], reference=frame)
    monkeypatch.setitem(sys.modules, "treelite", None)
    asked = bl.nearest_boundary(model, frame[:5], reference=frame)
    assert "boundarylens[trees]" in str(asked) and "own leaves" not in asked.method
    np.testing.assert_allclose(asked.distance, exact.distance)
