"""Every example in the README and the docs runs."""

import re
from difflib import SequenceMatcher
from pathlib import Path

import pytest
from run_docs import run_page

import boundarylens as bl

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WITH_EXAMPLES = [
    page for page in PAGES if re.search(r"^```(python|console)", page.read_text(), re.MULTILINE)
]


def outdated(shown, printed):
    """The lines of either page that the other has nothing like.

    Another processor trains to other numbers, and so to another class name here and there.
    """
    pages = [[re.findall(r"[A-Za-z_]+", line) for line in p.splitlines()] for p in (shown, printed)]
    return [
        " ".join(words)
        for own, other in (pages, pages[::-1])
        for words in own
        if words not in other and all(SequenceMatcher(None, words, o).ratio() < 0.7 for o in other)
    ]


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
    assert len(outdated(shown, printed)) <= 1, outdated(shown, printed)


def test_an_outdated_example_is_noticed():
    shown = "```text\ncnn is right on 86.5 % of samples\nWrote report.html\n```"
    assert outdated(shown, shown.replace("86.5", "87.1")) == []
    assert len(outdated(shown, shown.replace("is right on", "has a test accuracy of"))) == 2
    assert outdated(shown, shown.replace("Wrote report.html\n", "")) == ["Wrote report html"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r'(?:\]\(|src=")(?!http)([^)#"]+)', page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_public_name_and_recipe_key_is_documented():
    text = " ".join(page.read_text() for page in PAGES)
    names = {*bl.__all__, *bl.Recipe.model_fields} - {"__version__"}
    assert {name for name in names if not re.search(rf"[`.]{name}\b", text)} == set()
