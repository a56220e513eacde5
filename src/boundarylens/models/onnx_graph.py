"""ONNX files as Classifiers."""

import os
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.classifier.heads import LinearHead
from boundarylens.classifier.outputs import COARSE_ROUNDING, led_by, same_gaps
from boundarylens.data.arrays import Array, batches, to_numpy
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, explained, listing
from boundarylens.extras import require
from boundarylens.models.layouts import laid_out
from boundarylens.models.options import ModelOptions
from boundarylens.models.outputs import ScorePicker
from boundarylens.models.preprocessing import described

_TYPES = {"float": np.float32, "double": np.float64}
_CUDA = "CUDAExecutionProvider"
_FLOAT_LAYERS = ("Gemm", "MatMul", "Conv")
_STATIC_LAYERS = ("QGemm", "QLinearMatMul", "QLinearConv")
_DYNAMIC_LAYERS = ("MatMulInteger", "ConvInteger")
_OVERFLOWS = (
    "the graph's last linear layer does not reproduce its outputs (on some processors 8-bit "
    "weights overflow, which quantising with reduce_range=True prevents)"
)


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
        self._wanted_device = options.device
        with explained(f"cannot read {path}", "check that it is a whole ONNX file"):
            self._plain = self._start(str(path))
        self.device = "cuda" if _CUDA in self._plain.get_providers() else "cpu"
        if options.device.partition(":")[0] not in ("auto", self.device):
            raise BoundaryLensError(
                f"this ONNX Runtime cannot use {options.device}; pass --device cpu (device=), "
                "or for CUDA install onnxruntime-gpu instead of onnxruntime"
            )
        inputs, outputs = self._plain.get_inputs(), self._plain.get_outputs()
        if len(inputs) != 1:
            raise BoundaryLensError(
                f"{path} takes the inputs {listing(each.name for each in inputs)}; "
                "wrap it in a function of one batch"
            )
        self._input = inputs[0]
        self._names, self._pick = (
            [each.name for each in outputs],
            ScorePicker(self.name, options.scores, ordered=True),
        )
        self._pick.expect(self.class_count)
        self._label: str | None = None
        self._classes: list[Any] = []
        element = self._input.type.removeprefix("tensor(").removesuffix(")")
        self._dtype = np.dtype(_TYPES.get(element, element))
        self.half_precision = self._dtype == np.float16
        self.takes_tokens = self._dtype in (np.int32, np.int64)
        first = self._input.shape[0] if self._input.shape else None
        self._fixed_batch = first if isinstance(first, int) else None
        self.batch_size = self._fixed_batch or (
            self.batch_size if len(self._input.shape) > 2 else 1024
        )

    def _content(self) -> list[bytes]:
        steps = described(self._preprocessing), self._pick.key
        return [repr(steps).encode(), self._path.read_bytes()]

    def _start(self, model: str | bytes) -> Any:
        settings = self._runtime.SessionOptions()
        settings.log_severity_level = 4
        # Idle threads that spin would take the cores from a torch model queried in turn.
        settings.add_session_config_entry("session.force_spinning_stop", "1")
        providers: list[Any] = ["CPUExecutionProvider"]
        if self._wanted_device != "cpu" and _CUDA in self._runtime.get_available_providers():
            # CUDA's libraries usually come with torch's wheels, which are not on the search path.
            getattr(self._runtime, "preload_dlls", bool)()
            index = int(self._wanted_device.partition(":")[2] or 0)
            providers.insert(0, (_CUDA, {"device_id": index, "use_tf32": 0}))
        return self._runtime.InferenceSession(model, settings, providers=providers)

    def _run(self, graph: Any, names: list[str], batch: Array) -> list[Array]:
        inputs, shape = to_numpy(self._preprocessing(batch)), self._input.shape
        if inputs.ndim == 4 and self._dtype == np.uint8:
            inputs = np.clip(np.round(255 * inputs), 0, 255)
        inputs = laid_out(inputs, shape)
        if self._fixed_batch:
            inputs = inputs[np.minimum(np.arange(self._fixed_batch), len(inputs) - 1)]
        return graph.run(names, {self._input.name: np.ascontiguousarray(inputs, self._dtype)})

    def _note_data(self, samples: Samples) -> None:
        super()._note_data(samples)
        self._pick.note(samples)

    def _answers(self, batch: Array) -> dict[str, Array]:
        """Each output as an array. A ZipMap gives a dict of the classes' scores for each input."""

        def array(output: Any) -> Array:
            if isinstance(output, list):
                output = np.array([[row[c] for c in self._classes or row] for row in output], "f4")
            return output[: len(batch)] if output.ndim else output

        return dict(zip(self._names, map(array, self._run(self._plain, self._names, batch))))

    def _forward(self, batch: Array) -> Array:
        answers = self._answers(batch)
        if self._label is None:
            return self._pick(answers)
        own = np.array(
            [self._classes.index(label) for label in answers[self._label].ravel().tolist()]
        )
        return own if self.output == "labels" else led_by(self._pick(answers), own)

    def _label_indices(self, labels: Array) -> Array:
        return labels if self._label else super()._label_indices(labels)

    def _read_classes(self, graph: Any, batch: Array) -> None:
        """A converted scikit-learn model lists its classes, and its labels are the truth."""
        lists = (
            a for node in graph.node for a in node.attribute if a.name.startswith("classlabels")
        )
        self._classes = next(([*a.ints, *map(bytes.decode, a.strings)] for a in lists), [])
        if self._classes:
            self.class_aliases = tuple(map(str, self._classes))
            self.class_names, self.class_count = (
                self.class_names or self.class_aliases,
                len(self._classes),
            )
            self._label = next((name for name in self._names if "label" in name.lower()), None)
        if self._label and self.output is None:
            with self._users_code(batch.shape[1:]):
                answers = self._answers(batch)
            if not self._names[1:] or self._pick(answers).shape[1:] != (len(self._classes),):
                self.output = "labels"  # its scores are of pairs of classes

    def _probe(self, batch: Array) -> None:
        model = self._onnx.load(self._path)
        self._read_classes(model.graph, batch[: self.batch_size])
        scores = self._as_scores(self._outputs(batch))
        self._result = self._pick.key or self._names[0]
        weight_count = sum(int(np.prod(each.dims)) for each in model.graph.initializer)
        # Vision networks use a weight once for every few hundred pixels.
        self.multiplications = weight_count * max(1.0, float(np.prod(batch.shape[2:])) / 300)
        layers = (*_FLOAT_LAYERS, *_STATIC_LAYERS, *_DYNAMIC_LAYERS)
        last = next((node for node in reversed(model.graph.node) if node.op_type in layers), None)
        if last is None or self._label or scores.ndim == 1 or model.ByteSize() >= 2**31:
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
        errors = {"step": self._step(model.graph, last)}
        if rounded or self.half_precision:
            errors["rounding"] = COARSE_ROUNDING
        if same_gaps(head(features), scores, self.output, **errors):
            self.head, self.no_embedding = head, None
        elif rounded:
            self.no_embedding = _OVERFLOWS

    def _step(self, graph: Any, last: Any) -> float:
        """The coarsest spacing to which values are quantised after the last layer."""
        later = takewhile(lambda node: node != last, reversed(graph.node))
        names = {node.input[1] for node in later if node.op_type == "DequantizeLinear"}
        scales = (each for each in graph.initializer if each.name in names)
        return max((float(self._onnx.numpy_helper.to_array(s).max()) for s in scales), default=0)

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
