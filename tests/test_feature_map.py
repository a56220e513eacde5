"""Feature maps, against the model itself on every grid point and against known answers."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import refused
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.text import Text
from scipy import ndimage

import boundarylens as bl
from boundarylens.planes.lattices import around

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(300, 2)) * [1, 1000] + [0, 5000]
FRAME = pd.DataFrame(
    {
        "noise": RNG.normal(size=300),
        "age": RNG.integers(20, 60, 300),
        "town": pd.Categorical(RNG.choice(["Ulm", "Linz", "Graz"], 300), ["Ulm", "Linz", "Graz"]),
        "income": np.where(np.arange(300) % 10, RNG.normal(50, 10, 300), np.nan),
    }
)


def lender(frame):
    rows = np.asarray(frame)
    age, income = rows[:, 1].astype(float), np.nan_to_num(rows[:, 3].astype(float), nan=50)
    return (age - 40.5) / 5 + (income - 50) / 3 + 1.0 * (rows[:, 2] == "Ulm")


TABLE = bl.Samples(FRAME, np.where(lender(FRAME.to_numpy()) > 0, "yes", "no"))


def dense(model, found):
    places = np.stack(np.meshgrid(found.x, found.y), axis=-1).reshape(-1, 2)
    return (model(places) > 0).reshape(found.labels.shape)


def ring(rows):
    return rows[:, 0] ** 2 + ((rows[:, 1] - 5000) / 1000) ** 2 - 1.5


def forest(seed, trees=30):
    """A sum of steps on boxes, as trees of depth two make."""
    rng = np.random.default_rng(seed)
    corners, sides = ROWS[rng.integers(300, size=trees)], rng.choice([-1, 1], (trees, 2))
    weights = rng.normal(size=trees)

    def model(rows):
        x, y = ((rows[:, n, None] - corners[:, n]) * sides[:, n] > 0 for n in (0, 1))
        return (x & y) @ weights + 0.01

    return bl.load_model(model, output="logits"), model


def test_two_features_give_the_true_boundary_in_their_own_units():
    found = bl.feature_map(ring, ROWS, resolution=200)
    assert found.y[0] < ROWS[:, 1].min() and ROWS[:, 1].max() < found.y[-1] < 10_000
    assert np.mean(found.labels == dense(ring, found)) > 0.9995 and found.queries < 2000
    assert (found.features, found.held, found.fidelity) == (("x0", "x1"), {}, 1)
    assert found.point_labels is None and np.array_equal(found.place(ROWS[:5]), ROWS[:5])
    exact = bl.feature_map(ring, ROWS, resolution=70, exact=True)
    assert (exact.labels == dense(ring, exact)).all() and exact.queries == 70**2


def test_a_model_of_steps_is_refined_too():
    queries = []
    for classifier, model in map(forest, range(5)):
        found = bl.feature_map(classifier, ROWS, resolution=203)
        assert np.mean(found.labels == dense(model, found)) > 0.998
        queries.append(found.queries)
    assert np.median(queries) < 203**2 / 3  # one that fails its audit asks for every point


def test_a_thin_strip_through_a_sample_is_found_along_its_length():
    def model(rows):
        return np.where(np.abs(rows[:, 0] - ROWS[7, 0]) < 0.015, 2.5, -2.5)

    found = bl.feature_map(model, ROWS)
    assert found.labels.any() and (found.labels == dense(model, found)).all()


def test_specks_that_the_tiles_miss_fail_the_audit_and_every_point_is_asked():
    def model(rows):
        return np.where(np.sin(1e4 * rows[:, 0] * rows[:, 1]) > 0.997, 2.5, -2.5)

    found = bl.feature_map(model, ROWS[:20], resolution=200)
    assert (found.labels == dense(model, found)).all()


@given(st.integers(0, 99))
def test_the_fast_neighbourhood_is_that_of_ndimage(seed):
    values = np.random.default_rng(seed).random((5, 7))
    assert np.array_equal(around(values, np.maximum), ndimage.maximum_filter(values, 3))


def test_it_picks_the_features_that_matter_and_holds_a_real_row():
    found = bl.feature_map(lender, TABLE, resolution=80)
    assert set(found.features) == {"age", "income"} and list(found.held) == ["town", "noise"]
    (row,) = FRAME[FRAME.noise == found.held["noise"]].itertuples()
    assert f"typical row ({row.Index}): town = {row.town}" in found.notes[0]
    assert "30 of the samples are not drawn" in found.notes[1] and len(found.points) == 270
    drawn = FRAME.dropna()
    sliced = lender(drawn.assign(town=row.town).to_numpy()) > 0
    expected = np.mean(sliced == (lender(drawn.to_numpy()) > 0))
    assert found.fidelity == pytest.approx(expected, abs=0.015) and found.fidelity < 1
    same_town = (drawn.town == row.town).to_numpy()
    assert found.point_nearness[same_town].min() > found.point_nearness[~same_town].max()


def test_a_slice_along_a_feature_without_effect_has_a_low_fidelity():
    assert bl.feature_map(lender, TABLE, "noise").fidelity < 0.65


def test_whole_numbers_and_categories_are_cells_and_bands():
    found = bl.feature_map(lender, TABLE, ["Age", 2], at={"income": 50})
    assert found.x.tolist() == list(range(20, 60)) and found.y_categories == ("Ulm", "Linz", "Graz")
    assert found.x[found.labels.argmax(axis=1)].tolist() == [36, 41, 41]


def test_one_feature_at_a_row():
    found = bl.feature_map(lender, TABLE, "income", at=3)
    boundary = 50 - 3 * ((FRAME.age[3] - 40.5) / 5 + (FRAME.town[3] == "Ulm"))
    assert found.labels.shape == (1, 500) and found.held["age"] == FRAME.age[3]
    assert found.x[found.labels.argmax()] == pytest.approx(boundary, abs=found.x[1] - found.x[0])


def test_several_models_share_the_slice_and_a_grid_has_the_leading_pairs():
    models = {"lender": lender, "contrary": lambda rows: -lender(rows)}
    first, second = bl.feature_maps(models, TABLE, resolution=30)
    assert first.held == second.held and (first.labels != second.labels).all()
    grid = bl.feature_grid(lender, TABLE, count=3, resolution=20)
    assert [set(each.features) - {"age", "income"} for each in grid] == [set(), {"town"}, {"town"}]
    assert len(bl.plot.maps(grid).axes) == 3


def test_the_picture_says_what_was_held_and_fades_far_samples():
    found = bl.feature_map(lender, TABLE, ["income", "town"], resolution=40)
    ax = bl.plot.map(found)
    text = " ".join(" ".join(each.get_text() for each in ax.figure.findobj(Text)).split())
    assert f"Fidelity {found.fidelity:.1%} (one colour {found.one_color_fidelity:.1%})" in text
    assert "Held at a typical row" in text and "Linz" in text
    opacity = np.concatenate([dots.get_facecolor()[:, 3] for dots in ax.collections[1:]])
    assert len(opacity) == 270 and opacity.min() < 0.5 < 0.9 < opacity.max()
    for (x, y), (x2, y2) in ax.collections[0].get_segments():  # each has another class on each side
        step = np.array([1e-3, 0] if x == x2 else [0, 1e-3])
        middle = np.array([x + x2, y + y2]) / 2
        assert len(set(found.classes_at([middle - step, middle + step]))) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["agee", "town"]}, "did you mean 'age'"),
        ({"features": [0, 4]}, "from 0 to 3"),
        ({"features": [0, 1, 2]}, "one feature or two"),
        ({"at": 300}, "from 0 to 299"),
        ({"at": {"town": "Wien"}}, "no category 'Wien'.*Graz, Linz, Ulm"),
        ({"at": {"age": "old"}}, "held at a number"),
    ],
)
def test_a_mistake_is_named(options, message):
    with refused(message):
        bl.feature_map(lender, TABLE, **options)


def test_images_are_sent_to_the_data_map(model, fashion):
    with refused("use data_map"):
        bl.feature_map(model, fashion)


def test_a_map_of_format_2_opens_and_is_saved_again(tmp_path):
    fresh = bl.feature_map(lender, TABLE, ["age", "town"], at=0)
    fresh.save(tmp_path / "m.npz")
    for path in (Path(__file__).parent / "stored/map-v2.npz", tmp_path / "m.npz"):
        stored = bl.BoundaryMap.load(path)
        assert stored.held == {"income": None, "noise": FRAME.noise[0]}
        assert stored.y_categories == fresh.y_categories and (stored.labels == fresh.labels).all()
        assert bl.plot.map(stored).get_xlabel() == "age"
    with refused("make the map again"):
        stored.place(TABLE)


def test_the_command_line_opens_on_it_for_a_model_without_a_head(cli, tmp_path):
    FRAME.assign(label=TABLE.labels).to_csv(tmp_path / "t.csv")
    (tmp_path / "m.py").write_text("from test_feature_map import lender\nmake = lambda: lender")
    common = "map", f"{tmp_path}/m.py:make", "--data", tmp_path / "t.csv", "-o", tmp_path / "m.png"
    status, out, _ = cli(*common, "--json", "--resolution", 30)
    assert status == 0 and set(json.loads(out)["m.py:make"]["features"]) == {"age", "income"}
    _, out, _ = cli(*common, "--json", "--features", "1", "--at", "town=Graz", "income=")
    assert json.loads(out)["m.py:make"]["held"].items() >= {"town": "Graz", "income": None}.items()
    status, _, error = cli(*common, "--view", "data", "--at", "3")
    assert status == 2 and "leave out --at" in error


def test_a_data_frame_without_labels_can_be_mapped():
    frame = pd.DataFrame(ROWS, columns=["a", "b"])
    found = bl.feature_map(lambda rows: (rows[:, 0] > 0).astype(int), frame, resolution=20)
    assert set(found.features) == {"a", "b"} and set(found.labels.ravel()) == {0, 1}


@pytest.mark.parametrize(
    "column",
    [
        lambda z: np.exp(3 * z),
        lambda z: -np.exp(2 * z),
        lambda z: 5000 + np.exp(3 * z),
        lambda z: np.sinh(4 * z),
        lambda z: np.where(z > 2.3, 99_999, 50 + z),
    ],
    ids=["amount", "negative", "offset", "both ways", "sentinel"],
)
def test_a_long_tail_leaves_room_for_the_bulk(column, tmp_path):
    normal = np.random.default_rng(3).normal(size=(600, 2))
    rows = np.c_[column(normal[:, 0]), normal[:, 1]]
    known = np.sort(rows[:, 0])

    def model(batch):
        return np.interp(batch[:, 0], known, np.linspace(-2, 2, len(known))) + batch[:, 1]

    found = bl.feature_map(model, (rows, model(rows) > 0), resolution=200)
    assert (np.diff(found.x) > 0).all() and found.x[0] <= known[0] < known[-1] <= found.x[-1]
    assert found.x[0] > 0 or known[0] < 0
    assert found.fidelity == np.mean(found.classes_at(rows) == (model(rows) > 0)) > 0.96
    assert found.notes == ("The axis of x0 is logarithmic toward its long tail.",)
    found.save(tmp_path / "m.npz")
    ax = bl.plot.map(bl.BoundaryMap.load(tmp_path / "m.npz"))
    bulk = np.c_[known[[60, -60]], [0, 0]]
    assert np.ptp(ax.transData.transform(bulk)[:, 0]) > 0.12 * ax.bbox.width
    assert len(ax.get_xticks()) >= 4


def test_a_map_that_loses_the_rare_class_says_so():
    rows = np.random.default_rng(4).normal(size=(800, 16))

    def model(batch):
        return batch.sum(axis=1) - 6.5

    data = bl.Samples(rows, np.where(model(rows) > 0, "fraud", "fine"))
    found, rare = bl.feature_map(model, data, resolution=40), np.sum(model(rows) > 0)
    assert found.one_color_fidelity == 1 - rare / 800 > 0.9
    assert re.match(rf"The map loses a class: .* of the {rare} .* as fraud", found.notes[-1])
    assert "loses the class fraud" in bl.plot.maps([found, found]).axes[0].get_title()
    text = str(bl.analyze(model, data, effort="quick"))
    assert "Do not read its rule" in text and f"would show {100 - rare / 8:.1f} %" in text
