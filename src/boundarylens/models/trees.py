"""Reading the trees of scikit-learn, LightGBM, XGBoost and CatBoost, behind any transformers."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from boundarylens.boundaries.flips.ensemble import Ensemble, Nodes, Unreadable
from boundarylens.data.arrays import Array
from boundarylens.extras import imported, require
from boundarylens.models.estimator_structure import LIGHTGBM, XGBOOST, has_own_code, is_a, steps
from boundarylens.models.estimator_values import expected_values

Reading = tuple[list[Nodes], Callable[[Any], Array]]  # the trees, and their features for a table
_VOTING = ("ForestClassifier", "DecisionTreeClassifier")
_TREELITE_CATEGORIES, _TREELITE_BELOW = 2, 2  # a type of node, and a comparison


def read_trees(estimator: Any, table_of: Callable[[Array], Any]) -> Ensemble | None:
    """None if it does not end in trees. `table_of` gives a batch as the estimator takes it."""
    *transformers, last = steps(estimator)
    if not (read := next((read for names, read in _READERS if is_a(last, *names)), None)):
        return None
    if has_own_code(estimator):
        raise Unreadable("the estimator has code of its own, which may follow any rule")
    trees, features_of = read(last)

    def features(batch: Array) -> Array:
        table = table_of(batch)
        for transformer in transformers:
            table = transformer.transform(table)
        return features_of(table)

    return Ensemble.of(trees, features, are_votes=is_a(last, *_VOTING))


def _numbers(table: Any) -> Array:
    if isinstance(table, pd.DataFrame):
        return table.to_numpy(np.float64, na_value=np.nan)
    return np.asarray(table.toarray() if sparse.issparse(table) else table, np.float64)


def _single(threshold: Array) -> Array:
    """The largest doubles that are at most the thresholds once they are rounded to float32."""
    with np.errstate(over="ignore", invalid="ignore"):
        below = threshold.astype(np.float32)
        below = np.where(below <= threshold, below, np.nextafter(below, np.float32(-np.inf)))
        middle = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
        return np.where(middle.astype(np.float32) == below, middle, np.nextafter(middle, -np.inf))


def _for_class(values: Array, index: int, count: int) -> Array:
    """Of two classes, the trees give only the second's logit."""
    return np.outer(values, np.eye(2)[1] if count == 1 else np.eye(count)[index])


class _CategoryTests:
    """Makes a test of a category one more feature, which is 1 if its code is in a set."""

    def __init__(self, width: int) -> None:
        self._width, self._tests = width, dict[tuple[int, tuple[int, ...]], int]()

    def replace(self, tree: Nodes, node: int, codes: Array, *, go_left: bool) -> None:
        test = int(tree.feature[node]), tuple(codes.tolist())
        tree.feature[node] = self._tests.setdefault(test, self._width + len(self._tests))
        tree.threshold[node] = 0.5
        if go_left:
            tree.left[node], tree.right[node] = tree.right[node], tree.left[node]
            tree.gap_goes_left[node] ^= True

    def added_to(self, features: Array) -> Array:
        added = np.empty((len(self._tests), len(features)))
        coded = {n: np.unique(features[:, n], return_inverse=True) for n in dict(list(self._tests))}
        for row, (n, codes) in zip(added, self._tests):
            distinct, places = coded[n]
            answers = [each in codes if each == each else np.nan for each in distinct.tolist()]
            row[:] = np.array(answers)[places]
        return np.hstack([features, added.T])


def _sklearn_tree(tree: Any, values: Array) -> Nodes:
    structure = tree.children_left, tree.children_right, tree.feature
    return Nodes(*structure, _single(tree.threshold), tree.missing_go_to_left > 0, values)


def _forest(forest: Any) -> Reading:
    trees = [each.tree_ for each in getattr(forest, "estimators_", [forest])]
    return [
        _sklearn_tree(t, t.value[:, 0] / t.value[:, 0].sum(1)[:, None]) for t in trees
    ], _numbers


