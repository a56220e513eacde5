"""Folders, tables and stored work as people really leave them: read rightly, or with a word."""

import json
import pickle
import struct
import subprocess
import sys
import time
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import blob_embedding, blobs, refused
from PIL import Image
from torch import nn

import boundarylens as bl

PIXELS = np.arange(24, dtype=np.uint8).reshape(4, 6) * 10


def folder(root, *names, image=None, **options):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (image or Image.fromarray(PIXELS)).save(root / name, **options)
    return root


def quietly(source):
    with warnings.catch_warnings(action="error", category=bl.BoundaryLensWarning):
        return bl.load_data(source)


def warned(match):
    return pytest.warns(bl.BoundaryLensWarning, match=match)


@pytest.mark.parametrize(
    "splits",
    [
        "Train TestSet",
        "train2017 val2017",
        "01-training 02-evaluation",
        "x_train/x_train x_test/x_test",
    ],
)
def test_split_folders_under_their_usual_names(splits, tmp_path):
    train, test = splits.split()
    data = quietly(
        folder(
            tmp_path, *(f"{s}/{c}/1.png" for s in (train, test) for c in "ab"), f"{train}/a/2.png"
        )
    )
    assert (data.train.class_names, len(data.train), len(data.test)) == (("a", "b"), 3, 2)


def test_folders_that_may_or_may_not_be_splits(tmp_path):
    vehicles = folder(tmp_path / "1", "bullet_train/red/1.png", "bus/1.png", "Tram/1.png")
    assert quietly(vehicles).train.class_names == ("Tram", "bullet_train", "bus")
    unsure = folder(tmp_path / "2", "train/a/1.png", "train/b/1.png", "extra/a/1.png")
    with refused("whether extra.*--class-names"):
        bl.load_data(unsure)
    assert bl.load_data(unsure, class_names=["train", "extra"]).train.labels.tolist() == [1, 0, 0]
    with warned("images in extra are left out"):
        assert len(bl.load_data(folder(unsure, "test/a/1.png")).test) == 1
    unsure = folder(tmp_path / "3", *(f"{s}/{c}/1.png" for s in ("fit", "check") for c in "ab"))
    with refused("each holds the folders a, b.*--class-names"):
        bl.load_data(folder(unsure, "fit/c/1.png"))
    assert len(bl.load_data((unsure / "fit", unsure / "check")).test) == 2
    assert len(bl.load_data(unsure, class_names=["fit", "check"]).train) == 5
    with refused("have no labels"):
        bl.load_data(unsure / "fit" / "a")
    with refused("named as one split"):
        bl.load_data(folder(tmp_path / "4", "train_1/a/1.png", "train_2/a/1.png"))


