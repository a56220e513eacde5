"""Each format of table gives the data frame that pandas reads from it."""

import gzip

import numpy as np
import pandas as pd
import pytest
from helpers import refused

import boundarylens as bl
from boundarylens.data.frames import as_frame, needs_frame
from boundarylens.data.unlabelled import unlabelled

FRAME = pd.DataFrame(
    {
        "count": [3, 1, 4, 1],
        "share": [0.25, np.nan, 1.125, 7.5],
        "town": ["Köln", None, " Ulm", "Köln"],
        "ticket": ["17", "PC 175", "23", "A/5"],
        "version": ["1.2.3", "2.0.11", "1.2.3", "10.0.1"],
        "member": [True, False, False, True],
        "label": ["yes", "no", "no", "yes"],
    }
)
FORMATS = {
    "csv": (lambda frame, path: frame.to_csv(path, index=False), pd.read_csv),
    "csv.gz": (lambda frame, path: frame.to_csv(path, index=False), pd.read_csv),
    "xlsx": (lambda frame, path: frame.to_excel(path, index=False), pd.read_excel),
    "jsonl": (
        lambda frame, path: frame.to_json(path, orient="records", lines=True),
        lambda path: pd.read_json(path, lines=True),
    ),
}


def saved(frame, path):
    FORMATS[path.name.partition(".")[2]][0](frame, path)
    return path


def frame_of(samples):
    return as_frame(samples.take(range(len(samples))), samples.column_names(), samples.dtypes)


@pytest.mark.parametrize("suffix", FORMATS)
def test_types_and_gaps_are_those_of_pandas(suffix, tmp_path):
    path = saved(FRAME, tmp_path / f"t.{suffix}")
    samples, own = bl.load_data(path).train, FORMATS[suffix][1](path).fillna(np.nan)
    assert needs_frame(samples.inputs, samples.dtypes)
    pd.testing.assert_frame_equal(frame_of(samples), own.drop(columns="label"))
    assert samples.labels.tolist() == [1, 0, 0, 1]
    assert samples.ids.file[1] == f"{path}:{2 if suffix == 'jsonl' else 3}"


@pytest.mark.parametrize("suffix", FORMATS)
def test_pairs_folders_and_tables_without_labels(suffix, tmp_path):
    train = saved(FRAME, tmp_path / f"train.{suffix}")
    test = saved(FRAME.iloc[[2], ::-1], tmp_path / f"test.{suffix}")
    for source in (tmp_path, (train, test)):
        data = bl.load_data(source)
        assert data.test.inputs.tolist() == data.train.inputs[[2]].tolist()  # "23" stays text
        assert data.test.labels.tolist() == [0]
    assert unlabelled(train) is None
    numbers = FRAME[["count", "member"]].rename(columns={"count": "Class"})
    for source in (saved(numbers, tmp_path / f"new.{suffix}"), numbers):
        assert unlabelled(source) is None
        bare = unlabelled(source, inputs=["class", "member"])
        assert bare.inputs.tolist() == [[3, 1], [1, 0], [4, 0], [1, 1]]
        assert not needs_frame(bare.inputs, bare.dtypes)


def test_a_workbooks_sheets_titles_and_dates(tmp_path):
    path, dated = tmp_path / "t.xlsx", FRAME.assign(day=pd.date_range("2021-03-01", periods=4))

    def sheets(**frames):
        with pd.ExcelWriter(path) as book:
            for name, frame in frames.items():
                frame.to_excel(book, sheet_name=name, index=False, startrow=2, startcol=1)
                book.sheets[name]["A1"] = "Survey"
        return path

    samples = bl.load_data(sheets(notes=FRAME[["town", "count"]], rows=dated)).train
    assert frame_of(samples).day.tolist() == dated.day.tolist()
    assert samples.ids.file[0] == f"{path}:4"
    assert len(bl.load_data(sheets(Test=FRAME[:1], Train=FRAME)).test) == 1
    with refused("sheets spring, autumn"):
        bl.load_data(sheets(spring=FRAME, autumn=FRAME))


def test_json_lines_keep_words_and_vectors(tmp_path):
    path = tmp_path / "t.jsonl"
    path.write_text('{"a": "NA", "b": 1, "label": 0}\n\n{"label": 1, "b": "n/a", "a": null}\n')
    assert str(bl.load_data(path).train.inputs.tolist()) == "[['NA', 1.0], [nan, nan]]"
    path.write_text('{"x": [1, 2], "label": [0, 1]}\n{"x": [3, 4], "label": [1, 0]}\n')
    samples = bl.load_data(path).train
    assert (samples.inputs.tolist(), samples.labels.tolist()) == ([[1, 2], [3, 4]], [1, 0])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.jsonl", b'{"a": 1, "label": 0}\n{"a": 2, "lab', "line 2: this is not JSON"),
        ("t.jsonl", b'[{"a": 1, "label": 0}]', "line 1: this is not a JSON object"),
        ("t.jsonl", b'{"a": 1, "label": "x"}\n{"a": 2}', "line 2, column 'label'"),
        ("t.csv.gz", gzip.compress(b"a,label\n1,x\n2,y\n", mtime=0)[:-9], "whole"),
        ("t.xlsx", b"a,label\n1,x\n", "whole .xlsx file"),
    ],
)
def test_a_damaged_file_is_named(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with refused(message):
        bl.load_data(tmp_path / name)


@pytest.mark.parametrize("suffix", ["csv.gz", "xlsx"])
def test_the_limit_holds_for_what_a_file_unpacks_to(suffix, tmp_path, monkeypatch):
    path = saved(pd.concat([FRAME] * 200), tmp_path / f"t.{suffix}")
    monkeypatch.setattr("boundarylens.data.text_table.MAX_TABLE_BYTES", path.stat().st_size + 1)
    with refused("past the limit"):
        bl.load_data(path)


@pytest.mark.full
def test_parquet_keeps_its_categories_and_may_have_no_labels(tmp_path):
    frame = FRAME[["count", "ticket"]].assign(grade=pd.Categorical(list("baab"), ["b", "a"], True))
    frame.assign(ticket=["", "a", "b", ""]).to_parquet(tmp_path / "t.parquet")
    found = frame_of(unlabelled(tmp_path / "t.parquet"))
    pd.testing.assert_frame_equal(found, pd.read_parquet(tmp_path / "t.parquet"))
