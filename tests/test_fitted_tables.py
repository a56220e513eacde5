"""An estimator fitted on some reading of a file gives its own scores when that file is the data."""

import numpy as np
import pandas as pd
import pytest
from helpers import refused
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import boundarylens as bl

READINGS = {
    "spaces kept": (["State", " Local", "Local "], ",", {}),
    "spaced file": (["State", "NA", "?"], ", ", {}),
    "spaces skipped": (["State", "NA", "Local"], ", ", {"skipinitialspace": True}),
    "own mark": (["State", "?", "Local"], ", ", {"skipinitialspace": True, "na_values": "?"}),
    "gaps": (["None", "NA", "Tile"], ",", {}),
    "gaps as words": (["None", "NA", "", "Tile"], ",", {"keep_default_na": False}),
    "one gap as a word": (["4", "NA", "7"], ",", {"keep_default_na": False}),
    "codes as text": (["007", "010", "3.50"], ",", {"dtype": {"kind": str}}),
    "codes as numbers": (["007", "010", ""], ",", {}),
    "mostly numbers": (["250.01", "V45", "428", "401.9"], ",", {}),
    "numbers and a mark": (["1", "2", "?"], ",", {}),
    "truth as text": (["TRUE", "false"], ",", {"dtype": {"kind": str}}),
    "lists": (["1,2", "2,3", "4"], ";", {}),
    "decimal commas": (["1,5", "2,25", "4"], ";", {"decimal": ","}),
    "long codes": (["9007199254740993", "9107199254740995"], ",", {}),
}


def write(path, cells, separator=","):
    rows = [("kind", "size", "label")]
    rows += [(cells[n % len(cells)], str(n % 7), f"c{n % len(cells)}") for n in range(96)]
    path.write_text("".join(separator.join(row) + "\n" for row in rows))
    return path


def encoded(*before, column=0):
    coder = make_pipeline(*before, OneHotEncoder(handle_unknown="ignore"))
    columns = make_column_transformer((coder, [column]), remainder="passthrough")
    return make_pipeline(columns, LogisticRegression())


def assert_own_scores(model, inputs, data):
    own = model.predict_proba(inputs)
    logits = bl.embed(model, data).logits
    np.testing.assert_allclose(np.diff(logits), np.diff(np.log(own)), atol=1e-3)


@pytest.mark.parametrize("reading", READINGS)
def test_the_encoder_gets_the_categories_that_it_was_fitted_on(reading, tmp_path):
    cells, separator, options = READINGS[reading]
    path = write(tmp_path / "t.csv", cells, separator)
    frame = pd.read_csv(path, sep=separator[0], **options)
    inputs, labels = frame.iloc[:, :2], frame.iloc[:, 2]
    assert_own_scores(encoded().fit(inputs, labels), inputs, path)


@pytest.mark.parametrize("kind", ["imputed", "two stages", "vote", "histogram", "array", "alone"])
def test_the_categories_are_found_wherever_the_estimator_keeps_them(kind, tmp_path):
    path = write(tmp_path / "t.csv", ["01", "02", "NA", "30"])
    frame = pd.read_csv(path, dtype={"kind": object}, keep_default_na=kind != "array")
    inputs, fill = frame[["kind", "size"]], SimpleImputer(strategy="constant", fill_value="gap")
    stage = make_column_transformer((fill, ["kind"]), remainder="passthrough")
    model = {
        "imputed": encoded(fill),
        "two stages": make_pipeline(stage, encoded()),
        "vote": VotingClassifier([("a", encoded()), ("b", encoded(fill))], voting="soft"),
        "histogram": HistGradientBoostingClassifier(categorical_features=["kind"], max_iter=3),
    }.get(kind, encoded())
    if kind == "alone":
        inputs = inputs[["kind"]].replace({"01": "a"})
        inputs.assign(label=frame.label).to_csv(path, index=False, na_rep="NA")
    inputs = inputs.to_numpy() if kind == "array" else inputs
    assert_own_scores(model.fit(inputs, frame.label), inputs, path)