def _gradient_boosting(model: Any) -> Reading:
    return [
        _sklearn_tree(each.tree_, _for_class(each.tree_.value[:, 0, 0], index, len(stage)))
        for stage in model.estimators_
        for index, each in enumerate(stage)
    ], _numbers


def _histogram_boosting(model: Any) -> Reading:
    """Nothing public has its trees. What is read here is checked against its answers."""
    trees, tests = [], _CategoryTests(model.n_features_in_)
    for stage in model._predictors:
        for index, predictor in enumerate(stage):
            own = predictor.nodes
            left, right, feature = (own[n].astype(int) for n in ("left", "right", "feature_idx"))
            tree = Nodes(
                *(np.where(own["is_leaf"], -1, left), right, feature),
                *(own["num_threshold"].copy(), own["missing_go_to_left"] > 0),
                _for_class(own["value"], index, len(stage)),
            )
            for node in np.flatnonzero(own["is_categorical"] & (tree.left >= 0)).tolist():
                words = predictor.raw_left_cat_bitsets[own["bitset_idx"][node]]
                codes = np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))
                tests.replace(tree, node, codes, go_left=True)
            trees.append(tree)
    return trees, lambda table: tests.added_to(model._preprocess_X(table, reset=False))


def _treelite() -> Any:
    return require("treelite", extra="trees", purpose="reading a booster's trees").frontend


def _from_treelite(model: Any, estimator: Any, numbers: Callable[[Any], Array]) -> Reading:
    trees, tests, header = [], _CategoryTests(model.num_feature), model.get_header_accessor()
    for number, index in enumerate(header.get_field("class_id")):
        field = model.get_tree_accessor(number).get_field
        threshold = np.array(field("threshold"))
        threshold = np.where(
            field("cmp") == _TREELITE_BELOW, np.nextafter(threshold, -np.inf), threshold
        )
        left, right, feature = (field(n).astype(int) for n in ("cleft", "cright", "split_index"))
        tree = Nodes(
            *(left, right, feature),
            _single(threshold) if threshold.dtype == np.float32 else threshold,
            field("default_left") > 0,
            _for_class(field("leaf_value"), index, header.get_field("num_class")[0]),
        )
        for node in np.flatnonzero(field("node_type") == _TREELITE_CATEGORIES).tolist():
            start, stop = (int(field(f"category_list_{end}")[node]) for end in ("begin", "end"))
            go_left = not field("category_list_right_child")[node]
            tests.replace(tree, node, field("category_list")[start:stop], go_left=go_left)
        trees.append(tree)
    expected = expected_values(estimator, model.num_feature)

    def features(table: Any) -> Array:
        if isinstance(table, pd.DataFrame):
            table = table.copy()
            for n in np.flatnonzero(table.dtypes == "category").tolist():
                column = table.iloc[:, n]
                known = pd.Index(expected[n].categories or column.cat.categories, dtype=object)
                codes = known.dropna().get_indexer(column.astype(object))
                table.isetitem(n, np.where(codes < 0, np.nan, codes))
        return tests.added_to(numbers(table))

    return trees, features


def _lightgbm(model: Any) -> Reading:
    return _from_treelite(_treelite().from_lightgbm(model.booster_), model, _numbers)


def _xgboost(model: Any) -> Reading:
    booster = model.get_booster()
    if (best := booster.attr("best_iteration")) and getattr(model, "_rounds", True):
        booster = booster[: int(best) + 1]
    saved = json.loads(booster.save_raw("json"))
    # treelite refuses the names of categories, which are turned into their codes here anyway.
    trees = saved["learner"]["gradient_booster"]
    trees.get("gbtree", trees)["model"].pop("cats", None)
    return _from_treelite(_treelite().from_xgboost_json(json.dumps(saved)), model, _with_gaps)


def _with_gaps(table: Any) -> Array:
    """To XGBoost, what a sparse matrix leaves out is missing."""
    if not sparse.issparse(table):
        return _numbers(table)
    entries, found = sparse.coo_array(table), np.full(table.shape, np.nan)
    found[entries.row, entries.col] = entries.data
    return found


