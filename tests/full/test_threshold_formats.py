"""A threshold on exported models and on the boosting libraries' own."""

import importlib
import json

import numpy as np
import pytest
from sklearn import datasets

import boundarylens as bl
from boundarylens.cli import main

X, Y = datasets.make_classification(400, n_features=4, class_sep=0.4, random_state=3)
X = X.astype(np.float32)


def test_each_onnx_file_carries_its_own_threshold(tmp_path):
    import onnx
    from onnx import helper

    # As a converter writes it, with a label. Its input is the probability of its second class.
    weights = {"coefficients": [-1.0, 1.0], "intercepts": [1.0, 0.0], "classlabels_ints": [0, 1]}
    node = helper.make_node(
        "LinearClassifier", ["x"], ["label", "p"], domain="ai.onnx.ml", **weights
    )
    inputs = [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [None, 1])]
    graph = helper.make_graph(
        [node], "g", inputs, [onnx.ValueInfoProto(name=n) for n in node.output]
    )
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 1)]
    file, data, out = (tmp_path / name for name in ("m.onnx", "data.npz", "diff.json"))
    onnx.save(helper.make_model(graph, opset_imports=versions, ir_version=8), file)
    own = ((np.arange(400) % 5 + 4 * Y) / 8).astype(np.float32)
    np.savez(data, x=own[:, None], y=Y)
    assert np.sum(own == 0.5) and np.sum(own == 0.25)
    assert np.array_equal(bl.embed(f"{file},threshold=0.5", data).predictions, own >= 0.5)
    models = str(file), f"{file},threshold=0.25"
    assert not main(["diff", *models, "--threshold", "0.5", "--data", str(data), "-o", str(out)])
    change = np.mean((own >= 0.25) == Y) - np.mean((own >= 0.5) == Y)
    assert json.loads(out.read_text())["accuracy_change"]["value"] == pytest.approx(change)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_booster_takes_a_threshold(library):
    module = importlib.import_module(library)
    if library == "lightgbm":
        fitted = module.LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1).fit(X, Y)
        booster = fitted.booster_
    else:
        fitted = module.XGBClassifier(n_estimators=10, n_jobs=1).fit(X, Y)
        booster = fitted.get_booster()
    own = fitted.predict_proba(X)
    for source in (fitted, booster):
        model = bl.load_model(source, threshold=0.3)
        assert np.array_equal(bl.embed(model, (X, Y)).predictions, own[:, 1] >= 0.3)
        assert np.allclose(model.probabilities(X), own, atol=1e-6)
