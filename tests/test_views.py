"""The table of `map`'s views: what it refuses, and that the help and the gallery say the same."""

import inspect
import re
import typing

import pytest
from public_names import ROOT
from surface import STORED

import boundarylens as bl
from boundarylens.analysis import views
from boundarylens.cli import map as verb

RUN = STORED / "run-v1"
NAMES = list(dict.fromkeys(view.name for view in views.VIEWS))
VALUES = {"split": "train", "neighbors": 10, "resolution": 20, "count": 2, "seed": 0}
VALUES |= {"refit": None, "exact": None, "features": 0, "at": 0, "classes": 0}


def taken(view):
    return view.flags.split() + ["classes"] * bool(view.classes)


@pytest.mark.parametrize("view", views.VIEWS, ids=lambda view: view.name + view.formats[0])
def test_every_other_flag_is_refused_before_any_work_even_at_its_default(view, cli, tmp_path):
    out = tmp_path / f"m{view.formats[0]}"
    for flag in set(VALUES) - set(taken(view)):
        words = [f"--{flag}"] + [VALUES[flag]] * (VALUES[flag] is not None)
        status, _, error = cli("map", "absent.onnx", "--view", view.name, *words, "-o", out)
        assert status == 2 and f"leave out --{flag}," in error


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--seed 1 -o m.png", "'neighbors' takes only --classes, --split, --refit"),
        ("--refit -o m.gif", "the animated view 'neighbors' takes only"),
        (f"{RUN}@1 -o m.gif", "shows one model, not 2"),
        ("--view spectrum -o m.gif", "-o can end in .png, .pdf, .svg"),
        ("--view hard -o m.png", "-o can end in .csv"),
        ("--view triple --classes a b -o m.png", "takes 3 of --classes, not 2"),
        ("--count 0 -o m.csv", "count"),
    ],
)
def test_a_refusal_says_what_the_view_takes(arguments, message, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, _, error = cli("map", RUN, *arguments.split())
    assert status == 2 and message in error and not any(tmp_path.iterdir())


def test_interference_shows_the_split_that_is_named(cli, tmp_path, monkeypatch):
    counted, draw = [], bl.plot.interference
    monkeypatch.setattr(
        bl.plot, "interference", lambda i: counted.append(i.counts.sum()) or draw(i)
    )
    for split in ((), ("--split", "train")):
        cli("map", RUN, "--view", "interference", *split, "-o", tmp_path / "m.svg")
    assert counted == [12, 42]


def test_the_help_names_the_views_of_each_flag():
    assert list(typing.get_args(verb.View)) == NAMES
    shared = {"models", "out", "view", "json", "model", "data"}
    assert set(inspect.signature(verb.run).parameters) - shared == set(VALUES)
    texts = dict(re.findall(r"(?m)^(\w+)\n((?: +.*\n?)+)", inspect.getdoc(verb.run)))
    for flag in VALUES:
        word, listed = re.search(
            r"(For|Not for) ([^.]+)\.$", " ".join(texts[flag].split())
        ).groups()
        named = set(listed.split(", "))
        expected = {view.name for view in views.VIEWS if flag in taken(view)}
        assert (named if word == "For" else set(NAMES) - named) == expected, flag


def test_the_gallery_has_the_table():
    kinds = {views.PICTURE: "picture", views.ANIMATION: "animation", views.TABLE: "table"}
    expected = [
        f"| `{view.name}` | {kinds[view.formats]} | {'several' if view.several_models else 'one'} "
        f"| {view.classes or 'none'} "
        f"| {', '.join(f'`--{flag}`' for flag in view.flags.split()) or 'none'} |"
        for view in views.VIEWS
    ]
    assert re.findall(r"(?m)^\| `[a-z].*", (ROOT / "docs/gallery.md").read_text()) == expected