@pytest.mark.parametrize("suffix", ["xlsx", "jsonl"])
def test_codes_stay_text_in_other_formats(suffix, tmp_path):
    frame = pd.read_csv(write(tmp_path / "t.csv", ["007", "010", "35"]), dtype={"kind": str})
    path, inputs = tmp_path / f"t.{suffix}", frame[["kind", "size"]]
    frame.to_excel(path) if suffix == "xlsx" else frame.to_json(path, orient="records", lines=True)
    assert_own_scores(encoded().fit(inputs, frame.label), inputs, path)


def test_none_in_a_data_frame_stays_the_category_that_it_was():
    inputs = pd.DataFrame({"kind": pd.Series(["a", None, "b"] * 8, dtype=object), "size": 1.0})
    labels = [0, 1, 0] * 8
    assert_own_scores(encoded().fit(inputs, labels), inputs, (inputs, labels))


def test_pandas_row_numbers_reach_an_estimator_that_was_fitted_on_them(tmp_path):
    pd.read_csv(write(tmp_path / "t.csv", ["1", "5"])).to_csv(tmp_path / "t.csv")
    frame = pd.read_csv(tmp_path / "t.csv")
    inputs = frame.drop(columns="label")
    assert_own_scores(LogisticRegression().fit(inputs, frame.label), inputs, tmp_path / "t.csv")


def test_what_cannot_reach_the_estimator_is_named(tmp_path):
    path = write(tmp_path / "t.csv", ["07", "7"])
    frame = pd.read_csv(path, dtype={"kind": str})
    model = encoded().fit(frame[["kind", "size"]], frame.label)
    with refused("t.csv:3, column 'kind': '7' and '07'.*dtype"):
        bl.embed(model, path)
    lines = write(path, ["07", "8"]).read_text().splitlines()
    path.write_text("\n".join([*lines[:40], "8,3O,c1", *lines[40:]]))
    with pytest.warns(bl.BoundaryLensWarning, match="line 41, column 'size'.*read as text"):
        data = bl.load_data(path)
    with refused("t.csv:41, column 'size': '3O' is not a number"):
        bl.embed(model, data)


def test_a_new_category_is_passed_on_but_a_slip_is_named(tmp_path):
    frame = pd.read_csv(write(tmp_path / "t.csv", ["Tile", "Slate"]))
    model = encoded().fit(frame[["kind", "size"]], frame.label)
    new = write(tmp_path / "new.csv", ["Tile", "Straw"])
    assert_own_scores(model, pd.read_csv(new)[["kind", "size"]], new)
    with refused("new.csv:3, column 'kind'.*knows 'Slate' but not 'SLATE'"):
        bl.embed(model, write(new, ["Tile", "SLATE"]))
    assert_own_scores(model, pd.read_csv(new)[["kind", "size"]], pd.read_csv(new))


def test_an_input_called_class_is_not_silently_the_labels():
    frame = pd.DataFrame({"fare": np.arange(20.0), "class": [1, 2] * 10})
    model = LogisticRegression().fit(frame, frame.fare > 9)
    table = frame.assign(survived=(frame.fare > 9) * 1)
    with refused("'class' was taken as the labels.*--label"):
        bl.embed(model, table)
    model.fit(frame, table.survived)
    assert_own_scores(model, frame, bl.load_data(table, label="survived"))
    assert_own_scores(model, frame, table.rename(columns={"survived": "label"}))


def test_a_text_model_gets_the_column_of_texts(tmp_path):
    texts, labels = ["warm soup", "cold soup", "null"] * 4, ["good", "bad", "bad"] * 4
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, labels)
    table, path = pd.DataFrame({"stars": 3, "review": texts, "label": labels}), tmp_path / "t.csv"
    table.to_csv(path, index=False)
    assert_own_scores(model, texts, path)
    with refused("stars, review, author.*'text'"):
        bl.embed(model, table.assign(author="kim"))
    assert_own_scores(model, texts, table.assign(author="kim").rename(columns={"review": "Text"}))
