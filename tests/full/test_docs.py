"""Every example in the README and the docs runs, and prints what its page shows."""

import re
from pathlib import Path

import pytest
from doc_output import differences
from run_docs import run_page

import boundarylens as bl

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WITH_EXAMPLES = [
    page for page in PAGES if re.search(r"^```(python|console)", page.read_text(), re.MULTILINE)
]

# What `train` prints depends on which epoch was best, and on whether the last passed a milestone.
_EPOCHS = [r"^@best is epoch .*", r"(?<=yes) +yes$"]
# What fits in a slow model's time depends on the machine.
_TIMED = [r"^Note: (The model is slow here|Left out, because too little would fit).*"]
# The pages whose output rests on a network that they train, each with what chance decides there.
TRAINED = {
    "howto-labels.md": [
        r"These classes pay most, in test loss: .*?\)\.",
        r"^\d+ ",  # the row of each of the top suspects
    ],
    "howto-onnx.md": [
        *_EPOCHS,
        r"^.*: \d went from .*",  # where the few samples went that quantisation moved
    ],
    "howto-probe.md": [r"^\d +\d+ "],  # the index of each of the top suspects
    "howto-pytorch.md": [r"(?<=ran on: )\w+"],  # the engine depends on the processor
    "studies.md": [r"\(\S+ to \S+\)", r"(?<=it needs )\d+ times.*"],  # the spread of three seeds
    "training.md": _EPOCHS,
}


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples_run_and_print_what_is_shown(page, model, runs, fashion, tmp_path, monkeypatch):
    # What the reference pages take for granted: the reader's own network and data.
    given = {"bl": bl, "net": model.module, "rival": runs[1], "data": fashion, "epochs": 2}
    given |= {"MEAN": model.preprocessing.mean, "STD": model.preprocessing.std}
    for name in ("train", "test"):
        given |= {
            f"x_{name}": getattr(fashion, name).inputs,
            f"y_{name}": getattr(fashion, name).labels,
        }
    monkeypatch.chdir(tmp_path)
    shown = page.read_text()
    printed = run_page(shown, {} if page.name.startswith("howto") else given)
    (tmp_path / page.name).write_text(printed)
    found = differences(
        shown,
        printed,
        trained=page.name in TRAINED,
        by_chance=[*TRAINED.get(page.name, ()), *_TIMED],
    )
    assert found == [], f"the page with today's output is {tmp_path / page.name}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r'(?:\]\(|src=")(?!http)([^)#"]+)', page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_public_name_and_recipe_key_is_documented():
    text = " ".join(page.read_text() for page in PAGES)
    names = {*bl.__all__, *bl.Recipe.model_fields} - {"__version__"}
    assert {name for name in names if not re.search(rf"[`.]{name}\b", text)} == set()
