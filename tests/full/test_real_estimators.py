"""A frame that the user's estimator accepts gives that estimator's own predictions."""

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, refused
from scipy import sparse
from sklearn import ensemble, model_selection, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import boundarylens as bl
from boundarylens.planes.columns import numeric_columns

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "id": np.arange(300),
        "a b": RNG.normal(size=300),
        "gappy": np.where(RNG.random(300) < 0.2, np.nan, RNG.normal(size=300)),
        "town": pd.Categorical(RNG.choice(list("nsw"), 300), list("wns")),
        "code": pd.Categorical(RNG.integers(1, 5, 300)),
    }
)
LABELS = (FRAME["a b"] + (FRAME.town == "n") + (FRAME.code == 2) + FRAME.id / 300 > 1) * 1


def boosted(library):
    import catboost
    import lightgbm
    import xgboost

    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["town", "code"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), slice("id", "gappy")),
    )
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    return {
        "lightgbm": lightgbm.LGBMClassifier(n_estimators=9, n_jobs=1, verbose=-1),
        "xgboost": xgboost.XGBClassifier(n_estimators=5, n_jobs=1, enable_categorical=True),
        "catboost": catboost.CatBoostClassifier(9, cat_features=["town", "code"], **quiet),
        "histogram": ensemble.HistGradientBoostingClassifier(max_iter=9),
        "calibrated": CalibratedClassifierCV(make_pipeline(encode, svm.LinearSVC()), cv=2),
    }[library]


def predicted(model, data):
    found = bl.embed(model, data)
    return np.array(found.class_names)[found.predictions].astype(int)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost", "histogram", "calibrated"])
def test_categories_gaps_an_id_and_another_order(library, tmp_path):
    model = boosted(library).fit(FRAME, LABELS)
    table = FRAME.assign(spare=0.5, label=LABELS).iloc[:, ::-1]
    table.to_csv(tmp_path / "t.csv", index=False)
    for data in (table, tmp_path / "t.csv"):
        assert (predicted(model, data) == model.predict(FRAME)).all()
        classifier = bl.load_model(model)
        samples = classifier.match(bl.load_data(data).train)
        numeric = np.array(samples.columns)[numeric_columns(classifier, samples)]
        assert set(numeric) == {"id", "a b", "gappy"}
    analysis = bl.analyze(model, table, effort="quick")
    assert analysis.to_dict()["margin"] and "(code, town)" in " ".join(analysis.notes)


def test_an_encoded_integer_and_a_dropped_column_are_held_on_planes():
    frame = FRAME.drop(columns="town").astype({"code": int}).fillna(0)
    encode = make_column_transformer((OneHotEncoder(), ["code"]), ("passthrough", [1, 2]))
    model = make_pipeline(encode, LogisticRegression()).fit(frame, LABELS)
    planes = bl.sample_planes(bl.Samples(frame, LABELS), 10)
    with pytest.warns(bl.BoundaryLensWarning, match=r"\(id, code\)"):
        assert 1 < bl.fragmentation(model, planes).value <= 2  # the encoder refuses a blend


class Cautious(LogisticRegression):
    def predict(self, rows):
        return (self.decision_function(rows) > 0.01).astype(int)


def wrapped():
    from imblearn import over_sampling, pipeline

    fixed = model_selection.FixedThresholdClassifier(LogisticRegression(), threshold=0.85)
    search = model_selection.GridSearchCV
    return {
        "searched threshold": (2, make_pipeline(StandardScaler(), search(fixed, {}, cv=2))),
        "searched votes": (3, search(svm.SVC(decision_function_shape="ovo"), {}, cv=2)),
        "bagging": (
            3,
            ensemble.BaggingClassifier(svm.LinearSVC(), 7, max_samples=0.1, random_state=0),
        ),
        "own rule": (2, Cautious()),
        "resampled": (
            2,
            pipeline.make_pipeline(StandardScaler(), over_sampling.SMOTE(), LogisticRegression()),
        ),
    }


@pytest.mark.parametrize(
    "name", ["searched threshold", "searched votes", "bagging", "own rule", "resampled"]
)
def test_predict_is_the_truth_also_between_the_samples(name):
    classes, estimator = wrapped()[name]
    inputs, labels, *_ = blobs(classes, width=2, spread=2)
    between = np.random.default_rng(0).normal(0, 3, (20_000, 2)).astype(np.float32)
    for model in (estimator.fit(inputs, labels), FrozenEstimator(estimator)):
        classifier = bl.load_model(model)
        assert (predicted(classifier, (inputs, labels)) == model.predict(inputs)).all()
        scores = classifier.scores(between)
        assert ((scores if scores.ndim == 1 else scores.argmax(1)) == model.predict(between)).all()
        assert name != "resampled" or classifier.features(between[:9])[0] is not None


def test_a_sparse_matrix_stays_sparse_because_xgboost_reads_its_zeros_as_missing():
    import xgboost

    matrix = sparse.random(300, 5, density=0.5, format="csr", random_state=0)
    labels = (matrix[:, 0].toarray().ravel() > 0.5) | (matrix[:, 0].toarray().ravel() == 0)
    model = xgboost.XGBClassifier(n_estimators=5, n_jobs=1).fit(matrix, labels * 1)
    assert (model.predict(matrix) != model.predict(matrix.toarray())).any()
    assert (predicted(model, (matrix, labels * 1)) == model.predict(matrix)).all()


@pytest.mark.parametrize(
    "detector",
    [ensemble.IsolationForest(n_estimators=5), svm.OneClassSVM(), LocalOutlierFactor(novelty=True)],
)
def test_an_outlier_detector_has_two_classes(detector):
    inputs = blobs(width=2)[0]
    found = bl.embed(detector.fit(inputs), (inputs, detector.predict(inputs)))
    assert (found.accuracy, found.class_names) == (1, ("outlier", "inlier"))
    with refused("label outliers -1"):
        bl.embed(detector, (inputs, detector.predict(inputs) < 0))


def test_what_is_no_classifier_or_takes_no_gaps_is_told_why():
    inputs, labels, *_ = blobs()
    with refused("numbers or clusters"):
        bl.load_model(LinearRegression().fit(inputs, labels))
    with refused("novelty=True"):
        bl.load_model(LocalOutlierFactor().fit(inputs))
    model = LogisticRegression().fit(inputs, labels)
    inputs[17, 2] = np.nan
    with refused("missing values.*sample 17, column 'x2'"):
        bl.embed(model, (inputs, labels))
