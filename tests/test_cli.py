import csv
import json
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
import torch
from helpers import blob_embedding
from PIL import Image

import boundarylens as bl
from boundarylens.cli import _VERBS
from boundarylens.plot.colors import class_color


def test_importing_and_help_load_no_heavy_library():
    script = (
        "import sys, boundarylens, boundarylens.cli as cli; cli.main(['--help']);"
        "assert not {'torch', 'numpy', 'matplotlib'} & set(sys.modules);"
        "boundarylens.load_model(abs); assert 'torch' not in sys.modules"
    )
    assert "analyze" in subprocess.check_output([sys.executable, "-c", script], text=True)


@pytest.mark.parametrize("verb", _VERBS)
def test_each_verb_has_help(verb, cli):
    status, out, _ = cli(verb, "--help")
    assert status == 0 and f"boundarylens {verb}" in out


def test_analyze_with_weights_and_flags(runs, fashion_file, tmp_path, cli):
    scaling = "--mean", *runs[0].manifest["mean"], "--std", *runs[0].manifest["std"]
    model = "cnn", "--width", 4, "--weights", runs[0].weights_file(), *scaling
    rest = "--effort", "quick", "--classes", "bag", "5", "-o", tmp_path / "r.html", "--json"
    status, out, err = cli("analyze", *model, "--data", fashion_file, *rest)
    assert (status, err) == (0, "")
    assert json.loads(out)["accuracy"]["test"] == runs[0].checkpoint().test_accuracy
    assert (tmp_path / "r.html").stat().st_size > 100_000


def test_analyze_features_from_any_framework(tmp_path, cli):
    embedding = blob_embedding(spread=2)
    np.savez(
        tmp_path / "e.npz", features=embedding.features, logits=embedding.logits, y=embedding.labels
    )
    assert cli("analyze", tmp_path / "e.npz", "-o", tmp_path / "r.json")[0] == 0
    assert json.loads((tmp_path / "r.json").read_text())["accuracy"]["test"] == embedding.accuracy


@pytest.mark.parametrize(
    ("arguments", "texts"),
    [
        (
            "--classes T-shirt 6 --split test --resolution 20",
            ["T-shirt / shirt", "first component", "fidelity"],
        ),
        ("--classes shirt --count 2 --resolution 20", ["shirt / ", "fidelity"]),
        ("--classes shirt coat pullover", ["shirt", "coat", "pullover"]),
        (
            "--classes shirt coat --view exact --resolution 20",
            ["distance to the boundary, toward coat"],
        ),
        ("--classes shirt coat --view decision", ["P(shirt)", "P(coat)"]),
        ("--classes shirt coat --view spectrum", ["shirt / coat", "eigenvalue", "rank"]),
        ("--view interference", ["sandal", "sneaker"]),
        ("--view forecast", ["rank correlation", "test confusion"]),
        ("--view evolution --count 2 --resolution 20", ["epoch 3, "]),
        ("--view components", ["explained variance", "accuracy of the first component"]),
    ],
)
def test_map_draws_the_view_that_was_asked_for(arguments, texts, runs, tmp_path, cli):
    options = "-o", tmp_path / "m.svg", "--json"
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        status, out, err = cli("map", f"{runs[0].path}@3", *arguments.split(), *options)
    assert (status, err, json.loads(out)["out"]) == (0, "", str(tmp_path / "m.svg"))
    written = " | ".join(ElementTree.parse(tmp_path / "m.svg").getroot().itertext())
    assert [text for text in texts if text not in written] == []


def test_map_writes_each_kind_of_file(runs, tmp_path, cli):
    command = "map", f"{runs[0].path}@3", "--classes", "shirt", "coat"
    for end in ("png", "pdf", "gif", "csv"):
        coarse = ("--resolution", 20) * (end != "csv")
        assert cli(*command, *coarse, "-o", tmp_path / f"m.{end}")[0] == 0
    pixels = np.asarray(Image.open(tmp_path / "m.png").convert("RGB")).reshape(-1, 3) / 255
    shares = [np.mean(np.abs(pixels - class_color(c)).max(axis=1) < 0.02) for c in (6, 4, 1)]
    assert shares[0] > 0 and shares[1] > 0 and shares[2] == 0  # shirts and coats, no trousers
    assert (tmp_path / "m.pdf").read_bytes().startswith(b"%PDF")
    assert Image.open(tmp_path / "m.gif").n_frames >= 4
    rows = list(csv.DictReader((tmp_path / "m.csv").read_text("utf-8-sig").splitlines()))
    expected = bl.hard_samples(f"{runs[0].path}@3", "shirt", "coat")
    assert [int(row["index"]) for row in rows] == [sample.index for sample in expected]


