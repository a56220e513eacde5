"""What every public name owes its user: a docstring, a display, and a word on a wrong argument."""

import doctest
import inspect
import pickle
import re
import shutil
import typing
import warnings
from html import escape

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import blob_embedding, blobs, linear_model, refused
from matplotlib.figure import Figure
from public_names import CLASSES, CONSTRUCTED, EXPORTED, FUNCTIONS, MEMBERS, METHODS, ROOT
from surface import STORED, results

import boundarylens as bl
from boundarylens.arguments import SOURCES, is_ours, own_types

# What a user passes in, as opposed to what is found out.
INPUTS = {bl.Classifier, bl.Dataset, bl.Planes}
RETURNED = {
    typing.get_type_hints(function)["return"] for function in (*FUNCTIONS.values(), bl.Diff.gate)
}
RESULTS = {kind.__name__: kind for kind in sorted(RETURNED - INPUTS, key=str) if is_ours(kind)}
NOT_TABLES = {"BoundaryMap", "Complexity", "Explanation", "Explorer", "Maps"}
CALLED = FUNCTIONS | {name: CLASSES[name] for name in CONSTRUCTED}
DOCUMENTED = EXPORTED | CLASSES | METHODS


def shown_code():
    """The code in the hand-written pages about the library. formats.md names keys, not code."""
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    pages = [page for page in pages if page.stem not in ("development", "formats")]
    return " ".join(
        code for page in pages for code in re.findall(r"(?s)```.*?```|`[^`]+`", page.read_text())
    )


def entries(value, section):
    """What a docstring says of each name under "Args:" or "Attributes:"."""
    body = "".join(re.findall(rf"(?m)^{section}:\n((?: +.*\n?)+)", inspect.getdoc(value) or ""))
    return dict(re.findall(r"(?m)^ {4}\**(\w+): (.*(?:\n {5,}.*)*)", body))


def parameters(value):
    found = inspect.signature(value).parameters.values()
    return [each for each in found if each.name != "self" and each.name[0] != "_"]


def example(value):
    return "".join(
        each.source for each in doctest.DocTestParser().get_examples(value.__doc__ or "")
    )


@pytest.mark.parametrize("name", DOCUMENTED)
def test_help_is_enough(name):
    value, (owner, _, own) = DOCUMENTED[name], name.rpartition(".")
    summary = inspect.cleandoc(value.__doc__ or "?").splitlines()[0]
    assert summary[0].isupper() and summary.endswith(".")
    if name in CALLED or name in METHODS:
        described = entries(value, "Args") or entries(value, "Attributes")
        assert set(described) == {each.name for each in parameters(value)}
        assert all(text.endswith(".") for text in described.values())
    if name in FUNCTIONS:
        assert f".{own}(" in example(value)
    elif name in EXPORTED or name in RESULTS:
        assert example(value)
    elif owner in RESULTS:  # its class's example may show it
        assert f".{own}(" in example(value) + example(RESULTS[owner])


@pytest.fixture(scope="module")
def found():
    """One of each kind of object that a public function returns, by the name of its class."""
    with warnings.catch_warnings(action="ignore"):
        return {type(result).__name__: result for result in results()}


def instances(found, name):
    return [each for each in found.values() if isinstance(each, CLASSES[name])]


def test_what_the_table_lists_exists(found):
    for name, members in MEMBERS.items():
        example = (instances(found, name) or [CLASSES[name]])[0]
        assert [each for each in members if not hasattr(example, each)] == [], name


def test_what_is_exported_or_returned_is_on_a_page():
    code = shown_code()
    assert [name for name in EXPORTED if not re.search(rf"\b{name}\b", code)] == []
    classes = {name for name, each in EXPORTED.items() if is_ours(each)} | set(RESULTS)
    assert classes - set(MEMBERS) == {"BoundaryLensError", "BoundaryLensWarning", "Maps"}


def test_no_page_shows_an_attribute_that_the_table_lacks(found):
    """A page's code has no types, so an attribute goes by its name alone."""
    ours = {each for name in MEMBERS for one in instances(found, name) for each in dir(one)}
    foreign = str, list, np.ndarray, np.random.Generator, pd.DataFrame
    shown = set(re.findall(r"(?<!\bbl)(?<!plot)\.([a-z]\w*)", shown_code())) & ours
    shown = shown.difference(*map(dir, foreign))
    assert len(shown) > 50 and shown - set().union(*MEMBERS.values()) == set()


def test_everything_prints_briefly(found):
    assert set(RESULTS) <= set(found)
    for name, result in found.items():
        text = str(result)
        assert len(text.splitlines()) <= 12 and len(text) < 1500, name
        assert not any(each in text for each in ("object at 0x", "array(", "np.")), name


@pytest.mark.parametrize("name", sorted(RESULTS))
def test_a_result_shows_itself_and_a_table_converts(name, found):
    result = found[name]
    if hasattr(result, "_repr_png_"):
        assert result._repr_png_().startswith(b"\x89PNG")
    else:
        assert result._repr_html_().startswith("<")
    if name not in NOT_TABLES:
        table = result.to_frame()
        assert isinstance(table, pd.DataFrame) and len(table) and len(table.columns) > 1


def test_a_display_escapes_names_and_says_how_long_its_table_is():
    embedding = blob_embedding(["<b>", 'say "x"', "c"], spread=4)
    for result in (embedding, bl.hard_samples(embedding), bl.spectrum(embedding, 0, 1)):
        assert "<b>" not in result._repr_html_() and escape("<b>") in result._repr_html_()
    assert "all 180 rows" in embedding._repr_html_()


