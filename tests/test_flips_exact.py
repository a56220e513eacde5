"""The flips of scikit-learn's tree ensembles, against a search of every allowed row."""

import numpy as np
import pandas as pd
import pytest
from flip_helpers import assert_exact, small_table
from sklearn import ensemble, tree
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import boundarylens as bl


def encoded(model, numbers=None):
    columns = make_column_transformer(
        (OneHotEncoder(), ["color"]), remainder=numbers or StandardScaler()
    )
    return make_pipeline(columns, model)


MODELS = {
    "tree": lambda: encoded(tree.DecisionTreeClassifier(max_depth=6)),
    "forest": lambda: encoded(ensemble.RandomForestClassifier(6)),
    "extra trees": lambda: encoded(
        ensemble.ExtraTreesClassifier(5, max_depth=6), FunctionTransformer(np.negative)
    ),
    "boosting": lambda: encoded(ensemble.GradientBoostingClassifier(n_estimators=8)),
    "histograms": lambda: ensemble.HistGradientBoostingClassifier(
        max_iter=8, min_samples_leaf=5, categorical_features="from_dtype"
    ),
}


def fitted(kind, frame, labels):
    model = MODELS[kind]()
    (model[-1] if hasattr(model, "steps") else model).set_params(random_state=0)
    return model.fit(frame, labels)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", MODELS)
def test_the_distance_is_that_of_a_search_of_every_row(kind, seed):
    classes = 2 + (seed > 0)
    frame, labels = small_table(seed, classes, gaps=kind in ("forest", "histograms"))
    assert_exact(fitted(kind, frame, labels), frame, seed, classes)


@pytest.mark.parametrize(("kind", "threshold"), [("forest", 0.5), ("histograms", 0.35)])
def test_the_search_obeys_a_threshold(kind, threshold):
    frame, labels = small_table(7)
    model = fitted(kind, frame, labels)
    assert_exact(
        *(bl.load_model(model, threshold=threshold), frame, 6),
        predict=lambda rows: (model.predict_proba(rows)[:, 1] >= threshold) * 1,
    )


def test_unrounded_numbers_stop_at_the_thresholds():
    inputs = np.random.default_rng(0).normal(size=(200, 2)) * [1, 1000]
    model = ensemble.GradientBoostingClassifier(n_estimators=10, random_state=0)
    model.fit(inputs, inputs.prod(axis=1) > 200)
    trees, spread = [each.tree_ for each in model.estimators_[:, 0]], inputs.std(axis=0)
    cuts = [np.concatenate([t.threshold[t.feature == n] for t in trees]) for n in (0, 1)]
    found = bl.nearest_boundary(model, inputs[:8], reference=inputs)
    for row, distance, source in zip(inputs, found.distance, found.source):
        sides = [np.r_[c - 1e-6 * s, c + 1e-6 * s, own] for c, s, own in zip(cuts, spread, row)]
        grid = np.reshape(np.meshgrid(*sides), (2, -1)).T
        nearest = np.linalg.norm((grid - row) / spread, axis=1)[model.predict(grid) != source].min()
        assert distance == pytest.approx(nearest, abs=3e-6)


def test_of_equal_costs_the_fewest_columns_change():
    grid = pd.DataFrame(np.indices((6, 6, 6)).reshape(3, -1).T, columns=list("abc"))
    labels = (grid.a >= 3) & (grid.b >= 4) | (grid.c >= 5)
    model = tree.DecisionTreeClassifier(random_state=0).fit(grid, labels)
    found = bl.nearest_boundary(model, grid[:1], reference=grid, units="data", alternatives=2)
    assert [each.describe(0) for each in (found, *found.alternatives)] == [
        "c 0 to 5",
        "b 0 to 4, a 0 to 3",
        "no allowed change flips it",
    ]


def test_without_time_the_best_point_comes_with_a_lower_bound():
    inputs = np.random.default_rng(0).normal(size=(400, 6)).round(1)
    model = ensemble.RandomForestClassifier(20, random_state=0).fit(inputs, inputs.sum(1) > 0)
    rows = inputs[np.argsort(inputs.sum(1))[40:43]]
    hurried, exact = (
        bl.nearest_boundary(model, rows, reference=inputs, time_limit=limit) for limit in (1e-9, 99)
    )
    assert exact.proven.all() and not hurried.proven.any() and hurried.found.all()
    assert (hurried.lower_bound > 0).all() and (hurried.lower_bound < exact.distance).all()
    assert (exact.distance <= hurried.distance).all() and "at most" in str(hurried)


class Strict(ensemble.RandomForestClassifier):
    def predict(self, rows):
        return super().predict(rows) & (rows[:, 0] > -1)


@pytest.mark.parametrize(
    ("model", "why"),
    [
        (make_pipeline(PCA(), ensemble.RandomForestClassifier(3)), "several columns"),
        (make_pipeline(FunctionTransformer(np.abs), tree.DecisionTreeClassifier()), "nor falls"),
        (Strict(3), "code of its own"),
    ],
)
def test_trees_that_cannot_be_traced_are_asked_and_nothing_is_proven(model, why):
    inputs = np.random.default_rng(0).normal(size=(100, 2))
    model.fit(inputs, inputs.sum(axis=1) > 0)
    found = bl.nearest_boundary(model, inputs[:2], reference=inputs, steps=8)
    assert found.method == "a search by queries" and why in str(found) and not found.proven.any()
    assert (model.predict(found.points) != model.predict(inputs[:2])).all()


def test_trees_that_were_read_wrongly_are_not_used():
    inputs = np.random.default_rng(0).normal(size=(100, 2))
    first = tree.DecisionTreeClassifier(max_depth=2, min_samples_leaf=20)
    model = ensemble.GradientBoostingClassifier(n_estimators=3, init=first)
    model.fit(inputs, inputs.sum(axis=1) > 0)
    found = bl.nearest_boundary(model, inputs[:2], reference=inputs, steps=8)
    assert "do not give the model's own answers" in str(found) and not found.proven.any()


@pytest.mark.parametrize("seed", range(2))
def test_several_categories_with_many_values(seed):
    rng, sizes = np.random.default_rng(seed), {"a": 9, "b": 7, "c": 4, "n": 8}
    grid = pd.DataFrame(np.indices(sizes.values()).reshape(4, -1).T, columns=list(sizes))
    signal = sum(rng.normal(size=size)[grid[name]] for name, size in sizes.items())
    columns = make_column_transformer((OneHotEncoder(), list("abc")), remainder="passthrough")
    model = make_pipeline(columns, ensemble.GradientBoostingClassifier(n_estimators=40))
    model.fit(grid, signal + rng.normal(size=len(grid)) > 3)
    rows, beyond = grid.sample(25, random_state=0), grid[model.predict(grid)].to_numpy()
    moves = beyond - rows.to_numpy()[:, None]
    squared = (moves[..., :3] != 0).sum(axis=2) + (moves[..., 3] / grid.n.std(ddof=0)) ** 2
    found = bl.nearest_boundary(model, rows, reference=grid, toward="True")
    np.testing.assert_allclose(found.distance**2, squared.min(axis=1), atol=1e-9)
    assert found.proven.all() and found.distance.max() > 1.4
