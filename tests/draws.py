"""Random models, class names, orders and subsets, held to the model's own call."""

from dataclasses import dataclass

import numpy as np
import torch
from hypothesis import assume
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from torch import nn

import boundarylens as bl

NAMES = {
    "words": ["ant", "Bee", "cow", "dog", "Eel", "fox"],
    "mixed": ["c1", "c2", "c10", "c11", "c20", "c100"],
    "digits": ["0", "1", "2", "10", "11", "20"],
    "from 0": [0, 1, 2, 3, 4, 5],
    "from 1": [1, 2, 3, 4, 5, 6],
    "codes": [-7, 40, 3001, 52_000, 80_331, 99_000_000],
}


@dataclass
class Draw:
    """`outputs` is the class of each output, and `present` the classes that the data has."""

    kind: str
    outputs: list
    present: list
    told: str  # who is given the order of the outputs: the "model", the "data" or "nobody"
    seed: int

    @property
    def is_named(self):
        return self.kind in ("estimator", "words", "converted") or self.told == "model"

    @property
    def is_ambiguous(self):
        """Whether the same model and data could as well have been meant in another way."""
        outputs, present = set(self.outputs), set(self.present)
        if self.kind == "words":
            return False
        if self.is_named:  # a stranger may be another spelling of an output that is left over
            return bool(present - outputs and outputs - present)
        if self.kind == "argmax" and self.told == "nobody" and self.outputs[0] in (1, -7):
            return True  # it could as well give labels, of a class that the data lacks
        if self.told == "data" or self.outputs == list(range(len(outputs))):
            return bool(present - outputs)
        return present != outputs or self.outputs != sorted(self.outputs)


@st.composite
def draws(draw, kinds):
    kind, names = draw(st.sampled_from(kinds)), NAMES[draw(st.sampled_from(list(NAMES)))]
    count = draw(st.integers(2, 5))
    outputs, told = sorted(names[:count]), draw(st.sampled_from(["model", "data", "nobody"]))
    is_number = isinstance(names[0], int)
    if kind in ("estimator", "words", "converted"):
        told = "nobody"
    elif is_number and told == "data":  # whole-number labels index the data's class names
        told = "model"
    if kind != "estimator" and (told != "nobody" or not is_number) and draw(st.booleans()):
        outputs = draw(st.permutations(outputs))
    present = outputs
    # Without names, whole numbers that fit are output indices by definition.
    if (
        not (is_number and told == "nobody" and kind not in ("estimator", "words", "converted"))
        or names[0] == 0
    ):
        present = draw(
            st.lists(st.sampled_from(outputs), min_size=2, unique=True) | st.just(outputs)
        )
        present = present + [names[count]] * (draw(st.integers(0, 3)) == 0)
    found = Draw(kind, outputs, present, told, draw(st.integers(0, 99)))
    # To a model without names, a stranger in the place of an absent class is that class.
    assume(found.is_named or names[count] not in present or len(present) != count)
    return found


def check_draw(draw, onnx_file=None):
    rng, count = np.random.default_rng(draw.seed), len(draw.outputs)
    classes = np.array(draw.outputs + [c for c in draw.present if c not in draw.outputs])
    true = np.tile(np.arange(len(classes)), 40)
    x = (4 * np.eye(6)[true] + rng.normal(size=(len(true), 6))).astype("f4")
    labels, weight = classes[true], np.eye(6, dtype="f4")[:count]
    own = classes[(x @ weight.T).argmax(1)]
    if draw.kind == "estimator":
        source = LogisticRegression().fit(x[true < count], labels[true < count])
        own = source.predict(x)
    elif draw.kind == "torch":
        source = nn.Linear(6, count, bias=False)
        source.weight.data = torch.tensor(weight)
    elif draw.kind in ("onnx", "converted"):
        source = onnx_file(weight, draw.outputs if draw.kind == "converted" else None)
    else:
        source = {
            "function": lambda rows: rows @ weight.T,
            "argmax": lambda rows: (rows @ weight.T).argmax(1),
            "words": lambda rows: classes[(rows @ weight.T).argmax(1)],
        }[draw.kind]
    kept = np.isin(labels, draw.present)
    names = list(map(str, draw.outputs))
    try:
        model = bl.load_model(source, class_names=names if draw.told == "model" else None)
        data = bl.load_data(
            (x[kept], labels[kept]), class_names=names if draw.told == "data" else None
        )
        found = bl.embed(model, data)
    except bl.BoundaryLensError as error:
        assert draw.is_ambiguous, error
        return
    assert found.accuracy == np.mean(own[kept] == labels[kept])
