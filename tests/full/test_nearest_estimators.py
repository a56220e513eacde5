"""The nearest boundary of scikit-learn's models, against their exact distances."""

import numpy as np
import pandas as pd
import pytest
from helpers import blobs

import boundarylens as bl

INPUTS, LABELS, *_ = blobs(classes=4, width=5, spread=2.5)
UNSEEN = blobs(classes=4, width=5, count=10, spread=2.5, seed=1)[:2]
UNLIMITED = {"units": "data", "bounds": (None, None)}


def to_planes(weight, logits):
    own = logits.argmax(1)
    with np.errstate(invalid="ignore"):
        steepness = np.linalg.norm(weight[own, None] - weight, axis=2)
        return np.nanmin((logits.max(1, keepdims=True) - logits) / steepness, axis=1)


def test_a_scaled_logistic_regression_and_the_nearest_centroid():
    from sklearn.linear_model import LogisticRegression
    from sklearn.neighbors import NearestCentroid
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    linear = make_pipeline(StandardScaler(), LogisticRegression()).fit(INPUTS, LABELS)
    found = bl.nearest_boundary(linear, UNSEEN, **UNLIMITED)
    expected = to_planes(linear[1].coef_ / linear[0].scale_, linear.decision_function(UNSEEN[0]))
    np.testing.assert_allclose(found.distance, expected, rtol=0.01)
    assert "closed form" in found.method
    rule = NearestCentroid().fit(INPUTS, LABELS)
    expected = to_planes(
        rule.centroids_, UNSEEN[0] @ rule.centroids_.T - (rule.centroids_**2).sum(1) / 2
    )
    np.testing.assert_allclose(
        bl.nearest_boundary(rule, UNSEEN, **UNLIMITED).distance, expected, rtol=0.01
    )


def to_leaves(tree, x):
    """Every leaf's box, one by one."""
    nodes, own, boxes = (
        tree.tree_,
        tree.predict(x[None])[0],
        [(0, np.full(5, -np.inf), np.full(5, np.inf))],
    )
    for node, low, high in boxes:
        if nodes.children_left[node] >= 0:
            at = np.arange(5) == nodes.feature[node]
            boxes.append(
                (nodes.children_left[node], low, np.where(at, nodes.threshold[node], high))
            )
            boxes.append(
                (nodes.children_right[node], np.where(at, nodes.threshold[node], low), high)
            )
        elif nodes.value[node].argmax() != own:
            yield np.linalg.norm(np.clip(x, low, high) - x)


def test_a_tree_exactly_and_through_its_answers_alone():
    from sklearn.tree import DecisionTreeClassifier

    tree = DecisionTreeClassifier(random_state=0).fit(INPUTS, LABELS)
    expected = np.array([min(to_leaves(tree, x)) for x in UNSEEN[0]])
    np.testing.assert_allclose(
        bl.nearest_boundary(tree, UNSEEN, **UNLIMITED).distance, expected, rtol=0.01
    )
    frame = pd.DataFrame(UNSEEN[0], columns=list("abcde")).assign(label=UNSEEN[1])
    named = DecisionTreeClassifier(random_state=0).fit(
        pd.DataFrame(INPUTS, columns=list("abcde")), LABELS
    )
    found = bl.nearest_boundary(named, frame.iloc[:, ::-1], **UNLIMITED)
    np.testing.assert_allclose(found.distance, expected, rtol=0.01)
    assert found.method == "the tree's own leaves"
    ratios = bl.nearest_boundary(tree.predict, UNSEEN, **UNLIMITED).distance / expected
    assert ratios.min() > 0.999 and np.mean(ratios < 1.01) >= 0.8


@pytest.mark.parametrize("kind", ["forest", "boosting"])
def test_an_ensemble_with_categories_and_gaps_is_explained(kind, tmp_path):
    from sklearn import ensemble

    frame = pd.DataFrame(INPUTS, columns=list("abcde")).assign(f=pd.Categorical(np.arange(240) % 3))
    frame.loc[::9, "a"] = np.nan
    make = {
        "forest": ensemble.RandomForestClassifier,
        "boosting": ensemble.HistGradientBoostingClassifier,
    }
    model = make[kind](random_state=0).fit(frame, LABELS)
    found = bl.explain(model, frame.assign(label=LABELS), 9)
    boundary = found.evidence.boundary
    points = boundary.counterfactuals
    assert boundary.found.all() and np.array_equal(model.predict(points), boundary.target)
    assert np.isnan(points["a"][0])
    found.save(tmp_path / "e.png")
