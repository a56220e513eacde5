"""The cache never serves an answer that the model would not give now."""

import functools
import os
import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import blobs, linear_model, self_labelled, small_net
from torch import nn

import boundarylens as bl
from boundarylens.classifier.cache import _Cache

pytestmark = pytest.mark.filterwarnings("ignore:.*chance", "ignore:.*memorised")
SAMPLES = self_labelled(small_net(), 200)
X = np.linspace(0, 9, 300, dtype="f4")[:, None].repeat(2, 1)  # the first rows feel no limit
LIMIT = 9


@pytest.fixture
def asked(monkeypatch):
    """The sizes of the batches that the cache hands on to the model."""
    sizes, own = [], _Cache._asked
    monkeypatch.setattr(_Cache, "_asked", lambda self, b: sizes.append(len(b)) or own(self, b))
    return sizes


def test_another_call_asks_only_to_check(asked, tmp_path):
    first = bl.embed(bl.load_model(small_net(), cache=tmp_path), SAMPLES)
    model = bl.load_model(small_net().train(), cache=tmp_path)
    again = bl.embed(model, SAMPLES.subset(slice(None, None, -3)))
    assert asked == [200, 4] and np.array_equal(again.features, first.features[::-3])
    assert not len(bl.diff(model, model, SAMPLES).changed) and sum(asked) == 212


def test_other_weights_scaling_or_inputs_are_asked_afresh(asked, tmp_path):
    nudged, pixels = small_net(), SAMPLES.inputs.copy()
    nudged.fc.bias.data[0] += 1e-6
    pixels[77, 0, 0, 0] ^= 1
    for net, options in ((small_net(), {}), (nudged, {}), (small_net(), {"mean": 1e-6})):
        bl.embed(bl.load_model(net, cache=tmp_path, **options), SAMPLES)
    bl.embed(bl.load_model(small_net(), cache=tmp_path), (pixels, SAMPLES.labels))
    assert asked == [200, 200, 200, 4, 1]


class Limited(nn.Module):
    def __init__(self, limit=None):
        super().__init__()
        self.limit = limit

    def forward(self, x):
        return x.clamp(max=self.limit or LIMIT)


def hooked(limit):
    layer = nn.Identity()
    layer.register_forward_hook(lambda _, __, x: x.clamp(max=limit))
    return layer


def edited(limit):
    scope = {"nn": nn, "__name__": __name__}
    exec(f"class Cut(nn.Module):\n def forward(self, x): return x.clamp(max={limit})", scope)
    return scope["Cut"]()


def helped(helper, call):
    def part(limit):
        scope = {"nn": nn, "functools": functools, "__name__": __name__}
        forward = f"class Cut(nn.Module):\n def forward(self, x): return x.clamp(max={call})"
        exec(f"{helper.format(limit)}\n{forward}", scope)
        return scope["Cut"]()

    return part


def with_a_pattern(limit):
    layer = Limited(limit)
    layer.pattern = re.compile("weight")  # as Hugging Face's models hold
    return layer


@pytest.mark.parametrize(
    "part",
    [
        Limited,
        hooked,
        edited,
        lambda limit: globals().update(LIMIT=limit) or Limited(),
        lambda limit: nn.Hardtanh(0, limit),
        lambda limit: torch.jit.script(nn.Hardtanh(0.0, float(limit))),
        helped("@functools.cache\ndef top(): return {}", "top()"),
        helped("class Top:\n def __init__(self): self.value = {}", "Top().value"),
        helped("class Top:\n def __getitem__(self, _): return {}\ntop = Top()", "top[0]"),
        with_a_pattern,
    ],
    ids=[
        "attribute",
        "hook",
        "code",
        "global",
        "layer",
        "script",
        *["cached", "built", "item", "re"],
    ],
)
@pytest.mark.filterwarnings("error:.*not cached")
def test_a_setting_that_only_late_samples_feel_is_in_the_key(part, tmp_path):
    for limit in (9, 5):
        found = bl.embed(bl.load_model(part(limit), cache=tmp_path), (X, np.arange(300) % 2))
        assert found.logits.max() == limit
    assert len(list(tmp_path.glob("*/*"))) == 2


def test_code_that_looks_outside_is_not_cached(tmp_path, monkeypatch):
    def transform(x):
        return x.clamp(max=float(os.environ["LIMIT"]))

    for limit in (9, 5):
        monkeypatch.setenv("LIMIT", str(limit))
        model = bl.load_model(nn.Identity(), transform=transform, cache=tmp_path)
        with pytest.warns(bl.BoundaryLensWarning, match="not cached.*calls on os"):
            assert bl.embed(model, (X, np.arange(300) % 2)).logits.max() == limit


@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b[:-900] + bytes(8) + b[-892:]])
def test_a_damaged_file_is_asked_again(damage, asked, tmp_path):
    expected = bl.embed(bl.load_model(small_net(), cache=tmp_path), SAMPLES)
    (file,) = tmp_path.glob("*/*")
    file.write_bytes(damage(file.read_bytes()))
    found = bl.embed(bl.load_model(small_net(), cache=tmp_path), SAMPLES)
    assert asked == [200, 200] and np.array_equal(found.logits, expected.logits)


def test_another_process_finds_the_answers(runs, fashion_file, cli, tmp_path):
    command = "diff", *(run.path for run in runs), "--data", fashion_file
    first = cli(*command, "--cache", tmp_path)
    again = [sys.executable, "-m", "boundarylens", *command, "--cache", tmp_path]
    assert subprocess.run(again, capture_output=True, text=True).stdout == first[1]
    assert first == cli(*command) and len(list(tmp_path.glob("*/*"))) == 2


def test_what_cannot_be_cached_is_still_answered(fashion_file, tmp_path):
    x, y, weight, bias = blobs()
    with pytest.warns(bl.BoundaryLensWarning, match="not cached"):
        bl.embed(bl.load_model(linear_model(weight, bias), cache=tmp_path), (x, y))
    with pytest.warns(bl.BoundaryLensWarning, match="not cached: cannot write"):
        assert bl.embed(bl.load_model(small_net(), cache=fashion_file), SAMPLES).accuracy == 1
