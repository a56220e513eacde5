import json

import numpy as np
import pandas as pd
import pytest
from helpers import refused
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import boundarylens as bl
from boundarylens.data.unlabelled import samples_for

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(RNG.normal(size=(120, 3)), columns=["a", "b", "c"])
SAID = np.where(ROWS.a + ROWS.b > 0.5, "yes", "no")
LINEAR, TREE = LogisticRegression().fit(ROWS, SAID), DecisionTreeClassifier(max_depth=1)
TREE.fit(ROWS, SAID)


def test_it_reports_predictions_and_claims_nothing_of_errors(tmp_path):
    analysis = bl.analyze([LINEAR, TREE], ROWS, effort="quick")
    record, own = analysis.to_dict(), LINEAR.predict(ROWS)
    assert record["predicted"] == pd.Series(own).value_counts().to_dict()
    assert (record["labelled"], record["accuracy"]["test"], record["tested"]) == (False, None, [])
    leads = np.abs(LINEAR.decision_function(ROWS))
    assert [each["row"] for each in record["closest"]] == np.argsort(leads)[:48].tolist()
    assert [each["kind"] for each in record["maps"]] == ["feature", "data"]
    assert record["fragmentation"]["value"] <= 2 and not record["boundary_distance"].get("parts")
    differing = np.sum(own != TREE.predict(ROWS))
    assert differing and any(f"{differing} of" in text for text in analysis.findings)
    assert all(each.level == "note" for each in analysis.diagnoses)
    assert not any(word in str(analysis) for word in ("is right on", "regress", "wrong"))
    analysis.save(tmp_path / "report.html")
    assert "What does it confuse, and why? To find" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("model", "inputs", "expected"),
    [
        (
            lambda texts: ["up" if "a" in t else "down" for t in texts],
            ["a", "b", "ab"] * 5,
            [5, 10],
        ),
        (lambda x: x.mean((1, 2, 3)) - 2.0, RNG.random((12, 8, 8), np.float32), [12, 0]),
    ],
)
def test_texts_and_images_even_of_one_predicted_class(model, inputs, expected):
    record = bl.analyze(model, inputs, effort="quick").to_dict()
    assert list(record["predicted"].values()) == expected


def test_a_check_cannot_pass_without_labels(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.to_csv("rows.csv", index=False)
    (tmp_path / "m.py").write_text("def f(x): return x @ [1.0, 1.0, 0.0]")
    command = "analyze", "m.py:f", "--data", "rows.csv", "--effort", "quick", "-o", "r.json"
    status, out, error = cli(*command, "--fail-on", "chance", "--json")
    assert status == 1 and "could not be made" in error and not json.loads(out)["labelled"]


def test_a_label_column_of_an_unknown_name_is_pointed_out():
    with refused("name it with --label"):
        bl.analyze(lambda x: x @ [1.0, 1.0, 0.0], ROWS.assign(outcome=SAID))


@pytest.mark.parametrize("name", ["texts.csv", "typed.txt", "texts.xlsx"])
def test_a_file_may_be_one_column_of_texts(name, tmp_path):
    texts = ["good, and cheap", "bad; very bad", 'a "good" one', "bad, bad", "good"]
    frame, path = pd.DataFrame({"Text": texts}), tmp_path / name
    if path.suffix == ".txt":
        path.write_text("\n".join(["Text", *texts]))
    else:
        (frame.to_csv if path.suffix == ".csv" else frame.to_excel)(path, index=False)
    assert samples_for((), path)[0].take(range(5)).tolist() == texts


def test_such_a_heading_above_a_table_is_its_title(tmp_path):
    (tmp_path / "rows.csv").write_text(f"Review\n{ROWS.to_csv(index=False)}")
    assert samples_for((), tmp_path / "rows.csv")[0].columns == ("a", "b", "c")
