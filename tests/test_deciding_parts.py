import numpy as np
import pandas as pd
import pytest
import torch
from helpers import refused
from torch import nn

import boundarylens as bl
from boundarylens.questions.explanation.swap import deciding_parts

SIDE = 12
PATCH = np.s_[..., 2:4, 8:10]


def marked(seed, count=60):
    """Class 1 has a bright patch, which the last image lacks."""
    rng = np.random.default_rng(seed)
    images, labels = rng.uniform(0.2, 0.6, (count, 1, SIDE, SIDE)), np.arange(count) % 2
    images[PATCH][:-1][labels[:-1] == 1] = 1
    return images.astype(np.float32), labels


class PatchReader(nn.Module):
    def forward(self, batch):
        lead = 20 * (batch[PATCH].mean((1, 2, 3)) - 0.8)
        return torch.stack([-lead, lead], 1)


def by_patch(batch):
    return 20 * (batch[PATCH].mean((1, 2, 3)) - 0.8)


@pytest.mark.parametrize("model", [PatchReader(), by_patch, lambda batch: by_patch(batch) > 0])
def test_the_patch_that_a_model_reads_decides(model, tmp_path):
    images, labels = marked(0)
    found = bl.explain(model, (images, labels), 59)
    record, swap = found.to_dict(), found.evidence.swap
    assert (record["toward"], record["parts"]["boxes"]) == (record["label"], [[8, 2, 10, 4]])
    assert by_patch(swap.result) > 0 and record["parts"]["from_strangers"] == 0
    expected = images[59].copy()
    expected[PATCH] = images[record["parts"]["donor_row"]][PATCH]
    assert np.array_equal(swap.result[0], expected)
    assert "A part at the top right, which covers 3 % of the image, decides it" in str(found)
    if model is by_patch:
        found.save(tmp_path / "e.png")


@pytest.mark.parametrize("shortfall", [0.001, 0.01])
def test_no_part_stands_out_for_a_model_that_weighs_all_alike(shortfall):
    """The sample is so near the boundary that most small swaps mend it."""
    model, shown, crossed = bl.load_model(lambda b: 100 * (b.mean((1, 2, 3)) - 0.4)), 0, 0
    for seed in range(100):
        noise = np.random.default_rng(seed).normal(0.45, 0.1, (24, 1, SIDE, SIDE))
        train = bl.Samples(noise.astype(np.float32), np.ones(24, int))
        sample = np.full((1, 1, SIDE, SIDE), 0.4 - shortfall, np.float32)
        swap = deciding_parts(model, sample, 0, 1, train, np.arange(24))
        shown, crossed = shown + swap.stands_out, crossed + bool(swap.parts)
    assert crossed >= 90 and shown <= 2


def test_it_aims_at_the_label_and_not_at_the_runner_up():
    x = np.r_[np.random.default_rng(0).uniform(0, 3, 90), 0.25][:, None]
    labels = np.r_[x[:-1, 0].astype(int), 2]

    def model(batch):
        return -4 * (batch - np.array([0.5, 1.5, 2.5])) ** 2

    record = bl.explain(model, (x, labels), 90).to_dict()
    assert (record["runner_up"], record["nearest_boundary"]["target"]) == ("1", "1")
    assert (record["toward"], record["crossing"]["target"]) == ("2", "2")
    assert record["crossing"]["changes"][0][2] == pytest.approx(2, abs=0.11)
    assert bl.explain(model, (x, labels), 90, toward=1).to_dict()["crossing"]["target"] == "1"
    with refused("predicts 0 for this sample already"):
        bl.explain(model, (x, labels), 90, toward=0)


def test_a_rows_deciding_column_its_flips_and_their_map(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(50, 10, (400, 6)).round(), columns=list("abcdef"))
    job = rng.integers(3, size=400)
    frame[["job_x", "job_y", "job_z"]] = np.eye(3)[job]

    def model(rows):
        rows = np.asarray(rows, float)
        return (rows[:, 2] - 55) / 2 + (rows[:, 4] - 50) / 4 * rows[:, 6]

    frame.loc[0] = 50, 50, 45, 50, 50, 50, 1, 0, 0
    frame["label"] = model(frame) > 0
    found = bl.explain(model, frame, 0)
    record, flips = found.to_dict(), found.evidence.flip_map
    effects = record["parts"]["column_effects"]
    assert list(effects) == ["job", *"abcdef"] and max(effects, key=effects.get) == "c"
    assert effects["a"] == 0 and "c" in record["parts"]["deciding"]
    assert flips.map.features == ("c", "e") and flips.ends[0].tolist() == [45, 50]
    assert flips.ends[1].tolist() == [after for *_, after in record["crossing"]["changes"]]
    at = [np.abs(t - v).argmin() for t, v in zip((flips.map.y, flips.map.x), flips.ends.T[::-1, 1])]
    assert flips.map.labels[tuple(at)] == 1 and record["crossing"]["alternatives"]
    held = bl.explain(model, frame, 0, fixed=["c"]).to_dict()["crossing"]["changes"]
    assert [name for name, *_ in held] == ["e"]
    found.save(tmp_path / "e.png")


def test_a_texts_words_are_marked_and_its_change_flips_it(tmp_path):
    def model(texts):
        return np.array([1.5 + 2 * t.count("fine") - 4 * t.count("never") for t in texts])

    long = f"It $never^$ fails, {'and so on, ' * 60}很好"
    texts = ["fine", "never", "fine work", "never again", long]
    found = bl.explain(model, (texts, [1, 0, 1, 0, 1]), 4)
    way = found.to_dict()["crossing"]
    assert model([way["text"]]) > 0 and way["changes"] == [["word 2", "never", ""]]
    assert [each for each in way["word_effects"] if each[1]] == [["never", 4]]
    assert 'makes it 1: remove "never"' in str(found)
    found.save(tmp_path / "e.png")
