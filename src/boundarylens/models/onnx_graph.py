"""ONNX files as Classifiers."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.classifier.heads import LinearHead
from boundarylens.classifier.outputs import COARSE_ROUNDING, same_gaps
from boundarylens.data.arrays import Array, batches, to_numpy
from boundarylens.errors import BoundaryLensError, explained, listing
from boundarylens.extras import require
from boundarylens.models.options import ModelOptions

_TYPES = {"float": np.float32, "double": np.float64}
_FLOAT_LAYERS = ("Gemm", "MatMul", "Conv")
_STATIC_LAYERS = ("QGemm", "QLinearMatMul", "QLinearConv")
_DYNAMIC_LAYERS = ("MatMulInteger", "ConvInteger")


class OnnxClassifier(Classifier):
    batch_size = 32
    no_embedding: str | None = "the graph's last linear layer does not reproduce its outputs"

    def __init__(self, path: Path, options: ModelOptions) -> None:
        options.refuse("an ONNX file", "weights", "head", "width", "dtype")
        super().__init__(
            options.name or path.name, output=options.output, class_names=options.names
        )
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        self._runtime = require("onnxruntime", extra="onnx", purpose="an ONNX model")
        self._onnx = require("onnx", extra="onnx", purpose="an ONNX model")
        self._path, self._preprocessing = path, options.preprocessing()
        self._wants_gpu = options.device != "cpu"
        with explained(f"cannot read {path}", "check that it is a whole ONNX file"):
            self._plain = self._start(str(path))
        inputs, outputs = self._plain.get_inputs(), self._plain.get_outputs()
        if len(inputs) != 1:
            raise BoundaryLensError(
                f"{path} takes the inputs {listing(each.name for each in inputs)}; "
                "wrap it in a function of one batch"
            )
        self._input = inputs[0]
        self._result = next(
            (o for o in outputs if o.type.startswith("tensor(float")), outputs[0]
        ).name
        element = self._input.type.removeprefix("tensor(").removesuffix(")")
        self._dtype = np.dtype(_TYPES.get(element, element))
        self.half_precision = self._dtype == np.float16
        self.takes_tokens = self._dtype in (np.int32, np.int64)
        first = self._input.shape[0] if self._input.shape else None
        self._fixed_batch = first if isinstance(first, int) else None
        self.batch_size = self._fixed_batch or self.batch_size

    def _start(self, model: str | bytes) -> Any:
        settings = self._runtime.SessionOptions()
        settings.log_severity_level = 4
        # Idle threads that spin would take the cores from a torch model queried in turn.
        settings.add_session_config_entry("session.force_spinning_stop", "1")
        providers = ["CPUExecutionProvider"]
        if self._wants_gpu and "CUDAExecutionProvider" in self._runtime.get_available_providers():
            providers.insert(0, "CUDAExecutionProvider")
            self.device = "cuda"
        return self._runtime.InferenceSession(model, settings, providers=providers)

    def _run(self, graph: Any, names: list[str], batch: Array) -> list[Array]:
        inputs, shape = to_numpy(self._preprocessing(batch)), self._input.shape
        if inputs.ndim == 4 and self._dtype == np.uint8:
            inputs = np.clip(np.round(255 * inputs), 0, 255)
        if inputs.ndim == len(shape) == 4 and shape[3] == inputs.shape[1] != shape[1]:
            inputs = inputs.transpose(0, 2, 3, 1)
        elif inputs.ndim == 4 and len(shape) == 2:
            inputs = inputs.reshape(len(inputs), -1)
        elif inputs.ndim == 4 and len(shape) == 3 and inputs.shape[1] == 1:
            inputs = inputs[:, 0]
        if self._fixed_batch:
            inputs = inputs[np.minimum(np.arange(self._fixed_batch), len(inputs) - 1)]
        return graph.run(names, {self._input.name: np.ascontiguousarray(inputs, self._dtype)})

    def _forward(self, batch: Array) -> Array:
        return self._run(self._plain, [self._result], batch)[0][: len(batch)]

    def _probe(self, batch: Array) -> None:
        scores = self._as_scores(self._outputs(batch))
        model = self._onnx.load(self._path)
        weight_count = sum(int(np.prod(each.dims)) for each in model.graph.initializer)
        # Vision networks use a weight once for every few hundred pixels.
        self.multiplications = weight_count * max(1.0, float(np.prod(batch.shape[2:])) / 300)
        layers = (*_FLOAT_LAYERS, *_STATIC_LAYERS, *_DYNAMIC_LAYERS)
        last = next((node for node in reversed(model.graph.node) if node.op_type in layers), None)
        if last is None or scores.ndim == 1 or model.ByteSize() >= 2**31:
            return
        self._tap, weights = _operands(last, model.graph)
        known = {each.name for each in model.graph.output}
        wanted = dict.fromkeys(name for name in (*self._tap, *weights) if name not in known)
        model.graph.output.extend(self._onnx.ValueInfoProto(name=name) for name in wanted)
        try:
            # A second graph, because an extra output can change how a quantised one is fused.
            self._tapped = self._start(model.SerializeToString())
            stored = self._run(self._tapped, weights, batch[: self.batch_size])
        except Exception:  # an operand that this exporter names in another way
            return
        transposed = any(each.name == "transB" and each.i for each in last.attribute)
        rows_are_classes = transposed or "Conv" in last.op_type
        weight = stored[0].reshape(len(stored[0]), -1) if rows_are_classes else stored[0].T
        weight = _dequantised([weight, *(each.reshape(-1, 1) for each in stored[1:])])
        features = self._features(batch)[0]
        head = LinearHead.of(weight)
        if weight.ndim != 2 or head.weight.shape != (scores.shape[1], features.shape[1]):
            return
        # The bias may sit in a later node, so it is read off the outputs.
        head = LinearHead(head.weight, np.median(_centred(scores - head(features)), axis=0))
        rounded = any("Quantize" in node.op_type for node in model.graph.node)
        rounding = [COARSE_ROUNDING] if rounded or self.half_precision else []
        if same_gaps(head(features), scores, self.output, *rounding):
            self.head, self.no_embedding = head, None

    def _features(self, inputs: Array) -> tuple[Array, Array]:
        with self._users_code(inputs.shape[1:]):
            parts = [self._tapped_run(inputs[r]) for r in batches(len(inputs), self.batch_size)]
        features, outputs = map(np.concatenate, zip(*parts))
        return features, outputs

    def _tapped_run(self, batch: Array) -> tuple[Array, Array]:
        *tap, output = self._run(self._tapped, [*self._tap, self._result], batch)
        features = _dequantised(tap)[: len(batch)]
        features = features.mean(axis=(2, 3)) if features.ndim == 4 else features
        return features.reshape(len(features), -1), output[: len(batch)]


def _operands(node: Any, graph: Any) -> tuple[list[str], list[str]]:
    """The names of a layer's input and of its weight, each with its scale and zero point."""
    inputs = list(node.input)
    if node.op_type in _STATIC_LAYERS:
        return inputs[:3], inputs[3:6]
    if node.op_type in _DYNAMIC_LAYERS:
        quantiser = next((each for each in graph.node if inputs[0] in each.output), node)
        scale = inputs[1].removesuffix("_quantized") + "_scale"
        return [quantiser.input[0]], [inputs[1], scale, *inputs[3:4]]
    return inputs[:1], inputs[1:2]


def _dequantised(parts: list[Array]) -> Array:
    """From the values and, if they are quantised, their scale and zero point."""
    values = parts[0].astype(np.float32)
    values = values - parts[2] if parts[2:] else values
    return values * parts[1] if parts[1:] else values


def _centred(logits: Array) -> Array:
    return logits - logits.mean(axis=1, keepdims=True)
