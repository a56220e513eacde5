"""What a diff costs beside the two models' inference, and what its gate says of two changes."""

import copy
import logging
import tempfile
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import torch

import boundarylens as bl
from benchmarks.timing import MEAN, STD, cifar10, reference, timed


def int8_export(model: Any, train: bl.Samples, folder: Path) -> Path:
    """ONNX Runtime's static quantisation, calibrated on 500 training images."""
    from onnxruntime import quantization

    class Calibration(quantization.CalibrationDataReader):
        batches = iter([{"x": model.preprocessing(train.take(range(500)))}])

        def get_next(self) -> Any:
            return next(self.batches, None)

    logging.disable(logging.WARNING)
    with warnings.catch_warnings(action="ignore"):
        options: Any = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}, "dynamo": False}
        torch.onnx.export(
            model.module, (torch.zeros(2, 3, 32, 32),), folder / "float.onnx", **options
        )
    options = {
        "per_channel": True,
        "reduce_range": True,
        "activation_type": quantization.QuantType.QUInt8,
    }
    quantization.quantize_static(
        folder / "float.onnx", folder / "int8.onnx", Calibration(), **options
    )
    return folder / "int8.onnx"


def main() -> None:
    data, old = cifar10(), reference("resnet20")
    damaged, inputs = copy.deepcopy(old.module), data.test.take(range(len(data.test)))
    damaged.linear.bias.data[1] -= 6
    with tempfile.TemporaryDirectory() as scratch:
        sources = {"int8": int8_export(old, data.train, Path(scratch)), "damaged": damaged}
        for name, source in sources.items():
            new = bl.load_model(source, mean=MEAN, std=STD, name=name, device="cpu")

            def numbers(new: Any = new) -> Any:
                found = bl.diff(old, new, data.test, planes=False)
                return found, found.to_dict(found.gate(0.01, 0.04))

            inference = partial(lambda models: [each.scores(inputs) for each in models], [old, new])
            rounds = [(timed(inference)[0], *timed(numbers)) for _ in range(3)]
            ratios = sorted(ours / theirs for theirs, ours, _ in rounds)
            found, record = rounds[0][2]
            page = timed(partial(found.save, Path(scratch) / "diff.html"))[0]
            print(*found.findings[:1], *record["gate"]["reasons"][:2], sep="\n")
            print(
                f"  The numbers take {ratios[1]:.2f} times the inference ({ratios[0]:.2f} to "
                f"{ratios[2]:.2f}), and the page {page:.1f} s more.",
                flush=True,
            )
