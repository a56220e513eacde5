"""An ONNX graph gets the inputs that it declares, and its answers are its own."""

import pickle

import numpy as np
import pandas as pd
import pytest
from draws import check_draw, draws
from helpers import blobs, refused
from hypothesis import HealthCheck, given, settings
from scipy import special

import boundarylens as bl

pytestmark = pytest.mark.filterwarnings("ignore:.*chance")
FLOAT, UINT8, INT8, INT64, STRING = 1, 2, 3, 7, 8
X, Y, WEIGHT, _ = blobs()


@pytest.fixture
def graph(tmp_path):
    """Saves a graph of (operator, inputs, outputs, attributes), and gives its path."""
    import onnx
    from onnx import helper, numpy_helper

    def save(nodes, takes, gives, stored=None, name="g.onnx", **options):
        made = [
            helper.make_node(op, i.split(), o.split(), **dict(*rest)) for op, i, o, *rest in nodes
        ]
        ends = ([helper.make_tensor_value_info(*e) for e in side] for side in (takes, gives))
        tensors = [numpy_helper.from_array(np.asarray(v), k) for k, v in (stored or {}).items()]
        sets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 2)]
        whole = helper.make_graph(made, "g", *ends, tensors)
        onnx.save(
            helper.make_model(whole, opset_imports=sets, ir_version=8), tmp_path / name, **options
        )
        return tmp_path / name

    return save


def linear(graph, weight, classes=None, **options):
    takes, scores = [("x", FLOAT, ["n", weight.shape[1]])], ("scores", FLOAT, ["n", len(weight)])
    if classes is None:
        stored = {"w": np.float32(weight.T)}
        return graph([("MatMul", "x w", "scores")], takes, [scores], stored, **options)
    is_text = isinstance(classes[0], str)
    settings = {"domain": "ai.onnx.ml", "coefficients": weight.ravel().tolist()}
    settings |= {"intercepts": [0.0] * len(weight)}
    settings["classlabels_strings" if is_text else "classlabels_ints"] = classes
    gives = [("label", STRING if is_text else INT64, ["n"]), scores]
    return graph([("LinearClassifier", "x", "label scores", settings)], takes, gives)


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(draw=draws(kinds=("onnx", "converted")))
def test_our_accuracy_is_that_of_the_graphs_own_call(graph, draw):
    check_draw(draw, lambda weight, classes: linear(graph, weight, classes))


@pytest.mark.parametrize(
    ("element", "scale", "zero", "options"),
    [
        (INT8, 1 / 255, -128, {}),
        (UINT8, 1 / 300, 0, {}),
        (UINT8, 1, 0, {}),
        (UINT8, 1 / 128, 128, {}),
        (INT8, 1 / 50, 5, {"mean": 0.4, "std": 0.25}),
        (INT8, 1 / 50, 5, None),
    ],
)
def test_a_quantised_input_gets_the_graphs_scale(element, scale, zero, options, graph):
    pixels = np.random.default_rng(0).integers(0, 200, (30, 3, 1, 1), dtype="u1")
    nodes = [("DequantizeLinear", "x s z", "real"), ("Flatten", "real", "scores")]
    stored = {"s": np.float32(scale), "z": (np.int8 if element == INT8 else np.uint8)(zero)}
    path = graph(nodes, [("x", element, ["n", 3, 1, 1])], [("scores", FLOAT, ["n", 3])], stored)
    samples, values = bl.Samples(pixels, np.arange(30) % 3, layout="NCHW"), pixels[:, :, 0, 0] / 255
    if options is None:
        with refused("runs from -2.66 to 2.44.*--mean"):
            bl.embed(path, samples)
        return
    expected = {1: 255 * values, 1 / 128: 2 * values - 1, 1 / 50: (values - 0.4) / 0.25}
    found = bl.embed(bl.load_model(path, output="logits", **options), samples)
    np.testing.assert_allclose(found.logits, expected.get(scale, values), atol=0.011)


def test_quantised_probabilities_are_probabilities(graph):
    nodes = [("Softmax", "x", "p"), ("QuantizeLinear", "p s z", "q")]
    stored = {"s": np.float32(0.99 / 255), "z": np.uint8(0)}
    path = graph(nodes, [("x", FLOAT, ["n", 6])], [("q", UINT8, ["n", 6])], stored)
    found = bl.embed(path, (X / 2, Y))
    assert found.binding.output == "probabilities"
    np.testing.assert_allclose(
        special.softmax(found.logits, 1), special.softmax(X / 2, 1), atol=0.02
    )


