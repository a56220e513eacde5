"""What an ONNX graph says of itself: its classes, its scales and its last layer."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

from boundarylens.data.arrays import Array

_STATIC_LAYERS = ("QGemm", "QLinearMatMul", "QLinearConv")
_DYNAMIC_LAYERS = ("MatMulInteger", "ConvInteger")
_LAYERS = ("Gemm", "MatMul", "Conv", *_STATIC_LAYERS, *_DYNAMIC_LAYERS)
# These hand their first input's values on.
_PASSING = ("Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Transpose")

Scale = tuple[Array, Array]  # a quantised value q stands for (q - zero point) * scale


class Structure:
    """It reads no weights that are stored beside the file, unless `whole` is asked for."""

    def __init__(self, onnx: Any, path: Path) -> None:
        self._onnx, self._path = onnx, path
        self.graph = onnx.load(path, load_external_data=False).graph
        self._makers = {name: node for node in self.graph.node for name in node.output}
        kinds = {node.op_type for node in self.graph.node}
        self.is_quantised = any("Quantize" in kind or kind[:2] in ("QL", "QG") for kind in kinds)
        # Such a layer takes its scale from the whole batch.
        self.is_dynamic = any(kind.startswith("DynamicQuantize") for kind in kinds)

    def files(self) -> list[Path]:
        """The graph's own, and those in which it keeps its weights."""
        tensors = self._onnx.external_data_helper._get_all_tensors(
            self._onnx.ModelProto(graph=self.graph)
        )
        entries = (entry for tensor in tensors for entry in tensor.external_data)
        beside = sorted({entry.value for entry in entries if entry.key == "location"})
        return [self._path, *(self._path.parent / name for name in beside)]

    def constant(self, name: str) -> Array | None:
        stored = [each for each in self.graph.initializer if each.name == name]
        if (maker := self._makers.get(name)) and maker.op_type == "Constant":
            stored = [each.t for each in maker.attribute if each.name == "value"]
        folder = str(self._path.parent)
        return self._onnx.numpy_helper.to_array(stored[0], folder) if stored else None

    def _upstream(self, name: str, passing: tuple[str, ...] = _PASSING) -> Any:
        node = self._makers.get(name)
        while node and node.op_type in passing:
            node = self._makers.get(node.input[0])
        return node

    def _downstream(self, name: str) -> Iterator[Any]:
        for node in (each for each in self.graph.node if each.input[:1] == [name]):
            yield from self._downstream(node.output[0]) if node.op_type in _PASSING else [node]

    def _scale(self, names: Any) -> Scale | None:
        scale, zero = (self.constant(name) for name in (*names, "")[:2])
        if scale is None or scale.size != 1:
            return None
        return scale.astype("f4").reshape(()), (0 * scale if zero is None else zero).reshape(())

    def input_scale(self, name: str) -> Scale | None:
        for node in self._downstream(name):
            if node.op_type.startswith(("DequantizeLinear", "QLinear", "QGemm")):
                return self._scale(node.input[1:3])
        return None

    def output_scale(self, name: str) -> Scale | None:
        """Of an output that is quantised, or was so just before it became floats again."""
        node = self._upstream(name)
        if node is None:
            return None
        if node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            return self._scale(node.input[1:3])
        if node.op_type.startswith(("QLinear", "QGemm")):
            return self._scale(node.input[7:9] if node.op_type == "QGemm" else _result_scale(node))
        return None

    def classes_of(self, output: str) -> list[Any] | None:
        """The classes from which this output is chosen, if it is a converted estimator's label."""
        node = self._upstream(output, (*_PASSING, "Cast"))
        if node and node.op_type in ("Gather", "ArrayFeatureExtractor"):
            listed = self.constant(node.input[0])
            return None if listed is None or listed.ndim != 1 else listed.tolist()
        is_label = node and self._reaches(node.output[0], output) and node.op_type != "ZipMap"
        return _listed_classes(node) if is_label else None

    def _reaches(self, source: str, name: str) -> bool:
        while name != source and (node := self._makers[name]).op_type in (*_PASSING, "Cast"):
            name = node.input[0]
        return name == source

    def scored_classes(self, output: str) -> list[Any] | None:
        """The classes whose scores this output holds, where the graph lists them beside it."""
        node = self._upstream(output, (*_PASSING, "Cast", "Normalizer"))
        return _listed_classes(node) if node else None

    def last_layer(self) -> Any:
        return next((node for node in reversed(self.graph.node) if node.op_type in _LAYERS), None)

    def step_after(self, last: Any) -> float:
        """The coarsest spacing to which values are quantised after the last layer."""
        later = takewhile(lambda node: node != last, reversed(self.graph.node))
        kinds = ("DequantizeLinear", "QuantizeLinear")
        scales = (self.constant(node.input[1]) for node in later if node.op_type in kinds)
        return max((float(scale.max()) for scale in scales if scale is not None), default=0)

    def operands(self, node: Any) -> tuple[list[str], list[str]]:
        """The names of a layer's input and of its weight, each with its scale and zero point."""
        inputs = list(node.input)
        if node.op_type in _STATIC_LAYERS:
            return inputs[:3], inputs[3:6]
        if node.op_type in _DYNAMIC_LAYERS:
            scale = inputs[1].removesuffix("_quantized") + "_scale"
            return [self._makers.get(inputs[0], node).input[0]], [inputs[1], scale, *inputs[3:4]]
        return inputs[:1], inputs[1:2]

    def with_outputs(self, names: list[str]) -> bytes:
        """The whole model, with these inner values as further outputs."""
        model = self._onnx.load(self._path)
        known = {each.name for each in model.graph.output}
        wanted = dict.fromkeys(name for name in names if name not in known)
        model.graph.output.extend(self._onnx.ValueInfoProto(name=name) for name in wanted)
        return model.SerializeToString()


def _result_scale(node: Any) -> Any:
    """Those of a QLinear operator's result follow the three inputs of each operand."""
    return node.input[6:8] if len(node.input) >= 8 else node.input[-2:]


def _listed_classes(node: Any) -> list[Any] | None:
    lists = (each for each in node.attribute if each.name.startswith("classlabels"))
    return next(([*each.ints, *map(bytes.decode, each.strings)] for each in lists), None)
