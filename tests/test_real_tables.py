"""Tables with categories, gaps and spare columns, for models that need no other library."""

import numpy as np
import pandas as pd
import pytest
from helpers import refused
from scipy import sparse

import boundarylens as bl
from boundarylens.data.frames import as_frame
from boundarylens.planes.columns import numeric_columns

pytestmark = pytest.mark.filterwarnings("ignore:Planes and rays blend only")


def table(count=120):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(count, 3)), columns=["a", "b", "c"])
    frame["town"] = rng.choice(["Ulm", "Linz"], count)
    frame["size"] = pd.Categorical(rng.integers(1, 4, count))
    frame.loc[::5, "c"] = np.nan
    return frame, (frame.a > 0).astype(int)


class Spy:
    """Its boundary is a = 0, and it keeps every row that it is asked about."""

    def __init__(self):
        self.rows = []

    def __call__(self, batch):
        batch = np.asarray(batch)
        self.rows += batch.tolist()
        return batch[:, 0].astype(float)


def test_every_type_of_column_comes_back_as_it_was():
    frame = pd.DataFrame(
        {
            "count": [1, 2, 3],
            "nullable": pd.array([1, None, 3], "Int64"),
            "flag": [True, False, True],
            "maybe": pd.array([True, None, False], "boolean"),
            "single": np.float32([0.1, np.nan, 3]),
            "grade": pd.Categorical(["b", None, "a"], ["c", "b", "a"], ordered=True),
            "code": pd.Categorical([7, 5, 7]),
            "text": ["x", None, "z"],
            "day": pd.to_datetime(["2020-01-01", None, "2021-05-05"]),
        }
    )
    samples = bl.Samples(frame, [0, 1, 0])
    assert np.flatnonzero(samples.quantities).tolist() == [0, 1, 4]
    rows = samples.take(range(3))
    pd.testing.assert_frame_equal(as_frame(rows, frame.columns, samples.dtypes), frame)
    rows[0, 0], rows[0, 5] = 1.5, "new"
    assert as_frame(rows, frame.columns, samples.dtypes).iloc[0, [0, 5]].tolist() == [1.5, "new"]


@pytest.mark.parametrize("kind", ["any", "shuffled", "noise"])
def test_a_plane_keeps_its_first_rows_categories_and_gaps(kind):
    frame, labels = table()
    planes = bl.sample_planes(bl.Samples(frame, labels), 12, kind=kind)
    for plane, triplet in zip(planes, planes.triplets):
        model = bl.load_model(spy := Spy(), output="logits")
        assert "(town, size)" in bl.plane_map(model, plane, resolution=5, exact=True).notes[0]
        asked, first = pd.DataFrame(spy.rows[-25:], columns=frame.columns), frame.iloc[triplet[0]]
        assert set(zip(asked.town, asked["size"])) == {(first.town, first["size"])}
        assert (asked.c.isna() == np.isnan(first.c)).all() and asked.a.nunique() > 1


def test_the_ray_margin_of_a_table_is_that_of_its_numeric_columns():
    frame, labels = table()
    frame = frame.drop(columns="c")
    with pytest.warns(bl.BoundaryLensWarning, match=r"only the 2 numeric.*\(town, size\)"):
        whole = bl.margin(Spy(), bl.Samples(frame, labels), count=30)
    plain = bl.margin(Spy(), bl.Samples(frame[["a", "b"]], labels), count=30)
    np.testing.assert_allclose(whole.values, plain.values, rtol=1e-5)


def test_a_number_that_the_model_looks_up_is_a_category():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(size=80), rng.integers(1, 4, (80, 3))])

    def model(batch):  # a quantity, a lookup, a step and a slope
        return batch[:, 0] + 2.0 * (batch[:, 1] == 2) + (batch[:, 2] >= 2) + 50 * batch[:, 3]

    found = numeric_columns(bl.load_model(model), bl.Samples(rows, np.arange(80) % 2))
    assert found.tolist() == [True, False, True, True]


def test_a_gap_in_a_file_is_nan_and_is_named_if_the_model_cannot_take_it(tmp_path):
    (tmp_path / "t.csv").write_text("a;b;town;label\n1,5;2;Ulm;0\n-1;n/a;;1\n2;;Linz;0\n")
    samples = bl.load_data(tmp_path / "t.csv").train
    assert (
        str(samples.inputs.tolist()) == "[[1.5, 2.0, 'Ulm'], [-1.0, nan, nan], [2.0, nan, 'Linz']]"
    )
    assert bl.embed(lambda batch: -batch["a"], samples).accuracy == 1
    with refused(r"does not accept missing values.*t.csv:3, column 'b'"):
        bl.embed(lambda batch: batch[["a", "b"]], samples)


def test_a_sparse_matrix_is_read_without_becoming_dense():
    matrix = sparse.eye_array(200_000, format="csr")  # 320 GB if dense
    samples = bl.load_data((matrix, np.arange(200_000) % 2)).train.subset([7, 3])
    assert np.argwhere(samples.take([0, 1])).tolist() == [[0, 7], [1, 3]]


def test_imbalanced_data_is_judged_by_its_balanced_accuracy():
    labels = (np.arange(1000) < 30).astype(int)
    eager = np.where(np.arange(1000) < 130, 1, 0)  # finds all 30, at 100 false alarms
    found = bl.analyze(bl.Embedding(None, np.eye(2)[eager], labels), effort="quick")
    assert "than chance" not in str(found) and "balanced accuracy" in found.findings[0]
    assert found.to_dict()["balanced_accuracy"]["value"] == pytest.approx((1 + 870 / 970) / 2)
    with pytest.warns(
        bl.BoundaryLensWarning, match="right on 97.0 %.* shuffled.* 97.0 %.* no better"
    ):
        bl.analyze(bl.Embedding(None, np.eye(2)[0 * eager], labels), effort="quick")