def test_plane(runs, tmp_path, cli):
    options = "--triplet", 0, 1, 2, "--resolution", 30, "--json"
    status, out, _ = cli(
        "plane", *(run.path for run in runs), "--disagreement", *options, "-o", tmp_path / "p.png"
    )
    expected = bl.plane_map(runs[1], bl.Planes(runs[0].data.test, [[0, 1, 2]])[0], resolution=30)
    assert status == 0 and json.loads(out)["maps"][1]["queries"] == expected.queries
    assert cli("plane", f"{runs[0].path}@1", *options, "-o", tmp_path / "p.gif")[0] == 0


def test_compare_gates_on_the_intervals_lower_end(runs, tmp_path, cli):
    command = "compare", *(run.path for run in runs), "--precision", 0.03
    result = json.loads(cli(*command, "--json", "-o", tmp_path / "c.json")[1])
    low, value = result["low"][0][1], result["matrix"][0][1]
    assert bl.Comparison.load(tmp_path / "c.json").matrix[0, 1] == value
    assert [cli(*command, "--fail-under", bar)[0] for bar in (low - 1e-6, (low + value) / 2)] == [
        0,
        1,
    ]
    grouped = cli(
        "compare",
        *(f"{run.path},name=cnn" for run in runs),
        "--group",
        "--precision",
        0.03,
        "--json",
    )
    assert json.loads(grouped[1])["matrix"] == [[value]]


def test_train_from_a_file_and_flags_then_info(fashion_file, tmp_path, cli):
    (tmp_path / "r.toml").write_text(f'data = "{fashion_file}"\nepochs = 9\nflip = true\nwidth = 2')
    flags = "--epochs", 2, "--no-flip", "--subset", 50, "--mean", 0.3
    assert cli("train", tmp_path / "r.toml", *flags, "-o", tmp_path / "run")[0] == 0
    assert cli("train", "-o", tmp_path / "run")[0] == 0
    info = json.loads(cli("info", tmp_path / "run", "--json")[1])
    assert [checkpoint["epoch"] for checkpoint in info["checkpoints"]] == [0, 1, 2]
    assert (info["notes"]["recipe"]["flip"], info["mean"]) == (False, [0.3])
    assert f"{info['disk_bytes'] / 1e6:.1f} MB" in cli("info", tmp_path / "run")[1]
    files = [file for file in (tmp_path / "run").rglob("*") if file.is_file()]
    (tmp_path / "run" / "report.html").write_text("not the run's own")
    assert bl.Run(tmp_path / "run").disk_bytes() == sum(file.stat().st_size for file in files)


@pytest.mark.parametrize(
    ("command", "cause", "way_out"),
    [
        ("analyze {run} --data nowhere", "no data at nowhere", "cifar10"),
        ("analyze nothing.onnx --data {data}", "no model 'nothing.onnx'", "zoo name"),
        ("analyze resnet20 --weights gone.pt --data {data}", "no weights file", "check the path"),
        ("analyze resnet20 --weights {weights} --data {data}", "shape (1, 28, 28)", "transform"),
        ("analyze resnet32 --weights {weights} --data {data}", "do not fit", "architecture"),
        ("analyze {run} --mean 0.1 0.2 0.3", "mean has 3 values", "each channel"),
        ("map {run} --classes shirt cot", "unknown class 'cot'", "coat"),
        ("map {run}@100%", "never reached 100%", "or less"),
        ("map {run} --resolution 999999", "resolution", "4,096"),
        ("plane {run} --triplet 1 1 2", "span no plane", "another triplet"),
        ("compare {run} {run} --fail-under 90", "not 90", "such as 0.9"),
        ("analyze {run} --efort quick", "--efort", "--help"),
        ("train --epochs many", "epochs = 'many'", "integer"),
        ("train --epochs 2.5", "epochs = '2.5'", "integer"),
        ("study double-decent", "unknown study", "double-descent"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_the_earlier_output(
    command, cause, way_out, runs, fashion_file, tmp_path, cli
):
    torch.save(bl.build_network("resnet20").state_dict(), tmp_path / "w.pt")
    out = tmp_path / ("out.html" if command.startswith("analyze") else "out.png")
    out.write_text("earlier")
    words = command.format(run=runs[0].path, data=fashion_file, weights=tmp_path / "w.pt").split()
    status, printed, error = cli(*words, "-o", out)
    assert (status, printed, error.count("\n"), out.read_text()) == (2, "", 1, "earlier")
    assert cause in error and way_out in error