def test_tables_hold_the_results_numbers(found):
    logits = np.eye(3)[[0, 1, 1, 0, 1, 2, 1, 2]]
    confusion = bl.interference(bl.Embedding(None, logits, list("aaabbccc")))
    assert confusion.to_frame().iloc[:, :5].values.tolist() == [
        ["a", "b", 2, 1, pytest.approx(2 / 3 + 1 / 2)],
        ["b", "c", 0, 1, pytest.approx(1 / 3)],
    ]
    assert str(confusion).startswith("a / b: 3 taken for the other, a rate of 116.7 %")
    score, comparison = found["Score"], found["Comparison"]
    assert np.array_equal(score.to_frame(), np.c_[score.protocol.triplets, score.values])
    assert comparison.to_frame().values.tolist() == [
        [*comparison.names, *(getattr(comparison, k)[0, 1] for k in ("matrix", "low", "high"))]
    ]
    assert found["Evolution"].to_frame()["overlap"].tolist() == [
        each.overlap for each in found["Evolution"].complexity
    ]
    for score in (found["Diff"].accuracy_change, found["NearestBoundary"].score):
        assert score.to_frame()["sample"].tolist() == score.protocol.samples.tolist()


@pytest.fixture(scope="module")
def right(found, tmp_path_factory):
    """A good value for a required parameter: by its name, or else by its annotation."""
    run, folder = bl.Run(STORED / "run-v1"), tmp_path_factory.mktemp("arguments")
    shutil.copy(run.weights_file(), folder / "epoch-1.safetensors")
    samples, logits = run.data.test, found["Embedding"].logits
    by_name = dict.fromkeys(("model", "old", "new", "a", "b", "run", "source"), run)
    by_name |= dict.fromkeys(("samples", "data", "reference"), samples) | {"models": [run, run]}
    by_name |= {"features": logits, "inputs": logits, "logits": logits, "triplets": [[0, 1, 2]]}
    by_name |= {"labels": found["Embedding"].labels, "x1": [0, 0], "x2": [1, 0], "x3": [0, 1]}
    by_name |= {"drawn": Figure(), "path": folder / "a.png", "out": folder, "folder": folder}
    by_name["model"] = bl.load_model(run).module

    def value(parameter, hint):
        inner = [hint, *typing.get_args(hint)]
        ours = [found[each.__name__] for each in inner if is_ours(each) and each.__name__ in found]
        if ours:
            return ours[:1] if inspect.isabstract(typing.get_origin(hint)) else ours[0]
        return 1 if int in inner else by_name.get(parameter.name, "cnn")

    return value


@pytest.mark.parametrize("name", [each for each in CALLED if each not in ("Recipe", "Slurm")])
def test_the_wrong_kind_of_argument_names_the_right_kind(name, found, right):
    """Each required argument in turn, and each option of a known type, gets an unrelated result."""
    function, wrong = CALLED[name], found["Audit"]
    hints = typing.get_type_hints(function.__init__ if inspect.isclass(function) else function)
    named = [each for each in parameters(function) if each.kind != each.VAR_KEYWORD]
    assert {kind.__name__ for p in named for kind in own_types(hints[p.name])} <= set(SOURCES)
    good = {p.name: right(p, hints[p.name]) for p in named if p.default is p.empty}
    for parameter in named:
        choices = [hints[parameter.name], *typing.get_args(hints[parameter.name])]
        if parameter.name in good or typing.Any not in choices:
            with refused(r"takes .* not an Audit|cannot \w+ an Audit.*; pass "):
                function(**good | {parameter.name: wrong})


def test_the_message_says_where_to_get_the_right_kind():
    embedding = blob_embedding()
    with refused(
        r"^disagreement takes a BoundaryMap as `a`, not a list of Embedding objects; "
        r"pass a map from `plane_map`, `pair_map`, `feature_map` or `data_map`$"
    ):
        bl.disagreement([embedding, embedding])
    with refused("plot.maps takes a list of BoundaryMap objects as `results`, not a list of Emb"):
        bl.plot.maps([embedding])
    with refused("not a dict of Embedding objects; pass the result of `spectrum"):
        bl.plot.spectra({"mine": embedding})
    with refused("Dataset takes Samples as `train`, not a tuple of .*; pass `Samples"):
        bl.Dataset(([1, 2], [0, 1]))
    with refused("takes an Axes as `ax`, not a NumPy array"):
        bl.plot.interference(bl.interference(embedding), ax=Figure().subplots(2))
    with refused("pass class_triple's result"):
        bl.plot.triple(bl.decision_space(embedding, 0, 1))


def test_stand_ins_work_and_other_failures_are_not_blamed_on_arguments(monkeypatch):
    embedding = blob_embedding(classes=4)
    found = bl.pair_map(embedding, np.int64(0), np.str_("1"), resolution=np.int32(8))
    assert len(bl.plot.maps((found, found)).axes) == 2
    assert bl.plot.spectra(bl.spectrum(embedding, 0, other) for other in (1, 2)).lines
    assert bl.forecast(embedding, embedding, seed=None).pairs
    assert bl.load_model(torch.nn.Linear(2, 2), device=torch.device("cpu")).device == "cpu"
    assert pickle.loads(pickle.dumps(bl.pair_map)) is bl.pair_map
    monkeypatch.setattr(embedding, "labels", None)
    with pytest.raises(TypeError):
        bl.interference(embedding)


def test_a_warning_points_at_the_callers_line():
    inputs, labels, weight, bias = blobs()
    with pytest.warns(bl.BoundaryLensWarning, match="chance") as caught:
        bl.embed(linear_model(-weight, bias), (inputs, labels))
    assert caught[0].filename == __file__