def test_every_image_that_pillow_reads_counts_and_other_files_are_named(tmp_path):
    folder(tmp_path, "a/1.tga", "a/2.PCX", "b/1.jpe")
    (tmp_path / "b" / "notes.txt").write_text("not an image")
    assert len(quietly(tmp_path).train) == 3
    assert len(quietly(folder(tmp_path, "b/scan", format="PNG")).train) == 4
    (tmp_path / "b" / "boxes.mat").write_text("not an image")
    with warned("2 file.* left out, such as .*boxes"):
        bl.load_data(folder(tmp_path, "loose.png"))
    (tmp_path / "b" / "photo.HEIC").write_text("from a phone")
    with refused("photo.HEIC is an image that Pillow cannot read"):
        bl.load_data(tmp_path)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_exif_rotation_holds_for_every_format(suffix, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    samples = quietly(
        folder(tmp_path, f"a/1.{suffix}", exif=exif, quality=100, lossless=True)
        if suffix != "tif"
        else folder(tmp_path, "a/1.tif", exif=exif)
    ).train
    np.testing.assert_allclose(samples.take([0])[0, 0], np.rot90(PIXELS, -1) / 255, atol=0.02)


def test_float_transparent_and_deep_images(tmp_path):
    values = PIXELS / np.float32(100) - 1
    floats = quietly(folder(tmp_path / "1", "a/1.tif", image=Image.fromarray(values))).train
    assert np.array_equal(floats.take([0])[0, 0], values)
    ink = Image.fromarray(np.dstack([0 * PIXELS] * 3 + [PIXELS]))
    with warned("laid on white"):
        drawn = bl.load_data(folder(tmp_path / "2", "a/1.png", image=ink)).train.take([0])
    np.testing.assert_allclose(drawn[0, 0], 1 - PIXELS / 255, atol=0.005)
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(bytes(7)),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    (tmp_path / "2" / "a" / "1.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    with warned("16 bits a channel"):
        bl.load_data(tmp_path / "2")


@pytest.mark.parametrize("names", [("train.csv", "test.csv"), ("iris_train.csv", "iris-eval.csv")])
def test_two_tables_are_read_under_one_decision(names, tmp_path):
    (tmp_path / names[0]).write_text("id;mass;code;label\n7;0,5;A1;Cat\n8;2;B2;dog\n9;3;C3;Cat\n")
    (tmp_path / names[1]).write_text("ID;Mass;Code;Label\n10;1.500;12;cat\n")
    for source in (tmp_path, tuple(tmp_path / name for name in names)):
        test = quietly(source).test
        assert (test.inputs.tolist(), test.class_names) == ([[1500, "12"]], ("Cat", "dog"))
        assert (test.ids.row[0], test.ids.file[0]) == (0, f"{tmp_path / names[1]}:2")
        assert test.with_columns(["id"]).inputs[0, -1] == 10


def test_a_model_that_answers_at_random_is_flagged():
    (inputs, labels, weight, _), rng = blobs(), np.random.default_rng(0)
    with warned("answers differently for the same input"):
        noisy = bl.analyze(
            lambda b: b @ weight.T + rng.normal(size=(len(b), 3)), (inputs, labels), effort="quick"
        )
    assert "answers differently" in noisy.findings[0]
    assert "answers differently" not in str(
        bl.analyze(lambda b: b @ weight.T, (inputs, labels), effort="quick")
    )


def test_a_guess_at_the_kind_of_output_is_checked_on_every_batch():
    model = bl.load_model(lambda batch: batch)
    model.scores(np.full((8, 2), 0.5))
    with refused("looked like probabilities.*--output"):
        model.scores(np.array([[0.9, 0.8]]))


def test_a_head_is_recovered_from_wide_features_with_dead_ones():
    rng = np.random.default_rng(0)
    features, weight = (
        rng.normal(size=(900, 300)) * (np.arange(300) % 3 > 0),
        rng.normal(size=(2, 300)),
    )
    found = bl.Embedding(features, features @ weight.T, np.arange(900) % 2).head_weight
    np.testing.assert_allclose(
        np.diff(found, axis=0), np.diff(weight, axis=0) * (np.arange(300) % 3 > 0), atol=1e-6
    )


@pytest.mark.parametrize("change", ["one input", "one label", "more outputs", "other features"])
def test_a_run_does_not_resume_with_other_data_or_outputs(change, tmp_path):
    inputs, labels, *_ = blobs(count=400)
    with bl.Recorder(tmp_path, (inputs, labels), train_samples=20) as recorder:
        recorder.record(nn.Linear(6, 3), 1)
    unrecorded = np.setdiff1d(np.arange(1200), recorder.run.indices())[5]
    inputs[unrecorded] += change == "one input"
    labels[unrecorded] += change == "one label"
    wider = nn.Sequential(nn.Linear(6, 4), nn.ReLU(), nn.Linear(4, 3))
    with refused("use a new folder"):
        again = bl.Recorder(tmp_path, (inputs, labels), train_samples=20, resume=True)
        again.record(
            wider if change == "other features" else nn.Linear(6, 3 + (change == "more outputs")), 2
        )
    assert len(bl.Run(tmp_path).checkpoints) == 1


@pytest.mark.parametrize(
    ("file", "key", "value"),
    [
        ("run.json", "mean", "0.5"),
        ("run.json", "notes", None),
        ("checkpoints/000001.json", "train_accuracy", "high"),
    ],
)
def test_a_damaged_run_names_the_file(file, key, value, tmp_path):
    bl.Recorder(tmp_path, blobs()[:2]).record(nn.Linear(6, 3), 1)
    (tmp_path / file).write_text(
        json.dumps(json.loads((tmp_path / file).read_text()) | {key: value})
    )
    with refused(f"{file}.*{key}"):
        bl.analyze(tmp_path, effort="quick")


def study_in(root, shift=0):
    inputs, labels, *_ = blobs(count=20)
    inputs[7] += shift
    np.savez(root / "d.npz", x=inputs, y=labels)
    (root / "s.toml").write_text(
        'title = "t"\nseeds = [0]\n[recipe]\ndata = "d.npz"\nmodel = "fc"\nwidth = 4\nepochs = 1'
    )
    return root / "s.toml", root / "out"


def test_a_study_does_not_report_old_numbers_for_new_data(tmp_path):
    with ThreadPoolExecutor(1) as executor:
        for _ in range(2):
            assert (
                bl.run_study(*study_in(tmp_path), executor=executor)["runs"][0]["status"] == "done"
            )
        with refused("data has changed"):
            bl.run_study(*study_in(tmp_path, shift=1), executor=executor)


@pytest.mark.full
def test_a_worker_ends_with_a_study_that_is_killed(tmp_path):
    (tmp_path / "study.py").write_text(
        "import os, time\nfrom boundarylens.runs.launchers import locally\n"
        "class Job:\n    def __call__(self):\n"
        "        print(os.getpid(), flush=True)\n        time.sleep(99)\n"
        "if __name__ == '__main__':\n    list(locally([Job()], 1))\n"
    )
    with subprocess.Popen([sys.executable, tmp_path / "study.py"], stdout=subprocess.PIPE) as study:
        state = Path(f"/proc/{int(study.stdout.readline())}/cmdline")
        study.kill()
    deadline = time.monotonic() + 30
    while state.exists() and state.read_bytes():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.parametrize("suffix", ["png", "pdf", "svg", "gif"])
def test_a_full_disk_is_a_clear_error_for_every_figure(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "with_name", lambda *_: tmp_path / "full")
    (tmp_path / "full").symlink_to("/dev/full")
    drawn, out = bl.pair_map(blob_embedding(), 0, 1, resolution=10), tmp_path / f"f.{suffix}"
    with refused("cannot write .*free space"):
        bl.plot.animate([drawn] * 2, out) if suffix == "gif" else bl.plot.save(
            bl.plot.map(drawn), out
        )


@pytest.mark.full
def test_the_lightning_callback_can_be_sent_to_another_process(tmp_path):
    callback = pickle.loads(pickle.dumps(bl.lightning_callback(tmp_path, blobs()[:2], mean=0.5)))
    from lightning import Trainer

    callback.on_train_start(Trainer(accelerator="cpu", logger=False), None)
    callback.recorder.record(nn.Linear(6, 3), 1)
    assert bl.Run(tmp_path).manifest["mean"] == [0.5]


@pytest.mark.full
def test_a_model_that_accelerate_runs_in_bfloat16_keeps_its_embedding():
    from accelerate import Accelerator
    from accelerate.state import AcceleratorState

    AcceleratorState._reset_state(reset_partial_state=True)  # an earlier Trainer has set it
    try:
        net = Accelerator(mixed_precision="bf16", cpu=True).prepare(
            nn.Sequential(nn.Linear(6, 9), nn.Tanh(), nn.Linear(9, 3))
        )
    finally:
        AcceleratorState._reset_state(reset_partial_state=True)
    wrapped = net.forward
    assert bl.load_model(net).features(blobs()[0])[0].shape == (180, 9) and net.forward is wrapped


@pytest.mark.full
def test_keras_gets_its_own_scale_layout_and_token_ids(monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    for first, inputs in (
        (layers.Rescaling(1 / 255), rng.integers(0, 256, (30, 8, 8, 3), dtype=np.uint8)),
        (layers.Conv1D(4, 3), rng.normal(size=(30, 12, 2))),
        (layers.Embedding(20, 3), rng.integers(0, 20, (30, 5))),
    ):
        net = keras.Sequential(
            [keras.Input(inputs.shape[1:]), first, layers.Flatten(), layers.Dense(3)]
        )
        expected, model = net.predict(inputs, verbose=0), bl.load_model(net)
        np.testing.assert_allclose(
            bl.embed(model, (inputs, expected.argmax(1))).logits, expected, atol=1e-4
        )
        assert model.bind(bl.Samples(inputs, expected.argmax(1))).takes_tokens == (inputs.ndim == 2)
