"""LightGBM's and XGBoost's own boosters, and their files, answer as they do in their library."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, refused

import boundarylens as bl
from boundarylens.models.boosters import as_estimator, is_booster, read_booster

RNG = np.random.default_rng(1)
FRAME = pd.DataFrame(
    {
        "net mass": RNG.normal(size=400),
        "zone": pd.Categorical(RNG.choice(["07", "10", "33"], 400), ["33", "07", "10"]),
        "grade": pd.Categorical(RNG.choice([5, 8, 9], 400)),
        "roof": pd.Categorical(RNG.choice(["NA", "Tile", "None"], 400)),
    }
)
LABELS = (
    FRAME["net mass"] + (FRAME.zone == "07") + (FRAME.grade == 8) - (FRAME.roof == "NA") > 0.4
) * 1


def train(library, inputs, labels, rounds=6, valid=None, **params):
    """The booster, and its own classes for some inputs."""
    import lightgbm
    import xgboost

    if library == "lightgbm":
        params |= {"verbose": -1, "num_threads": 1, "early_stopping_round": 3 if valid else 0}
        sets = valid and [lightgbm.Dataset(*valid)]
        booster = lightgbm.train(params, lightgbm.Dataset(inputs, labels), rounds, sets)
        return booster, booster.predict(inputs)
    matrix = xgboost.DMatrix(inputs, labels, enable_categorical=True)
    stop = valid and {"evals": [(xgboost.DMatrix(*valid), "v")], "early_stopping_rounds": 3}
    booster = xgboost.train(params | {"nthread": 1}, matrix, rounds, **(stop or {}))
    return booster, booster.predict(matrix)


def predictions(booster, data):
    return bl.embed(pickle.loads(pickle.dumps(as_estimator(booster))), data).predictions


def saved(booster, folder):
    names = ["m.json", "m.ubj", "m.model"] if hasattr(booster, "save_raw") else ["m.txt", "m.model"]
    for name in names:
        booster.save_model(folder / name)
    return [folder / name for name in names]


pytestmark = pytest.mark.filterwarnings("ignore:.*Saving model in the UBJSON")


@pytest.mark.parametrize(
    ("library", "objective", "classes", "cut"),
    [
        ("lightgbm", "binary", 2, 0.5),
        ("lightgbm", "cross_entropy", 2, 0.5),
        ("lightgbm", "softmax", 3, None),
        ("lightgbm", "multiclassova", 3, None),
        ("xgboost", "binary:logistic", 2, 0.5),
        ("xgboost", "binary:logitraw", 2, 0),
        ("xgboost", "binary:hinge", 2, 0.5),
        ("xgboost", "multi:softprob", 2, None),
        ("xgboost", "multi:softmax", 3, None),
    ],
)
def test_each_objective_in_memory_and_from_a_file(library, objective, classes, cut, tmp_path):
    inputs, labels, *_ = blobs(classes, spread=3)
    sizes = {"num_class": classes} if cut is None else {}
    booster, own = train(library, inputs, labels, objective=objective, **sizes)
    own = own.argmax(1) if own.ndim == 2 else own if cut is None else own > cut
    for each in (booster, *map(read_booster, saved(booster, tmp_path))):
        assert is_booster(each) and (predictions(each, (inputs, labels)) == own).all()


@pytest.mark.parametrize(
    ("library", "objective"), [("lightgbm", "binary"), ("xgboost", "binary:logistic")]
)
def test_named_columns_and_categories(library, objective, tmp_path):
    booster, own = train(library, FRAME, LABELS, rounds=20, objective=objective)
    table = FRAME.assign(spare=1.0, label=LABELS).iloc[:, ::-1]
    table.to_csv(tmp_path / "t.csv", index=False)
    for each in (booster, read_booster(saved(booster, tmp_path)[0])):
        for data in (table, tmp_path / "t.csv"):
            assert (predictions(each, data) == (own > 0.5)).all()
    analysis = bl.analyze(as_estimator(booster), tmp_path / "t.csv", effort="quick")
    assert analysis.to_dict()["accuracy"]["test"] == ((own > 0.5) == LABELS).mean()


def test_early_stopping_ends_where_the_library_ends(tmp_path):
    import xgboost

    inputs, labels = RNG.normal(size=(600, 4)), RNG.integers(0, 2, 600)
    data, valid = (inputs[:400], labels[:400]), (inputs[400:], labels[400:])
    for library, objective in (("lightgbm", "binary"), ("xgboost", "binary:logistic")):
        booster, own = train(library, *data, rounds=50, valid=valid, objective=objective)
        for each in (booster, read_booster(saved(booster, tmp_path)[0])):
            assert (predictions(each, data) == (own > 0.5)).all()
    model = xgboost.XGBClassifier(early_stopping_rounds=5, n_jobs=1).fit(*data, eval_set=[valid])
    model.save_model(tmp_path / "classifier.json")
    found = predictions(read_booster(tmp_path / "classifier.json"), data)
    assert (found == model.predict(data[0])).all()
    assert (found != predictions(model.get_booster(), data)).any()


@pytest.mark.parametrize(
    ("library", "objective"),
    [("lightgbm", "regression"), ("xgboost", "reg:logistic"), ("xgboost", "rank:pairwise")],
)
def test_other_objectives_are_refused(library, objective):
    with refused(f"objective '{objective}'"):
        as_estimator(train(library, *blobs(2)[:2], objective=objective)[0])


def test_other_files_are_no_boosters_and_cut_ones_are_named(tmp_path):
    for content in (b"", b"tree\nhouse\n", b'{"architectures": []}', b"PK\x03\x04" + bytes(600)):
        (tmp_path / "other.model").write_bytes(content)
        assert read_booster(tmp_path / "other.model") is None
    for library, objective in (("lightgbm", "binary"), ("xgboost", "binary:logistic")):
        path = saved(train(library, *blobs(2)[:2], objective=objective)[0], tmp_path)[0]
        path.write_bytes(path.read_bytes()[:900])
        with refused(path.name):
            read_booster(path)


def test_load_model_takes_a_booster_and_its_file(tmp_path):
    inputs, labels, *_ = blobs(2, spread=3)
    for library, objective in (("lightgbm", "binary"), ("xgboost", "binary:logistic")):
        booster, own = train(library, inputs, labels, objective=objective)
        for source in (booster, *saved(booster, tmp_path)):
            assert bl.embed(source, (inputs, labels)).accuracy == ((own > 0.5) == labels).mean()
