"""A model's stored features and logits, and the samples that they were made from."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.data.load import read_npz
from boundarylens.data.samples import Dataset
from boundarylens.embedding.embedding import Embedding
from boundarylens.errors import BoundaryLensError, explained, listing
from boundarylens.models.options import ModelOptions, parse_model


def names_outputs(source: Any) -> bool:
    """Whether it is the path of a model's stored outputs: an .npz, or a folder of .npy files."""
    if not isinstance(source, str | os.PathLike):
        return False
    path = Path(parse_model(os.fspath(source), ModelOptions())[0]).expanduser()
    return path.suffix.lower() == ".npz" or any(path.glob("logits*.npy"))


def read_embeddings(path: Path) -> Embedding | dict[str, Embedding]:
    """From features_train, logits_train, y_train and their _test twins, or features, logits, y."""
    text, options = parse_model(str(path), ModelOptions())
    if options != ModelOptions(threshold=options.threshold):
        raise BoundaryLensError(f"{text} holds a model's outputs, whose only option is threshold=")
    if (path := Path(text).expanduser()).is_dir():  # mapped, so that they may be larger than memory
        with explained(f"cannot read {path}", "save each array with numpy.save, without objects"):
            arrays = {file.stem: np.load(file, mmap_mode="r") for file in path.glob("*.npy")}
    else:
        arrays = read_npz(path)
    names = arrays["class_names"].tolist() if "class_names" in arrays else None
    suffixes = [s for s in ("_train", "_test", "") if {f"logits{s}", f"y{s}"} <= arrays.keys()]
    if not suffixes:
        raise BoundaryLensError(
            f"{path} holds {listing(arrays)}; as a model's outputs it needs features, logits "
            "and y, or those three with _train and with _test"
        )
    found = {
        s[1:]: Embedding(
            *(arrays.get(f"features{s}"), arrays[f"logits{s}"], arrays[f"y{s}"], names),
            threshold=options.threshold,
        )
        for s in suffixes[:2]
    }
    if "" not in found:
        return found
    bare = found.pop("")  # beside one named split, it is the other
    return {"train": bare, "test": bare} | found if found else bare


def check_one_model(name: str, train: Embedding, test: Embedding) -> None:
    def outputs(each: Embedding) -> str:
        width = "no" if each.features is None else each.features.shape[1]
        # A model that gives labels may name a further class in one split.
        return f"{width} features" + f" and {each.logits.shape[1]} logits" * each.has_scores

    if outputs(train) != outputs(test):
        raise BoundaryLensError(
            f"{name} has {outputs(train)} for a training sample, but {outputs(test)} for a test "
            "sample; take both splits' outputs from the same layers of one model"
        )
    if train.has_scores and train.class_names != test.class_names:
        raise BoundaryLensError(
            f"{name} has the classes {listing(train.class_names)} in training, but "
            f"{listing(test.class_names)} in the test split; give both the same class_names"
        )


def same_labels(first: Array, second: Array) -> bool:
    """Whether they put the same samples in the same classes, however those are numbered."""
    pairs = len(first) == len(second) and len(set(zip(first.tolist(), second.tolist())))
    return pairs == len(set(first.tolist())) == len(set(second.tolist()))


def data_of(
    name: str, splits: Mapping[str, Embedding], stated: str | None, data: Dataset
) -> Dataset:
    """Their labels show which samples they are of. A lone embedding may have `stated` its split."""
    given = {split: each for split, each in vars(data).items() if each is not None}
    if len(splits) > 1:
        if all(same_labels(splits[split].labels, each.labels) for split, each in given.items()):
            return data
        given = {}
    fitting = [k for k, each in given.items() if same_labels(splits["train"].labels, each.labels)]
    if not fitting:
        own, theirs = (
            " and ".join(f"{len(each):,}" for each in parts.values() if each is not None)
            for parts in (splits, vars(data))
        )
        counts = f" (it has {own} samples but the data {theirs})" * (own != theirs)
        raise BoundaryLensError(
            f"{name} has other samples or other labels than the data{counts}; "
            "pass the data that it was made from, or none"
        )
    if fitting[1:] and stated is None:
        raise BoundaryLensError(
            f"both splits have the labels of {name}, so it could be of either; pass only "
            'its own split as the data, or say which it is, as in {"test": embedding} or by '
            "naming a file's arrays logits_test and y_test"
        )
    split = stated if stated in fitting else fitting[0]
    return data if split == "train" else Dataset(given[split])
