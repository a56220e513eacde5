"""ONNX graphs with several outputs, as exporters and converters write them."""

import numpy as np
import pytest
from helpers import blobs, check_contract, refused

import boundarylens as bl

INPUTS, LABELS, WEIGHT, BIAS = blobs(spread=2)
BEST = (INPUTS @ WEIGHT.T + BIAS).argmax(1)


def saved(folder, nodes, outputs, dtype=np.float32):
    import onnx
    from onnx import helper, numpy_helper

    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    weights = [
        numpy_helper.from_array(a.astype(dtype), name) for name, a in (("w", WEIGHT), ("b", BIAS))
    ]
    graph = helper.make_graph(
        [helper.make_node(*node[:3], **node[3]) for node in nodes],
        "graph",
        [helper.make_tensor_value_info("x", element, [None, 6])],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        weights,
    )
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 1)]
    onnx.save(helper.make_model(graph, opset_imports=versions, ir_version=8), folder / "m.onnx")
    return folder / "m.onnx"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("outputs", ["h z", "z h", "best p z h", "p best"])
def test_the_scores_are_found_among_other_outputs(outputs, dtype, tmp_path):
    nodes = [
        ("Identity", ["x"], ["h"], {}),
        ("Gemm", ["h", "w", "b"], ["z"], {"transB": 1}),
        ("Softmax", ["z"], ["p"], {}),
        ("ArgMax", ["z"], ["best"], {"axis": 1}),
    ]
    file = saved(tmp_path, nodes, outputs.split(), dtype)
    check_contract(
        file, bl.Samples(INPUTS, LABELS), lambda b: (b @ WEIGHT.T + BIAS).argmax(1), embedding=True
    )


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("classes", [["z", "m", "a"], [5, 1, 0]])
def test_a_converted_estimator_keeps_its_classes(classes, zipped, tmp_path):
    texts, domain = isinstance(classes[0], str), {"domain": "ai.onnx.ml"}
    layer = {
        "coefficients": WEIGHT.ravel().tolist(),
        "intercepts": BIAS.tolist(),
        "post_transform": "SOFTMAX",
    }
    layer[f"classlabels_{'strings' if texts else 'ints'}"] = classes
    nodes = [("LinearClassifier", ["x"], ["output_label", "p"], layer | domain)]
    zipping = {f"classlabels_{'strings' if texts else 'int64s'}": classes}
    nodes += [("ZipMap", ["p"], ["output_probability"], zipping | domain)] * zipped
    file = saved(tmp_path, nodes, ["output_label", "output_probability" if zipped else "p"])
    for output in (None, "labels"):
        found = bl.embed(bl.load_model(file, output=output), (INPUTS, np.array(classes)[BEST]))
        assert found.accuracy == 1 and found.has_scores == (output is None)
    with refused("cannot use cuda"):
        bl.load_model(file, device="cuda")


def test_a_graphs_cache_follows_its_file_and_its_scaling(tmp_path):
    def logits(alpha, **options):
        node = ("Gemm", ["x", "w", "b"], ["z"], {"transB": 1, "alpha": alpha})
        model = bl.load_model(saved(tmp_path, [node], ["z"]), cache=tmp_path / "cache", **options)
        return bl.embed(model, (INPUTS, LABELS)).logits

    np.testing.assert_allclose(logits(1.0), INPUTS @ WEIGHT.T + BIAS, atol=1e-4)
    np.testing.assert_allclose(logits(1.0), logits(2.0, std=2), atol=1e-4)
    assert len(list(tmp_path.glob("cache/*/*"))) == 2
