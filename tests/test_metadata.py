"""Metadata: columns that describe the samples, from the table itself or from a second one."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import boundarylens as bl
from boundarylens.data.unlabelled import unlabelled

FILES = [f"{s}/{c}/{n}.png" for s in ("test", "train") for c in ("cat", "dog") for n in (1, 2)]


def people(count=60):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "site": rng.choice(["NA", "None", "EU"], count),
            "age": rng.integers(18, 80, count),
            "dose": rng.normal(size=count).round(3),
            "weight": rng.normal(size=count).round(3),
        }
    )
    return frame.assign(label=((frame.site == "NA") ^ (frame.dose > 0.5)).astype(int))


@pytest.fixture
def pets(tmp_path):
    for file in FILES:
        (path := tmp_path / "pets" / file).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (4, 4)).save(path)
    return tmp_path / "pets"


def written(path, files, **columns):
    pd.DataFrame({"file": files, **columns}).to_csv(path, index=False)
    return path


def test_metadata_counts_by_position_and_follows_subsets():
    given = pd.DataFrame({"site": list("abcd")}, index=[9, 3, 7, 1])
    samples = bl.Samples(np.arange(4.0), [0, 1, 0, 1], metadata=given)
    given.iloc[3] = "changed"
    assert samples.subset([3, 0]).metadata.to_dict() == {"site": {0: "d", 1: "a"}}
    with pytest.raises(bl.BoundaryLensError, match="3 inputs but 4 rows of metadata"):
        bl.Samples(np.arange(3.0), [0, 1, 0], metadata=given)


@pytest.mark.parametrize("form", ["frame", "file", "two files", "split column"])
def test_the_inputs_are_those_of_the_table_without_its_metadata(tmp_path, form):
    def source(frame, name):
        if form == "split column":
            frame = frame.assign(split=["train"] * 40 + ["test"] * 20)
        parts = [frame[:40], frame[40:]] if form == "two files" else [frame]
        paths = [tmp_path / f"{name}{n}.csv" for n in range(len(parts))]
        for part, path in zip(parts, paths):
            part.to_csv(path, index=False)
        return frame if form == "frame" else tuple(paths) if paths[1:] else paths[0]

    frame = people()
    own = bl.load_data(source(frame, "all"), metadata=["Site", "age"]).held_out
    plain = bl.load_data(source(frame.drop(columns=["site", "age"]), "few")).held_out
    assert (own.kind, own.columns, own.dtypes) == (plain.kind, plain.columns, plain.dtypes)
    assert own.fingerprint() == plain.fingerprint()
    expected = frame[["site", "age"]].tail(len(own)).reset_index(drop=True)
    pd.testing.assert_frame_equal(own.metadata, expected)


def test_a_table_of_texts_with_metadata_holds_texts(tmp_path):
    (path := tmp_path / "a.csv").write_text("text,app,label\ngood,ios,1\nNA,,0\nbad,web,0\n")
    samples = bl.load_data(path, metadata="app").train
    assert (samples.kind, samples.take(range(3)).tolist()) == ("text", ["good", "NA", "bad"])
    assert samples.metadata.app.fillna("gap").tolist() == ["ios", "gap", "web"]


def test_a_model_that_was_fitted_on_a_metadata_column_still_gets_it(tmp_path):
    frame = people()
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    encoder = make_column_transformer((OneHotEncoder(), ["site"]), remainder="passthrough")
    inputs = frame.drop(columns="label")
    model = make_pipeline(encoder, LogisticRegression(max_iter=500)).fit(inputs, frame.label)
    samples = bl.load_data(path, metadata=["age", "site"]).train.subset(slice(None, None, -2))
    bound = bl.load_model(model).bind(samples)
    scores = bound.scores(bound.view(samples).take(range(len(samples))))
    assert np.allclose(scores @ [-1, 1], model.decision_function(inputs[::-2]), atol=1e-5)


def test_a_plus_keeps_a_column_for_a_model_that_takes_its_columns_by_position():
    frame = people()
    inputs = frame[["age", "dose", "weight"]].to_numpy()
    model = bl.load_model(LogisticRegression().fit(inputs, frame.label))
    with pytest.raises(bl.BoundaryLensError, match=r"--metadata \+site \+age"):
        model.bind(bl.load_data(frame, metadata=["site", "age"]).train)
    samples = bl.load_data(frame, metadata=["site", "+age"]).train
    assert np.allclose(samples.take(range(60)), inputs)
    pd.testing.assert_frame_equal(samples.metadata, frame[["site", "age"]])


def test_arrays_beside_the_inputs_are_metadata_only_when_named(tmp_path):
    x, y, site = np.arange(8.0).reshape(4, 2), np.arange(4) % 2, np.array(list("abcd"))
    both = {"x_train": x, "y_train": y, "x_test": x[:2], "y_test": y[:2]}
    np.savez(path := tmp_path / "a.npz", **both, site_train=site, site_test=site[2:])
    assert bl.load_data(path).test.metadata is None
    assert bl.load_data(path, metadata=["site"]).test.metadata.site.tolist() == ["c", "d"]
    np.savez(path, x=x, site=site)
    assert unlabelled(path, metadata=["site"]).metadata.site.tolist() == list("abcd")


def test_a_second_table_is_joined_on_ids_or_rows(tmp_path):
    frame = pd.DataFrame({"id": [7, 9, 7], "a": [1.0, 2, 3], "b": 0, "label": [0, 1, 0]})
    (path := tmp_path / "m.csv").write_text("id,site,name\n9,x,Ann\n7,y,Bo\n")
    found = bl.load_data(frame, metadata=[path, "site"]).train.metadata
    assert found.to_dict("list") == {"site": ["y", "x", "y"]}
    data = ([1.0, 2], [0, 1]), ([3.0, 4], [0, 1])
    path.write_text("row,split,site\n1,test,x\n0,test,y\n")
    found = bl.load_data(data, metadata=path)
    assert (found.train.metadata, found.test.metadata.site.tolist()) == (None, ["y", "x"])
    path.write_text("row,site\n1,x\n0,y\n")
    with pytest.raises(bl.BoundaryLensError, match="add a column split"):
        bl.load_data(data, metadata=path)


@pytest.mark.parametrize(
    "spell",
    [
        lambda file: file,
        lambda file: f"./pets/{file}",
        lambda file: f"../pets/{file}".replace("/", "\\"),
        lambda file: f"/home/someone/train/photos/{file}",
        lambda file: file.removesuffix(".png"),
    ],
)
def test_files_are_found_however_their_paths_are_written(pets, tmp_path, spell):
    files = FILES[::-1]
    labels = [file.split("/")[1] for file in files]
    path = written(tmp_path / "m.csv", list(map(spell, files)), camera=files, label=labels)
    data = bl.load_data(pets, metadata=path)
    assert data.test.metadata.to_dict("list") == {"camera": FILES[:4]}
    assert data.train.metadata.to_dict("list") == {"camera": FILES[4:]}


def test_a_path_that_fits_two_files_is_read_from_its_own_folder_or_refused(pets, tmp_path):
    short = [file.removeprefix("test/") for file in FILES[:4]]
    data = bl.load_data(pets, metadata=written(pets / "test" / "m.csv", short, camera=short))
    assert (data.train.metadata, data.test.metadata.camera.tolist()) == (None, short)
    with pytest.raises(bl.BoundaryLensError, match=r"line 2: 'cat/1.png' may be .*train.* or "):
        bl.load_data(pets, metadata=written(tmp_path / "m.csv", short, camera=short))
    with pytest.raises(bl.BoundaryLensError, match="names none of the samples"):
        bl.load_data(pets / "test", metadata=written(tmp_path / "m.csv", FILES[4:], camera=short))


def test_missing_files_are_counted_and_doubled_ones_must_agree(pets, tmp_path):
    files = [*FILES[1:4], FILES[1]]
    path = written(tmp_path / "m.csv", files, iso=[100, 200, 400, 100])
    with pytest.warns(bl.BoundaryLensWarning, match="no row for 1 of 4 samples, such as .*1.png"):
        found = bl.load_data(pets, metadata=path).test.metadata
    assert found.iso.fillna(0).tolist() == [0, 100, 200, 400]
    with pytest.raises(bl.BoundaryLensError, match="in two ways, in line 2 and line 5"):
        bl.load_data(pets, metadata=written(path, files, iso=[100, 200, 400, 800]))


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        (["sight"], "unknown metadata column 'sight'"),
        (["label"], "holds the labels"),
        (["site", "age", "dose", "weight"], "every column"),
        ("absent.csv", "no table of metadata at absent.csv"),
        (3, "not an int"),
    ],
)
def test_mistakes_are_named(metadata, message):
    with pytest.raises(bl.BoundaryLensError, match=message):
        bl.load_data(people(), metadata=metadata)


def test_the_flag_keeps_columns_from_the_model(tmp_path, cli):
    people().to_csv(path := tmp_path / "a.csv", index=False)
    (tmp_path / "m.py").write_text("def make():\n    return lambda x: x @ [[0, 1], [0, 0]]\n")
    model = f"{tmp_path}/m.py:make"
    _, out, _ = cli("diff", model, model, "--data", path, "--json", "--metadata", "site", "age")
    assert json.loads(out)["classes"][1]["predicted_old"] == (people().dose > 0).sum()
