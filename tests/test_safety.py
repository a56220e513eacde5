"""Nothing of the user's is replaced or given away, whatever the names and whenever Ctrl-C comes."""

import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import blobs, linear_model, page_text, refused
from PIL import Image

import boundarylens as bl
from boundarylens import files
from boundarylens.analysis import analyze
from boundarylens.questions.causes import testing

INPUTS, LABELS, WEIGHT, BIAS = blobs(count=30, spread=3)
MODEL, OTHER = linear_model(WEIGHT, BIAS), linear_model(WEIGHT, BIAS + np.array([9, 0, 0]))
NAMED = "test_safety:MODEL"
TABLE = pd.DataFrame(INPUTS).add_prefix("f").assign(label=LABELS)


def brightness(batch):
    return 40 * (batch.mean(axis=(1, 2, 3)) - 0.45)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda *_: signal.raise_signal(signal.SIGINT)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def pictures(folder):
    rng = np.random.default_rng(0)
    for n in range(60):
        path = Path(folder, ("train", "test")[n % 3 == 0], ("dark", "light")[n % 2], f"{n}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(n % 2 * 25, 210, (4, 4), dtype=np.uint8)).save(path)
    return folder


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_no_verb_replaces_an_input(cli, runs):
    Path("tables").mkdir()
    for name in "rows.csv", "tables/train.csv", "tables/test.csv", "results.csv":
        TABLE.to_csv(name, index=False)
    Path("soft.csv").symlink_to("rows.csv")
    os.link("tables/test.csv", "hard.csv")
    Path("run").symlink_to(runs[0].path)
    Path("weights.json").write_bytes(runs[0].weights_file().read_bytes())
    pictures("photos")
    Path("photos/test/dark/0.png").rename("kept.png")
    Path("photos/test/dark/0.png").symlink_to(Path("kept.png").absolute())
    before = contents() | contents(runs[0].path)
    for command in (
        f"labels {NAMED} --data soft.csv -o rows.csv",
        f"labels {NAMED} --data rows.csv -o tables/../soft.csv",
        f"diff {NAMED} {NAMED} --data tables -o a.md -o tables/train.csv",
        f"diff {NAMED} {NAMED} --data tables -o hard.csv",
        "plane test_safety:brightness --data photos -o photos/train/light/1.png",
        "explain test_safety:brightness --data photos --sample 0 -o kept.png",
        "compare run cnn,weights=weights.json -o weights.json",
        "analyze cnn --weights weights.json -o weights.json",
        "analyze run@best -o run/run.json",
        f"labels run -o {runs[0].checkpoint().file(runs[0].path, 'record')}",
        "study double-descent --data results.csv -o .",
    ):
        status, _, error = cli(*command.split())
        assert status == 2 and "the input" in error, command
    assert (
        "twice"
        in cli(*f"diff {NAMED} {NAMED} --data rows.csv -o a.md -o run/../b -o ./a.md".split())[2]
    )
    with refused("the input"):
        bl.suspect_labels(MODEL, "rows.csv").save("soft.csv")
    assert contents() | contents(runs[0].path) == before


@pytest.mark.parametrize(
    "command",
    [
        f"labels {NAMED} -o a.csv",
        f"diff {NAMED} {NAMED} -o a.csv -o a.json -o a.md",
        f"compare {NAMED} {NAMED} -o a.json",
        f"map {NAMED} -o a.csv",
        f"plane {NAMED} --resolution 9 -o a.png",
    ],
)
def test_a_command_can_write_beside_its_data_again(command, cli):
    for name in "train.csv", "test.csv":
        TABLE.to_csv(name, index=False)
    assert [cli(*command.split(), "--data", ".")[0] for _ in range(2)] == [0, 0]


def test_a_page_names_no_folder_above_the_data(cli, tmp_path):
    top = "secret client"
    data, net = pictures(f"{top}/photos"), torch.nn.Sequential(torch.nn.Flatten())
    net.append(torch.nn.Linear(16, 2))
    recorder = bl.Recorder(f"{top}/run", data, notes={"from": f"{top}/start.pt"})
    for epoch in range(4):
        net[1].weight.data = torch.outer(torch.tensor([0.0, 1]), torch.ones(16))
        net[1].bias.data = torch.tensor([6.5 + epoch / 9, 0])
        recorder.record(net, epoch)
    recorder.close()
    Path(top, "m.py").write_text("def dim(x): return 40 * (x.mean(axis=(1, 2, 3)) - 0.4)")
    first, second = "test_safety:brightness", f"{tmp_path / top}/m.py:dim"
    for out, *command in (
        ("a.html", "analyze", first, second, "--effort", "quick", "--budget", 6),
        ("b.json", "analyze", first, second, "--effort", "quick", "--budget", 6),
        ("c.html", "analyze", f"{top}/run", "--effort", "quick"),
        ("d.html", "diff", first, second),
        ("e.html", "labels", f"{top}/run"),
        ("f.html", "explain", second, "--sample", 0),
    ):
        assert cli(*command, "--data", data, "-o", f"{top}/{out}")[0] == 0
        text = page_text(f"{top}/{out}")
        assert not re.findall(f".{{0,60}}(?:secret|{tmp_path.name}).{{0,30}}", text), out
        assert out == "f.html" or re.search(r"(train|test)/(dark|light)/\d+\.png", text)
    assert cli("labels", first, "--data", data, "-o", "own.csv")[0] == 0
    assert all(Path(file).exists() for file in pd.read_csv("own.csv")["file"])


def test_a_table_is_named_without_its_folder_even_after_it_was_loaded(tmp_path):
    TABLE.to_csv(tmp_path / "rows.csv", index=False)
    data = bl.load_data(tmp_path / "rows.csv")
    bl.analyze([MODEL, OTHER], data, effort="quick").save("a.html")
    bl.diff(MODEL, OTHER, data).save("b.html")
    bl.suspect_labels(MODEL, data).save("c.html")
    for text in map(page_text, ("a.html", "b.html", "c.html")):
        assert "rows.csv:" in text and tmp_path.name not in text


@pytest.mark.filterwarnings("ignore:Glyph")
def test_control_characters_stay_out_of_pictures_pages_and_the_terminal(cli):
    names = ["bell\x07", "\x1b]0;title\x9c", "bad\udcff\ufffe"]
    samples = bl.Samples(INPUTS, LABELS, names)
    ax = bl.plot.interference(bl.interference(bl.embed(MODEL, samples)))
    ax.set_title("own\x01")
    bl.plot.save(ax, "a.svg")
    assert ElementTree.parse("a.svg").getroot().tag.endswith("svg")
    TABLE.to_csv("rows.csv", index=False)
    data = "--data", "rows.csv", "--class-names", *names
    outputs = [word for end in ("html", "md", "json", "csv") for word in ("-o", f"d.{end}")]
    said = [cli("diff", NAMED, "test_safety:OTHER", *data, *outputs), cli("labels", NAMED, *data)]
    assert [status for status, *_ in said] == [0, 0]
    for text in *(out for _, out, _ in said), Path("d.html").read_text(), Path("d.md").read_text():
        assert "x07" in text and not set(text) & set("\x07\x1b\x9c\ufffe")


@pytest.mark.parametrize(
    "place", [(testing, "mending_shift"), (analyze, "provenance"), (os, "fsync")]
)
def test_one_ctrl_c_outside_any_step_still_leaves_a_report(place, ctrl_c, cli, monkeypatch):
    np.savez("outputs.npz", logits=MODEL(INPUTS), y=LABELS)
    usual = getattr(*place)
    monkeypatch.setattr(*place, lambda *given: (ctrl_c(), usual(*given))[1])
    assert cli("analyze", "outputs.npz", "--effort", "quick", "-o", "out/a.json")[0] == 130
    assert [path.name for path in Path("out").iterdir()] == ["a.json"]


def test_ctrl_c_while_a_file_is_written_leaves_nothing(ctrl_c):
    with pytest.raises(KeyboardInterrupt), files.replacing("new/folders/a.gif") as partial:
        partial.write_text("half")
        ctrl_c()
    assert not list(Path().iterdir())


def test_ctrl_c_that_a_library_turns_into_an_error_is_still_ctrl_c(ctrl_c, cli, monkeypatch):
    def importing(*_):
        try:
            ctrl_c()
        except KeyboardInterrupt:
            raise ImportError from None

    monkeypatch.setattr(files, "check_destination", importing)
    assert cli("plane", NAMED) == (130, "", "")
    monkeypatch.setattr(files, "check_destination", ctrl_c)
    assert cli("plane", NAMED) == (130, "", "")


def test_ctrl_c_is_never_raised_inside_the_layouts_native_code(ctrl_c, monkeypatch):
    from openTSNE import tsne

    built, usual = [], tsne.QuadTree

    def tree(points):
        if not built:
            ctrl_c()
        built.append(None)
        return usual(points)

    monkeypatch.setattr(tsne, "QuadTree", tree)
    embedding = bl.Embedding(INPUTS, MODEL(INPUTS), LABELS)
    with pytest.raises(KeyboardInterrupt):
        bl.data_map(embedding, resolution=9)
    assert 0 < len(built) < 30
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: bl.analyze(embedding, effort="quick").save("a.json")).result()
    assert Path("a.json").exists()


@pytest.mark.parametrize(
    ("features", "logits", "names"),
    [
        (INPUTS[:, :2], MODEL(INPUTS), "abc"),
        (None, MODEL(INPUTS), "abc"),
        (INPUTS, INPUTS[:, :4], "abcd"),
        (INPUTS, MODEL(INPUTS), "cab"),
    ],
)
def test_splits_that_are_not_of_one_model_are_refused(features, logits, names):
    train = bl.Embedding(INPUTS, MODEL(INPUTS), LABELS, list("abc"))
    splits = {"train": train, "test": bl.Embedding(features, logits, LABELS, list(names))}
    for question in bl.analyze, bl.suspect_labels:
        with refused("for a test sample|in the test split"):
            question(splits)