def test_an_input_for_each_column_takes_its_own_type(graph):
    towns = {"keys_strings": ["Ulm"], "values_floats": [9.0], "default_float": 0.0}
    nodes = [
        ("LabelEncoder", "home_town", "a", {"domain": "ai.onnx.ml", **towns}),
        ("Cast", "age", "b", {"to": FLOAT}),
        ("Concat", "a b", "scores", {"axis": 1}),
    ]
    takes = [("home_town", STRING, ["n", 1]), ("age", INT64, ["n", 1])]
    path = graph(nodes, takes, [("scores", FLOAT, ["n", 2])])
    frame = pd.DataFrame({"age": np.arange(1, 41) % 7 + 2, "home-town": ["Ulm", "Kiel"] * 20})
    found = bl.embed(path, frame.assign(note="x", label=[0, 1] * 20))
    assert found.accuracy == 1 and np.array_equal(found.logits[:, 1], frame.age)
    with refused("takes the inputs home_town, age"):
        bl.embed(path, (X, Y % 2))


@pytest.mark.parametrize("how", ["dynamic", "static"])
def test_a_quantised_file_gives_each_sample_its_own_scores(how, graph, tmp_path):
    import onnxruntime
    from onnxruntime import quantization

    rng = np.random.default_rng(1)
    x = rng.standard_t(2, (300, 6)).astype("f4")
    stored = {
        "a": rng.normal(size=(6, 40)).astype("f4"),
        "b": rng.normal(size=(40, 3)).astype("f4"),
    }
    nodes = [("MatMul", "x a", "h"), ("Relu", "h", "f"), ("MatMul", "f b", "scores")]
    plain = graph(nodes, [("x", FLOAT, ["n", 6])], [("scores", FLOAT, ["n", 3])], stored)
    path, batches = tmp_path / "small.onnx", iter([{"x": x}])
    if how == "dynamic":
        quantization.quantize_dynamic(plain, path, reduce_range=True)
    else:
        reader = type("Reader", (), {"get_next": lambda _: next(batches, None)})()
        quantization.quantize_static(plain, path, reader)
    served = onnxruntime.InferenceSession(path)
    expected = np.concatenate([served.run(None, {"x": row[None]})[0] for row in x])
    found = bl.embed(path, (x, expected.argmax(1)))
    np.testing.assert_allclose(found.logits, expected, atol=1e-5)
    assert found.binding.alone == (how == "dynamic")


def test_weights_beside_the_file_are_in_the_caches_key(graph, tmp_path):
    beside = {"save_as_external_data": True, "location": "w.bin", "size_threshold": 0}
    for scale in (1, 3):
        (tmp_path / "w.bin").unlink(missing_ok=True)
        model = bl.load_model(linear(graph, scale * WEIGHT, **beside), cache=tmp_path / "cache")
        found = bl.embed(pickle.loads(pickle.dumps(model)), (X, Y))
        np.testing.assert_allclose(found.logits, scale * X @ WEIGHT.T, atol=1e-3)
    assert len(list(tmp_path.glob("cache/*"))) == 2


def test_a_label_that_its_probabilities_do_not_favour_leaves_them_probabilities(graph):
    """A converted SVC votes for its label, and estimates its probabilities apart."""
    nodes = [
        ("Softmax", "x", "probabilities"),
        ("Add", "x lift", "votes"),
        ("ArgMax", "votes", "best", {"axis": 1, "keepdims": 0}),
        ("Gather", "classes best", "label"),
    ]
    gives = [("label", INT64, ["n"]), ("probabilities", FLOAT, ["n", 3])]
    stored = {"lift": np.float32([0, 0, 1]), "classes": np.array([4, 5, 6])}
    labels = np.arange(90) % 3
    x = 3 * np.eye(3, dtype="f4")[labels]
    x[5] = 0.9, 0, 0
    path = graph(nodes, [("x", FLOAT, ["n", 3])], gives, stored)
    found = bl.embed(path, (x, labels + 4))
    assert found.accuracy == 1 and found.binding.output == "probabilities"
