"""The rules by which a table's row may change, for models that can only be asked."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from helpers import refused
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import boundarylens as bl

RNG = np.random.default_rng(0)
LOANS = pd.DataFrame(
    {
        "age": RNG.integers(20, 70, 200),
        "income": RNG.uniform(10, 90, 200).round(1),
        "children": RNG.integers(0, 4, 200).astype("int8"),
        "home": pd.Categorical(RNG.choice(["own", "rent", "family"], 200)),
        "owes": RNG.random(200) < 0.3,
    },
    index=range(500, 700),
)


def lead(rows):
    points = rows["age"] / 20 + rows["income"] / 20 - rows["children"] / 2 - 5.003
    return np.asarray(points + 2.5 * (rows["home"] == "own") - 1.0 * rows["owes"], float)


DECLINED = LOANS[lead(LOANS) < 0][:8]


def flips(rows=DECLINED, **options):
    return bl.nearest_boundary(lead, rows, **{"reference": LOANS} | options)


def typed_in(rows, found):
    rows = rows.astype(object)
    for n in range(len(rows)):
        for name, value in re.findall(r"(\w+) \S+ to (\S+?)(?:, |$)", found.describe(n)):
            is_word = name == "home"
            rows.iloc[n, rows.columns.get_loc(name)] = value if is_word else eval(value)
    return rows


def test_flips_are_rows_of_the_users_table_and_near_the_cheapest():
    found = flips()
    new = found.counterfactuals
    assert (new.dtypes == LOANS.dtypes).all() and new.index.equals(DECLINED.index)
    assert (lead(new) > 0).all() and (lead(typed_in(DECLINED, found)) > 0).all()
    assert (new.income == new.income.round(1)).all() and new.age.between(20, 69).all()
    assert (new.home != DECLINED.home).any()
    levels = [range(20, 70), np.arange(103, 898) / 10, range(4)]
    grid = dict(zip(LOANS, np.meshgrid(*levels, sparse=True)))
    for (_, row), distance in zip(DECLINED.iterrows(), found.distance):
        squared = sum(((grid[c] - row[c]) / LOANS[c].std(ddof=0)) ** 2 for c in grid)
        least = min(
            squared[lead(grid | {"home": home, "owes": owes}) > 0].min(initial=99)
            + (home != row.home)
            + (owes != row.owes)
            for home in (row.home, "own")
            for owes in (row.owes, False)
        )
        assert distance == pytest.approx(least**0.5, rel=0.02)
    assert "label" not in found.to_frame() and not found.score.parts and not found.proven.any()


def test_fixed_columns_directions_ranges_and_lists_are_obeyed():
    allowed = {"children": "up", "income": (None, 80), "home": ["family"], "owes": "down"}
    new = (found := flips(fixed=["age"], allowed=allowed)).counterfactuals
    assert 0 < found.found.sum() < 8 and ((lead(new) > 0) == found.found).all()
    assert new[~found.found].equals(DECLINED[~found.found])
    assert new[["age", "children", "home"]].equals(DECLINED[["age", "children", "home"]])
    assert ((new.income <= 80) | (new.income == DECLINED.income)).all()
    assert "though one may exist" in str(found)


def test_that_nothing_flips_is_proven_where_every_change_can_be_tried():
    found = flips(fixed=["age", "income", "home"])
    can = lead(DECLINED.assign(children=0, owes=False)) > 0
    assert (found.found == can).all() and found.proven.all() and 0 < can.sum() < 8
    assert found.describe(can.argmin()) == "no allowed change flips it"
    assert np.isinf(found.lower_bound[~can]).all() and flips(fixed=list(LOANS)).proven.all()


def test_one_typed_row_with_a_reference_in_another_order():
    row = pd.DataFrame([{"age": 30, "income": 40, "children": 1, "home": "rent", "owes": False}])
    found = flips(row, reference=LOANS.iloc[:, ::-1].assign(label=1), alternatives=2)
    assert found.describe(0) == "home rent to own" and found.distance[0] == 1
    assert list(found.counterfactuals) == list(row)
    second, third = ({name for name, *_ in each.changes(0)} for each in found.alternatives)
    assert "income" in second and "home" not in second and third == {"age", "children"}
    assert all(lead(each.counterfactuals) > 0 for each in found.alternatives)


@pytest.mark.parametrize("form", ["named", "first dropped", "array"])
def test_one_hot_groups_stay_valid(form):
    table = pd.get_dummies(LOANS[["income", "home"]], dtype=int, drop_first=form == "first dropped")
    model = lambda x: np.asarray(x)[:, -2] * 9.0 + np.asarray(x)[:, 0] / 90 - 5  # noqa: E731
    found = bl.nearest_boundary(model, table.to_numpy() if form == "array" else table, steps=8)
    ones = found.counterfactuals.iloc[:, 1:].sum(axis=1)
    assert (found.distance == 1).all() and ones.between(form != "first dropped", 1).all()


def test_a_flip_far_from_real_rows_is_implausible():
    x = np.random.default_rng(1).normal(size=300)
    real = np.column_stack([x, x + np.random.default_rng(2).normal(0, 0.05, 300)])
    rows = np.array([[-0.01, -0.01], [-1.5, -1.5]])
    found = bl.nearest_boundary(lambda b: 5 * b[:, 0], rows, reference=real)
    beyond = (real[x > 0] - found.points[:, None]) / real.std(axis=0)
    np.testing.assert_allclose(found.real_distance, np.linalg.norm(beyond, axis=2).min(axis=1))
    assert found.plausibility[0] > 0.1 and found.plausibility[1] == 0


def test_rows_of_one_class_are_flipped_beyond_their_own_range():
    rows = np.random.default_rng(0).uniform(1, 2, (40, 3)).round(2)
    found = bl.nearest_boundary(lambda b: (b[:, :2] > 2.2).all(axis=1), rows, steps=8)
    assert found.found.all() and (found.points[:, :2] <= 2.25).all() and "reference=" in str(found)


def test_a_column_that_is_never_zero_is_not_tried_at_zero():
    inputs = np.random.default_rng(0).lognormal(size=(40, 3))
    labels = inputs.prod(axis=1) > 1
    model = make_pipeline(FunctionTransformer(np.log), LogisticRegression()).fit(inputs, labels)
    assert bl.nearest_boundary(model, inputs[:12], steps=8).found.all()


def test_a_printed_value_is_not_rounded_through_a_narrow_region():
    real = np.random.default_rng(0).uniform(0, 100, (2000, 1))
    inside = lambda b: (b[:, 0] > 40.123) & (b[:, 0] < 40.4)  # noqa: E731
    found = bl.nearest_boundary(inside, np.array([[10.0]]), reference=real)
    assert found.describe(0) == "x0 10.0 to 40.2"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": ["agee"]}, "did you mean 'age'"),
        ({"allowed": {"age": "upward"}}, "give 'up', 'down' or a range"),
        ({"allowed": {"age": (60, 30)}}, "low end first"),
        ({"allowed": {"home": "up"}}, "have no order"),
        ({"allowed": {"home": ["castle"]}}, "unknown category of 'home'"),
        ({"bounds": (9, 1)}, "bounds"),
        ({"reference": LOANS.drop(columns="owes")}, "lacks the columns owes"),
        ({"reference": ["a text"]}, "not a table"),
        ({"time_limit": 0}, "time_limit"),
        ({"alternatives": -1}, "alternatives"),
    ],
)
def test_mistakes_are_named(options, message):
    with refused(message):
        flips(**options)


def test_the_command_writes_rows_that_flip(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LOANS.to_csv("all.csv", index=False)
    (tmp_path / "m.py").write_text("def f(x): return x.income + 40 * (x.home == 'own') - 70.05")
    command = "flips", "m.py:f", "--data", "all.csv", "--rows", *range(12), "--predicted", "0"
    limits = "--fixed", "age", "--allowed", "income=..85", "children=down", "--alternatives", 1
    status, out, _ = cli(*command, *limits, "-o", "flips.csv")
    saved = pd.read_csv("flips.csv")
    declined = LOANS[:12].income + 40 * (LOANS[:12].home == "own") < 70.05
    assert status == 0 and "income" in out and set(saved.row) == set(np.flatnonzero(declined))
    assert (saved.new_income + 40 * (saved.new_home == "own") > 70.05).all()
    assert set(saved.alternative) == {0, 1} and saved.row.is_monotonic_increasing
    record = json.loads(cli(*command, "--json")[1])["flips"][0]
    assert record["new"]["age"] == LOANS.age.iloc[record["row"]] and record["target"] == "1"
    for wrong, message in ((["--allowed", "age"], "COLUMN=up"), (["--rows", 200], "0 to 199")):
        status, _, error = cli(*command[:4], *wrong)
        assert status == 2 and message in error


def test_the_command_flips_texts(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"text": ["not good at all", "=1 not bad"]}).to_csv("texts.csv", index_label="id")
    (tmp_path / "m.py").write_text("def f(b): return [0.5 - 3 * ('not' in t) for t in b]")
    assert cli("flips", "m.py:f", "--data", "texts.csv", "-o", "flips.csv")[0] == 0
    saved = pd.read_csv("flips.csv")
    assert saved.new_text.tolist() == ["good at all", "'=1 bad"] and (saved.distance == 1).all()
