"""Data maps: what they show of each sample, of new samples, and of a run."""

import numpy as np
import pytest
from helpers import blob_embedding, blobs, linear_model, refused
from PIL import Image
from scipy.spatial import distance

import boundarylens as bl

INPUTS, LABELS, WEIGHT, BIAS = blobs(classes=4, count=150, spread=2)
MODEL = linear_model(WEIGHT, BIAS)


@pytest.fixture(scope="module")
def found():
    return bl.data_map(MODEL, (INPUTS[::2], LABELS[::2]), resolution=150)


def test_each_cell_is_the_head_of_its_neighbours_mean_feature():
    embedding = blob_embedding(count=100, spread=2)
    found = bl.data_map(embedding, resolution=30)
    cells = np.stack(np.meshgrid(found.x, found.y), axis=-1).reshape(-1, 2)
    nearest = distance.cdist(cells, found.points).argsort(axis=1)[:, :10]
    expected = embedding.head(embedding.features[nearest].mean(axis=1)).argmax(axis=1)
    assert np.array_equal(found.labels.ravel(), expected)
    shown = expected[distance.cdist(found.points, cells).argmin(axis=1)]
    assert found.fidelity == np.mean(shown == embedding.predictions)
    assert 0.05 < found.supported.mean() < 0.95


def test_new_samples_land_on_their_prediction_and_old_ones_on_themselves(found):
    assert found.fidelity > 0.95
    placed = found.place(INPUTS[1::2])
    assert np.mean(found.classes_at(placed) == MODEL(INPUTS[1::2]).argmax(axis=1)) > 0.93
    np.testing.assert_allclose(found.place((INPUTS[::2], LABELS[::2])), found.points, atol=1e-3)
    np.testing.assert_allclose(found.place(INPUTS[1:2]), placed[:1], atol=1e-3)


def test_a_sample_near_a_boundary_lies_toward_the_rival_class(found, monkeypatch):
    logits = MODEL(INPUTS[::2])
    lead, rival = np.ptp(np.sort(logits)[:, -2:], axis=1), logits.argsort()[:, -2]

    def way_left(points):
        """A doubtful sample's distance to its runner-up class, over that of a sure one."""
        apart = distance.cdist(points, points)
        to_rival = np.where(logits.argmax(axis=1) == rival[:, None], apart, np.inf).min(axis=1)
        return np.median(to_rival[lead < 1]) / np.median(to_rival[lead > np.median(lead)])

    monkeypatch.setattr("boundarylens.boundaries.layout._BRIDGE_WEIGHT", 0)
    plain = bl.data_map(MODEL, INPUTS[::2], resolution=2)
    assert way_left(found.points) < 0.5 < way_left(plain.points)


def test_the_picture_rings_exactly_the_errors(found):
    dots = bl.plot.map(found).collections[1:]
    ringed = [each.get_offsets()[(each.get_edgecolor()[:, :3] == 0).all(axis=1)] for each in dots]
    wrong = found.points[MODEL(INPUTS[::2]).argmax(axis=1) != LABELS[::2]]
    assert len(wrong) and sorted(np.vstack(ringed).tolist()) == sorted(wrong.tolist())


def test_a_seed_repeats_and_the_global_random_state_stays():
    before = np.random.get_state()[1].copy()
    maps = [bl.data_map(MODEL, INPUTS[::10], seed=seed, resolution=20) for seed in (1, 1, 2)]
    assert [np.array_equal(maps[0].points, each.points) for each in maps[1:]] == [True, False]
    assert np.array_equal(before, np.random.get_state()[1])


def test_texts_and_a_model_that_gives_only_labels():
    texts = [
        f"{mood} {topic} {n}"
        for mood in ("good", "bad")
        for topic in ("film", "restaurant")
        for n in range(20)
    ]
    labels = [text.split()[0] for text in texts]
    found = bl.data_map(
        lambda batch: [text.split()[0] for text in batch], (texts, labels), resolution=60
    )
    assert (found.fidelity, found.confidence) == (1, None)
    nearest = distance.cdist(found.place(["bad restaurant meal"]), found.points).argmin()
    assert texts[nearest].startswith("bad restaurant")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [INPUTS[:1], INPUTS[::150], np.zeros((40, 6))])
def test_few_or_equal_samples(rows):
    found = bl.data_map(MODEL, rows, resolution=40)
    assert np.isfinite(found.points).all() and found.fidelity == 1


def test_a_run_keeps_its_layout(runs):
    *_, earlier, last = bl.data_evolution(runs[0], split="test", resolution=40)
    alone = bl.data_map(runs[0].embedding(split="test"), resolution=40)
    assert np.array_equal(last.points, alone.points) and np.array_equal(earlier.x, last.x)
    moved = np.linalg.norm(earlier.points - last.points, axis=1)
    assert 0 < np.median(moved) < 0.05 * np.ptp(last.points)
    with refused("pass an Embedding"):
        last.place(runs[0].data.test)


def test_the_command_line_animates_a_run(runs, cli, tmp_path):
    options = "--view", "data", "--split", "test", "--count", 2, "--resolution", 40
    status, out, _ = cli("map", runs[0].path, *options, "-o", tmp_path / "m.gif")
    assert status == 0 and out.count(": fidelity") == Image.open(tmp_path / "m.gif").n_frames == 2
