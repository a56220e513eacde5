"""DistilBERT on the review sentences, beside an eager loop and ONNX Runtime on sorted batches."""

import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

import boundarylens as bl
from benchmarks.causes.problems import _texts
from benchmarks.text_flips import DISTILBERT
from benchmarks.timing import race, timed
from boundarylens.data.arrays import Array

_BATCHES, _TRIED = (16, 32, 64), 400


def in_sorted_batches(tokenizer: Any, logits: Callable[[Any], Any], size: int, texts: Any) -> Array:
    time.sleep(0.05)  # for another engine's threads to stop spinning
    order = np.argsort([len(ids) for ids in tokenizer(list(texts))["input_ids"]])
    parts = np.split(order, range(size, len(order), size))
    encoded = (tokenizer(list(texts[each]), padding=True, return_tensors="pt") for each in parts)
    return np.concatenate([logits(each) for each in encoded])[np.argsort(order)]


def onnx_runtime(net: Any, example: Any, scratch: str) -> Callable[[Any], Any]:
    import onnxruntime

    names, free = ["input_ids", "attention_mask"], {0: "texts", 1: "tokens"}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            net,
            tuple(example[name] for name in names),
            f"{scratch}/net.onnx",
            input_names=names,
            dynamic_shapes=dict.fromkeys(names, free),
            verbose=False,
        )
    session = onnxruntime.InferenceSession(f"{scratch}/net.onnx")
    return lambda inputs: session.run(None, {name: inputs[name].numpy() for name in names})[0]


@torch.no_grad()
def main() -> None:
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(DISTILBERT)
    net = transformers.AutoModelForSequenceClassification.from_pretrained(DISTILBERT)
    texts = np.array([row[0] for row in _texts("reviews")], object)
    model = bl.load_model(f"hf:{DISTILBERT}", device="cpu")
    seconds, _ = timed(lambda: model.scores(texts))
    print(f"a newly loaded model on {len(texts):,} sentences: {seconds:.1f} s", flush=True)

    def same(theirs: Array, ours: Array) -> str:
        differing = np.sum(theirs.argmax(axis=1) != ours.argmax(axis=1))
        return f"{differing} classes differ, logits within {np.abs(theirs - ours).max():.0e}"

    with tempfile.TemporaryDirectory() as scratch:
        example = tokenizer(list(texts[:2]), padding=True, return_tensors="pt")
        peers = {
            "the eager loop": lambda inputs: net(**inputs).logits.numpy(),
            "ONNX Runtime": onnx_runtime(net, example, scratch),
        }
        for name, logits in peers.items():
            peer, some = (
                partial(in_sorted_batches, tokenizer, logits),
                texts[:: len(texts) // _TRIED],
            )
            peer(16, some[:32])
            size = min(_BATCHES, key=lambda each: timed(partial(peer, each, some))[0])
            theirs = partial(peer, size, texts)
            race(f"against {name}, in batches of {size}", theirs, lambda: model.scores(texts), same)
