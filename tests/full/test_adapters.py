"""The contract, against each other framework's real library."""

import importlib
import os
import warnings

import numpy as np
import pytest
import torch
from helpers import blobs, check_contract, refused, self_labelled, small_net, torch_logits
from torch import nn

import boundarylens as bl

NET = small_net()
SAMPLES = self_labelled(NET)
BATCH = SAMPLES.take(range(48))


def predict(batch):
    return torch_logits(NET, batch).argmax(1)


class Variant(nn.Module):
    def __init__(self, before=lambda x: x, after=lambda z: z):
        super().__init__()
        self.net, self.before, self.after = NET, before, after

    def forward(self, x):
        return self.after(self.net(self.before(x)))


def exported(path, net=NET, example=BATCH, *, fixed=False, dynamo=False):
    axes = {"dynamic_shapes": ({0: "batch"},)} if dynamo else {"dynamic_axes": {"x": {0: "batch"}}}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        inputs = (torch.tensor(example[: 1 if fixed else 2]),)
        torch.onnx.export(
            net.eval(), inputs, path, input_names=["x"], dynamo=dynamo, **{} if fixed else axes
        )
    return path


ONNX_FORMS = {
    "plain": {},
    "the newer exporter": {"dynamo": True},
    "batch of one": {"fixed": True},
    "softmax": {"net": Variant(after=lambda z: z.softmax(1))},
    "channels last": {
        "net": Variant(lambda x: x.permute(0, 3, 1, 2)),
        "example": BATCH.transpose(0, 2, 3, 1),
    },
}


@pytest.mark.parametrize("form", ONNX_FORMS)
def test_onnx(form, tmp_path):
    classifier = check_contract(
        exported(tmp_path / "m.onnx", **ONNX_FORMS[form]), SAMPLES, predict, embedding=True
    )
    np.testing.assert_allclose(
        classifier.features(BATCH)[0], torch_logits(NET.features, BATCH), atol=1e-4
    )


@pytest.mark.parametrize("form", ["dynamic", "QDQ", "QOperator"])
def test_quantised_onnx(form, tmp_path):
    import onnxruntime
    from onnxruntime import quantization

    class Calibration(quantization.CalibrationDataReader):
        batches = iter([{"x": BATCH}])

        def get_next(self):
            return next(self.batches, None)

    original, quantised = exported(tmp_path / "m.onnx"), tmp_path / "q.onnx"
    if form == "dynamic":
        quantization.quantize_dynamic(
            original, quantised, weight_type=quantization.QuantType.QUInt8
        )
    else:
        quantization.quantize_static(  # full 8-bit weights overflow on a processor without VNNI
            original, quantised, Calibration(), quantization.QuantFormat[form], reduce_range=True
        )
    runtime = onnxruntime.InferenceSession(quantised)
    check_contract(
        quantised,
        SAMPLES,
        lambda b: runtime.run(None, {"x": b})[0].argmax(1),
        embedding=True,
        agreement=0.9,
    )
    assert 0.8 < bl.compare([original, quantised], SAMPLES, precision=0.02).matrix[0, 1] < 1


def test_a_truncated_onnx_file(tmp_path):
    path = exported(tmp_path / "m.onnx")
    path.write_bytes(path.read_bytes()[:3000])
    with refused("whole ONNX file"):
        bl.load_model(path)


ESTIMATORS = {
    "linear_model.LogisticRegression": ({}, True, "logits"),
    "linear_model.RidgeClassifier": ({}, True, "logits"),
    "neural_network.MLPClassifier": (
        {"random_state": 0, "solver": "lbfgs", "alpha": 1},
        True,
        "probabilities",
    ),
    "ensemble.RandomForestClassifier": (
        {"n_estimators": 11, "random_state": 0},
        False,
        "probabilities",
    ),
    "neighbors.KNeighborsClassifier": ({}, False, "probabilities"),
    "svm.SVC": ({}, False, None),
}


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_sklearn(name, classes):
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    inputs, labels, *_ = blobs(classes, spread=2)
    (module, _, kind), (options, embedding, output) = name.partition("."), ESTIMATORS[name]
    estimator = getattr(importlib.import_module(f"sklearn.{module}"), kind)(**options)
    words = np.array(["x10", "x2", "a"])[labels]
    pipeline = make_pipeline(StandardScaler(), estimator).fit(1e6 * inputs, words)
    samples = bl.Samples(1e6 * inputs, words)
    classifier = check_contract(
        pipeline,
        samples,
        lambda b: np.searchsorted(pipeline.classes_, pipeline.predict(b)),
        embedding=embedding,
    )
    assert classifier.output == (output or ("logits" if classes == 2 else "labels"))
    assert bl.embed(pipeline, samples).accuracy == pipeline.score(1e6 * inputs, words)


def test_a_pipeline_on_a_data_frame_with_categories(tmp_path):
    import joblib
    import pandas as pd
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    inputs, labels, *_ = blobs(spread=2)
    frame = pd.DataFrame(inputs, columns=list("uvwxyz")).assign(
        colour=np.where(inputs[:, 0] > 0, "red", "blue")
    )
    encode = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    pipeline = make_pipeline(encode, LogisticRegression()).fit(frame, labels + 1)
    table = frame.assign(target=labels + 1).iloc[:, ::-1]
    table.to_csv(tmp_path / "t.csv", sep=";", decimal=",")
    table.to_parquet(tmp_path / "t.parquet")
    joblib.dump(pipeline, tmp_path / "m.joblib")
    with refused("--allow-pickle"):
        bl.load_model(tmp_path / "m.joblib")
    for data in (table, tmp_path / "t.csv", tmp_path / "t.parquet"):
        analysis = bl.analyze(
            bl.load_model(tmp_path / "m.joblib", allow_pickle=True), data, effort="quick"
        )
        assert analysis.to_dict()["accuracy"]["test"] == pipeline.score(frame, labels + 1)
        assert "unread columns (colour)" in " ".join(analysis.notes)
    with refused("columns u, which the data lacks"):
        bl.analyze(pipeline, table.drop(columns="u"))


def test_refinement_notices_that_a_forest_is_rough(fashion):
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(20, random_state=0).fit(
        fashion.train.take(range(400)).reshape(400, -1), fashion.train.labels
    )
    for output in ("probabilities", "labels"):
        model, planes = bl.load_model(forest, output=output), bl.sample_planes(fashion.test, 10)
        maps = [
            [bl.plane_map(model, p, resolution=50, exact=e).labels for p in planes]
            for e in (False, True)
        ]
        assert np.mean(np.equal(*maps)) >= 0.9995


def test_jax_and_keras():
    os.environ["KERAS_BACKEND"] = "jax"
    import jax
    import keras

    inputs, labels, weight, bias = blobs()
    samples, function = bl.Samples(inputs, labels), jax.jit(lambda x: x @ weight.T + bias)
    dense = keras.Sequential([keras.Input((6,)), keras.layers.Dense(3, activation="softmax")])
    dense.set_weights([weight.T, bias])
    for model, output in ((function, "logits"), (dense, "probabilities")):
        assert (
            check_contract(
                model, samples, lambda b: (b @ weight.T + bias).argmax(1), embedding=False
            ).output
            == output
        )
