"""A pass over JPEG files, with and without threads that decode them ahead of the model."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_image

import boundarylens as bl
from benchmarks.timing import race
from boundarylens.embedding.embedding import embed

_COUNT, _SIZE = 300, (1600, 1200)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("china", "flower"):
            (folder := Path(scratch) / name).mkdir()
            image = Image.fromarray(load_sample_image(f"{name}.jpg")).resize(_SIZE)
            for number in range(_COUNT // 2):
                image.rotate(number).save(folder / f"{number}.jpg", quality=90)
        samples, in_turn = (bl.load_data(scratch).train for _ in range(2))
        in_turn.inputs.are_decoded = False  # type: ignore[union-attr]
        net = bl.load_model("timm:resnet18.a1_in1k", device="cpu")
        models = {
            "a model that takes no time": bl.load_model(lambda x: x[:, :2, 0, 0], output="logits"),
            "ResNet-18": net,
        }
        for title, model in models.items():
            race(
                f"{_COUNT} photographs of {_SIZE[0]} x {_SIZE[1]}, {title}",
                lambda model=model: embed(model, in_turn, labeled=False),
                lambda model=model: embed(model, samples, labeled=False),
                lambda a, b: f"logits within {np.abs(a.logits - b.logits).max():.0e}",
            )