def _catboost(model: Any) -> Reading:
    """treelite does not read these. A test of a category is answered by the model itself, as a bit
    of the leaf's index."""
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(str(path := Path(folder, "model.json")), format="json")
        saved = json.loads(path.read_text("utf-8", errors="replace"))
    if any(each["elements"][1:] for each in saved["features_info"].get("ctrs", ())):
        raise Unreadable(
            "they test combinations of columns, which CatBoost leaves out if it is fitted with "
            "max_ctr_complexity=1"
        )
    floats = saved["features_info"].get("float_features", [])
    gaps_go_left = np.array([each.get("nan_value_treatment") != "AsTrue" for each in floats])
    bits: dict[int, tuple[int, int, int]] = {}  # by a split's index: its feature, tree and level
    trees = []
    for number, tree in enumerate(saved.get("oblivious_trees") or saved["trees"]):
        rows, values = (_symmetric if "leaf_values" in tree else _nested)(tree)
        feature, threshold = np.zeros(len(rows), int), np.full(len(rows), 0.5)
        for node, (_, _, split, level) in enumerate(rows):
            if split and split["split_type"] == "FloatFeature":
                feature[node], threshold[node] = split["float_feature_index"], split["border"]
            elif split and level is None:
                raise Unreadable("they test categories and are not symmetric")
            elif split:
                place = len(floats) + len(bits), number, level
                feature[node] = bits.setdefault(split["split_index"], place)[0]
        left, right = np.array([row[:2] for row in rows]).T
        gaps = np.append(gaps_go_left, True)[np.minimum(feature, len(floats))] > 0
        values = values if values.shape[1] > 1 else _for_class(values[:, 0], 1, 1)
        trees.append(Nodes(left, right, feature, _single(threshold), gaps, values))
    columns, (_, hosts, levels) = (
        [e["flat_feature_index"] for e in floats],
        np.reshape(list(bits.values()), (-1, 3)).T,
    )

    def features(table: Any) -> Array:
        table = table.toarray() if sparse.issparse(table) else table
        found = _numbers(pd.DataFrame(table).iloc[:, columns])
        if not bits:
            return found
        pool = imported("catboost").Pool(table, cat_features=model.get_cat_feature_indices())
        return np.hstack([found, model.calc_leaf_indexes(pool)[:, hosts] >> levels & 1])

    return trees, features


def _symmetric(tree: Any) -> tuple[list[Any], Array]:
    """Each node's children, split and level, and its values. The last split is the root's."""
    splits = tree["splits"] or []
    inner, levels = 2 ** len(splits) - 1, range(len(splits) - 1, -1, -1)
    tests = [(splits[level], level) for depth, level in enumerate(levels) for _ in range(2**depth)]
    rows = [(2 * node + 1, 2 * node + 2, *test) for node, test in enumerate(tests)]
    values = np.reshape(tree["leaf_values"], (inner + 1, -1))
    return rows + [(-1, -1, None, None)] * (inner + 1), np.vstack([0 * values[1:], values])


def _nested(tree: Any) -> tuple[list[Any], Array]:
    rows, waiting = list[Any](), [tree]
    for node in waiting:
        children = [node[side] for side in ("left", "right") if side in node]
        places = (len(waiting), len(waiting) + 1) if children else (-1, -1)
        rows.append((*places, node.get("split"), None))
        waiting += children
    values = np.broadcast_arrays(*(np.atleast_1d(node.get("value", 0.0)) for node in waiting))
    return rows, np.array(values)


_READERS: list[tuple[tuple[str, ...], Callable[[Any], Reading]]] = [
    (_VOTING, _forest),
    (("GradientBoostingClassifier",), _gradient_boosting),
    (("HistGradientBoostingClassifier",), _histogram_boosting),
    (LIGHTGBM, _lightgbm),
    (XGBOOST, _xgboost),
    (("CatBoost",), _catboost),
]
