"""ONNX files as Classifiers."""

import hashlib
import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.classifier.given_labels import LabelReader
from boundarylens.classifier.heads import LinearHead
from boundarylens.classifier.outputs import COARSE_ROUNDING, are_probabilities, led_by, same_gaps
from boundarylens.classifier.trial import spread
from boundarylens.data.arrays import Array, batches
from boundarylens.data.samples import Samples
from boundarylens.errors import BoundaryLensError, explained
from boundarylens.extras import require
from boundarylens.models.onnx_inputs import GraphInputs, are_columns, element_type
from boundarylens.models.onnx_structure import Scale, Structure
from boundarylens.models.options import ModelOptions
from boundarylens.models.outputs import choose_scores, widths_of

_CUDA = "CUDAExecutionProvider"
_OVERFLOWS = (
    "the graph's last linear layer does not reproduce its outputs (on some processors 8-bit "
    "weights overflow, which quantising with reduce_range=True prevents)"
)


def _library(name: str) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return require(name, extra="onnx", purpose="an ONNX model")


class OnnxClassifier(Classifier):
    no_embedding: str | None = "the graph's last linear layer does not reproduce its outputs"
    _label: str | None = None  # the output that holds a converted estimator's label
    _classes: list[Any] | None = None

    def __init__(self, path: Path, options: ModelOptions) -> None:
        options.refuse("an ONNX file", "weights", "head", "width", "dtype")
        super().__init__(
            options.name or path.name, output=options.output, class_names=options.names
        )
        self._path, self._preprocessing = path.absolute(), options.preprocessing()
        self._wanted_device, self._scores_key = options.device, options.scores_key
        self._open()
        if options.device.partition(":")[0] not in ("auto", self.device):
            raise BoundaryLensError(
                f"this ONNX Runtime cannot use {options.device}; pass --device cpu (device=), "
                "or for CUDA install onnxruntime-gpu instead of onnxruntime"
            )
        if are_columns(inputs := self._plain.get_inputs()) and not options.transform:
            self.fitted_columns = tuple(each.name for each in inputs)

    def _open(self) -> None:
        with explained(f"cannot read {self._path}", "check that it is a whole ONNX file"):
            self._plain = self._start(str(self._path))
            self._structure = Structure(_library("onnx"), self._path)
        self._opened = self._file_states()
        self.device = "cuda" if _CUDA in self._plain.get_providers() else "cpu"

    def _file_states(self) -> list[tuple[int, int]] | None:
        files = self._structure.files()
        whole = all(file.exists() for file in files)
        return [(f.stat().st_size, f.stat().st_ctime_ns) for f in files] if whole else None

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_plain": None, "_structure": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open()

    def _stamp(self) -> Hashable:
        return 0  # the runtime holds the graph as it was loaded

    def _content(self) -> Any:
        if self._file_states() != self._opened:  # the files are no longer those that it runs
            return None
        sums = []
        for path in self._structure.files():
            with path.open("rb") as file:
                sums.append(hashlib.file_digest(file, "sha256").hexdigest())
        fed = self._inputs.columns, self._inputs.scale
        return sums, self._preprocessing, fed, _library("onnxruntime").__version__, self.device

    def _start(self, model: str | bytes) -> Any:
        runtime = _library("onnxruntime")
        settings = runtime.SessionOptions()
        settings.log_severity_level = 4
        # Idle threads that spin would take the cores from a torch model queried in turn.
        settings.add_session_config_entry("session.force_spinning_stop", "1")
        providers: list[Any] = ["CPUExecutionProvider"]
        if self._wanted_device != "cpu" and _CUDA in runtime.get_available_providers():
            # CUDA's libraries usually come with torch's wheels, which are not on the search path.
            getattr(runtime, "preload_dlls", bool)()
            index = int(self._wanted_device.partition(":")[2] or 0)
            providers.insert(0, (_CUDA, {"device_id": index, "use_tf32": 0}))
        return runtime.InferenceSession(model, settings, providers=providers)

    def _adapt(self, samples: Samples) -> None:
        declared, structure = self._plain.get_inputs(), self._structure
        self._inputs = GraphInputs(self.name, declared, structure, self._preprocessing, samples)
        self._inputs_text, self._batches_matter = self._inputs.text, structure.is_dynamic
        dtype = element_type(declared[0])
        self.half_precision = dtype == np.float16
        self.takes_tokens = dtype in (np.int32, np.int64) and not self._inputs.columns
        usual = self._inputs.fixed_batch or (32 if len(declared[0].shape) > 2 else 1024)
        self.batch_size = 1 if structure.is_dynamic else usual
        weights = sum(int(np.prod(each.dims)) for each in structure.graph.initializer)
        # Vision networks use a weight once for every few hundred pixels.
        self.multiplications = weights * max(1.0, float(np.prod(samples.shape[1:])) / 300)
        names = [each.name for each in self._plain.get_outputs()]
        self._scales = {name: structure.output_scale(name) for name in names}
        self._label = next(filter(structure.classes_of, names), None)
        self._classes = structure.classes_of(self._label) if self._label else None
        with self._users_code(samples.shape):
            answers = self._answers(samples.take(spread(samples)[: self.batch_size]))
        self._choose_output(answers, samples)

    def _choose_output(self, answers: dict[str, Array], samples: Samples) -> None:
        """A converted scikit-learn model lists its classes, and its labels are the truth."""
        scored = {name: each for name, each in answers.items() if name != self._label} or answers
        widths = widths_of(len(self._classes or ()) or self.class_count, samples)
        self._scores_key = choose_scores(self.name, scored, self._scores_key, widths)
        self._result = self._scores_key or next(iter(scored))
        self._step = float(scale[0]) if (scale := self._scales[self._result]) else 0
        if not (classes := self._classes or self._structure.scored_classes(self._result)):
            return
        self._classes, self.class_aliases = classes, tuple(map(str, classes))
        self.class_names = self.class_names or self.class_aliases
        if self._label and answers[self._result].shape[1:] != (len(classes),):
            self.output = self.output or "labels"  # its scores are of pairs of classes
        if self._label and self.output == "labels":
            self._labels = LabelReader(self.name, self.class_names, are_indices=True, closed=True)

    def _run(self, graph: Any, names: list[str], batch: Array) -> list[Any]:
        found = graph.run(names, self._inputs(batch))
        is_padded = len(batch) < (self._inputs.fixed_batch or 0)
        return [each[: len(batch)] if is_padded and np.ndim(each) else each for each in found]

    def _answers(self, batch: Array) -> dict[str, Array]:
        """Each output as an array. A ZipMap gives a dict of the classes' scores for each input."""

        def array(output: Any, scale: Scale | None) -> Array:
            if isinstance(output, list):
                return np.array([[row[c] for c in self._classes or row] for row in output], "f4")
            output = output[None] if len(batch) == 1 and output.shape[:1] != (1,) else output
            return _dequantised([output, *scale]) if scale and output.dtype.kind != "f" else output

        found = self._run(self._plain, list(self._scales), batch)
        return {name: array(each, s) for (name, s), each in zip(self._scales.items(), found)}

    def _forward(self, batch: Array) -> Array:
        answers = self._answers(batch)
        if self._label is None or self._classes is None:
            return answers[self._result]
        own = np.array([self._classes.index(c) for c in answers[self._label].ravel().tolist()])
        if self.output == "labels":
            return own
        if self.threshold is not None:  # it takes the place of the graph's own decision
            return answers[self._result]
        led = led_by(scores := answers[self._result], own)
        is_shared = self.output != "logits" and are_probabilities(scores)
        return led * (scores.sum(axis=1) / led.sum(axis=1))[:, None] if is_shared else led

    def _inspect(self, batch: Array, scores: Array) -> Array:
        structure = self._structure
        if (last := structure.last_layer()) is None or self._label:
            return scores
        self._tap, weights = structure.operands(last)
        try:
            # A second graph, because an extra output can change how a quantised one is fused.
            if "tapped" not in self._kept:
                self._kept["tapped"] = self._start(structure.with_outputs([*self._tap, *weights]))
            stored = self._kept["tapped"].run(weights, self._inputs(batch[: self.batch_size]))
        except Exception:  # an operand that this exporter names in another way, or over 2 GB
            return scores
        transposed = any(each.name == "transB" and each.i for each in last.attribute)
        rows_are_classes = transposed or "Conv" in last.op_type
        weight = stored[0].reshape(len(stored[0]), -1) if rows_are_classes else stored[0].T
        weight = _dequantised([weight, *(each.reshape(-1, 1) for each in stored[1:])])
        features = self._features(batch)[0]
        head = LinearHead.of(weight)
        if weight.ndim != 2 or head.weight.shape != (scores.shape[1], features.shape[1]):
            return scores
        # The bias may sit in a later node, so it is read off the outputs.
        head = LinearHead(head.weight, np.median(_centred(scores - head(features)), axis=0))
        errors = {"step": structure.step_after(last)}
        if structure.is_quantised or self.half_precision:
            errors["rounding"] = COARSE_ROUNDING
        if same_gaps(head(features), scores, self.output, **errors):
            self.head, self.no_embedding = head, None
        elif structure.is_quantised:
            self.no_embedding = _OVERFLOWS
        return scores

    def _features(self, inputs: Array) -> tuple[Array, Array]:
        with self._users_code(inputs.shape[1:]):
            parts = [self._tapped_run(inputs[r]) for r in batches(len(inputs), self.batch_size)]
        features, outputs = map(np.concatenate, zip(*parts))
        return features, outputs

    def _tapped_run(self, batch: Array) -> tuple[Array, Array]:
        self._note_queries(len(batch))
        *tap, output = self._kept["tapped"].run([*self._tap, self._result], self._inputs(batch))
        count = self._inputs.fixed_batch or len(batch)
        features = _dequantised(tap)
        features = features.mean(axis=(2, 3)) if features.ndim == 4 else features
        # The file's own scores, where the tapped graph may round otherwise.
        own = self._forward(batch) if self._structure.is_quantised else output.reshape(count, -1)
        return features.reshape(count, -1)[: len(batch)], own[: len(batch)]


def _dequantised(parts: list[Array]) -> Array:
    """From the values and, if they are quantised, their scale and zero point."""
    values = parts[0].astype(np.float32)
    values = values - parts[2] if parts[2:] else values
    return values * parts[1] if parts[1:] else values


def _centred(logits: Array) -> Array:
    return logits - logits.mean(axis=1, keepdims=True)
