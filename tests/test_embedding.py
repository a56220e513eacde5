import csv
from dataclasses import astuple

import numpy as np
import pytest
from helpers import blob_embedding, blobs, refused
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import boundarylens as bl
from boundarylens.embedding.complexity import straight_line_error
from boundarylens.embedding.spectrum import threshold_accuracy


def pca_scores(features, count):
    centred = features.astype(float) - features.astype(float).mean(axis=0)
    return centred @ np.linalg.svd(centred, full_matrices=False)[2][:count].T


def literal_map(found, features, head, classes):
    """Sort the samples for each cell, average their features, and apply the head."""
    probabilities = np.empty(found.labels.shape)
    for row, column in np.ndindex(probabilities.shape):
        nearest = np.argsort(np.linalg.norm(found.points - [found.x[column], found.y[row]], axis=1))
        logits = head(features[nearest[:10]].mean(axis=0, keepdims=True))[0]
        probabilities[row, column] = special.softmax(logits[classes])[1]
    return probabilities


@pytest.mark.parametrize("linear", [True, False])
def test_the_pair_map_is_the_literal_average_of_features_put_through_the_head(linear):
    features, labels, weight, bias = blobs(spread=3)

    def head(f):
        return (f if linear else np.tanh(f)) @ weight.T + bias

    embedding = bl.Embedding(features, head(features), labels, head=None if linear else head)
    found = bl.pair_map(embedding, 2, 0, resolution=24)
    own = features[found.point_rows]
    np.testing.assert_allclose(np.abs(found.points), np.abs(pca_scores(own, 2)), atol=1e-4)
    expected = literal_map(found, own, head, [2, 0])
    assert np.array_equal(found.labels, np.where(expected > 0.5, 0, 2))
    np.testing.assert_allclose(found.confidence, np.maximum(expected, 1 - expected), atol=1e-5)
    assert found.points[found.point_labels == 2, 0].mean() < 0


def test_test_samples_go_on_the_training_axes():
    train = blob_embedding()
    moved = bl.Embedding(train.features[::2], train.logits[::2], train.labels[::2])
    whole, part = bl.pair_map(train, 0, 1), bl.pair_map(moved, 0, 1, axes=train)
    np.testing.assert_allclose(part.points, whole.points[::2], atol=1e-5)


@given(
    st.sampled_from([1, 2, 7, 40, 150]), st.sampled_from([3, 30, 100]), st.sampled_from([1, 1e6])
)
def test_the_spectrum_equals_an_svd(width, count, scale):
    features, labels, weight, bias = blobs(width=width, count=count)
    embedding = bl.Embedding(scale * (features + 5), features @ weight.T + bias, labels)
    found, pair = bl.spectrum(embedding, 0, 2), embedding.features[labels != 1].astype(float)
    for values, matrix in (
        (found.eigenvalues, pair),
        (found.explained_variance * (2 * count - 1), pair - pair.mean(0)),
    ):
        expected = np.linalg.svd(matrix, compute_uv=False) ** 2
        np.testing.assert_allclose(
            values[: len(expected)], expected, rtol=1e-7, atol=1e-11 * expected[0]
        )
    assert len(found.eigenvalues) == width and found.rank == min(width, 2 * count)
    second = labels[labels != 1] == 2
    assert found.first_component_accuracy == threshold_accuracy(pca_scores(pair, 1)[:, 0], second)
    assert np.isfinite(
        np.hstack(astuple(bl.complexity(bl.pair_map(embedding, 0, 2, resolution=20))))
    ).all()


@pytest.mark.parametrize("rank", [1, 5, 63, 64])
def test_features_of_known_rank_give_that_rank(rank):
    rng = np.random.default_rng(rank)
    basis = np.linalg.qr(rng.normal(size=(64, rank)))[0].T
    features, labels = rng.normal(size=(2000, rank)) @ basis, np.arange(2000) % 2
    single, double = (
        bl.Embedding(features.astype(t), features[:, :2], labels) for t in ("f4", "f8")
    )
    found = bl.spectrum(single, 0, 1)
    assert (found.rank, found.tolerance) == (rank, 1e-5)
    assert found.effective_rank == pytest.approx(rank, rel=0.03)
    assert np.isfinite(found.condition_number) == (rank == 64)
    assert bl.spectrum(double, 0, 1, tolerance="paper").rank == rank
    assert bl.spectrum(single, 0, 1, tolerance="paper").rank == 64  # it counts float32's rounding


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e6, 1), (0, 1e100), (0, 1e-100)])
def test_the_first_component_at_any_offset_and_scale(offset, scale):
    labels = np.arange(600) % 2
    features = np.random.default_rng(0).normal(size=(600, 200)) + 0.2 * labels[:, None] + offset
    features = features.astype("f4") if scale == 1 else features * scale
    centred = (features - features.mean(axis=0, dtype="f8")) / scale
    first = centred @ np.linalg.svd(centred, full_matrices=False)[2][0]
    found = bl.spectrum(bl.Embedding(features, np.zeros((600, 2)), labels), 0, 1)
    assert found.first_component_accuracy == threshold_accuracy(first, labels == 1)


def test_half_precision_features_give_no_rank():
    base = blob_embedding()
    assert (
        bl.spectrum(bl.Embedding(base.features.astype("f2"), base.logits, base.labels), 0, 1).rank
        is None
    )


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=1, max_size=20))
def test_the_best_threshold_is_the_best_of_all(samples):
    values, second = map(np.array, zip(*samples))
    shares = [np.mean((values > cut) == second) for cut in np.arange(-1, 6)]
    assert threshold_accuracy(values, second) == pytest.approx(max(max(shares), 1 - min(shares)))


def test_interference_ranks_by_rates_and_passes_over_empty_classes():
    labels = [0] * 100 + [1] * 10 + [3] * 10
    predicted = [1] * 10 + [0] * 90 + [3] * 2 + [1] * 8 + [3] * 10
    found = bl.interference(bl.Embedding(None, np.eye(4)[predicted], labels))
    assert found.pairs == [(1, 3), (0, 1), (0, 3)]
    np.testing.assert_allclose(found.matrix[:3], [[0.9, 0.1, 0, 0], [0, 0.8, 0, 0.2], [0, 0, 0, 0]])


def test_the_six_numbers_follow_their_definitions():
    embedding = blob_embedding(spread=4, count=150)
    found = bl.pair_map(embedding, 0, 1, resolution=60)
    measured, points, second = bl.complexity(found), found.points, found.point_labels == 1
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    order = np.argsort(distances, axis=1)
    assert measured.overlap == np.mean((second[order[:, 1:11]] != second[:, None]).sum(1) >= 6) > 0
    gaps = np.diff(embedding.logits[found.point_rows, :2])[:, 0]
    assert measured.fidelity == np.mean((gaps[order[:, :10]].mean(1) > 0) == (gaps > 0)) < 1
    cells = np.stack(np.meshgrid(found.x, found.y), axis=-1)
    reach = np.percentile(np.sort(distances, axis=1)[:, 10], 99)
    supported = np.linalg.norm(cells[:, :, None] - points, axis=3).min(2) <= reach
    assert np.array_equal(found.supported, supported)
    assert measured.ambiguity == np.mean(found.confidence[supported] < 0.9) > 0
    centres = [points[side].mean(0) for side in (~second, second)]
    sizes = [
        np.sqrt(np.mean(np.sum((points[s] - c) ** 2, 1)))
        for s, c in zip((~second, second), centres)
    ]
    assert measured.cluster_size == pytest.approx(sizes)
    along = points @ (centres[1] - centres[0])
    t = stats.ttest_ind(along[second], along[~second]).statistic
    assert measured.separation == pytest.approx(t * np.sqrt(2 / 150))


def test_nonlinearity_is_zero_for_a_line_and_known_for_a_stripe():
    cells = np.stack(np.meshgrid(*[np.linspace(0, 1, 100)] * 2), axis=-1).reshape(-1, 2)
    assert straight_line_error(cells, cells @ [0.37, -1] > -0.3) < 0.001
    assert straight_line_error(cells, np.abs(cells[:, 0] - 0.5) < 0.3) == pytest.approx(
        0.2, abs=0.005
    )


@pytest.mark.parametrize("head_known", [True, False])
def test_the_exact_view_shows_the_distance_to_the_hyperplane(head_known):
    features, labels, weight, bias = blobs(spread=3)
    logits = features @ weight.T + bias
    embedding = bl.Embedding(features, logits, labels, head=(weight, bias) if head_known else None)
    found, normal = bl.exact_view(embedding, 0, 1), weight[1] - weight[0]
    own = features[found.point_rows]
    np.testing.assert_allclose(
        found.points[:, 0], (own @ normal + bias[1] - bias[0]) / np.linalg.norm(normal), atol=1e-4
    )
    rest = own - np.outer(own @ normal, normal) / (normal @ normal)
    np.testing.assert_allclose(
        np.abs(found.points[:, 1]), np.abs(pca_scores(rest, 1)[:, 0]), atol=1e-3
    )
    assert np.array_equal(found.labels[0], found.x > 0) and found.fidelity == 1


def test_the_exact_view_refuses_logits_that_no_linear_head_gives():
    features, labels, *_ = blobs()
    with refused("linear head"):
        bl.exact_view(bl.Embedding(features, np.sin(features[:, :3]), labels), 0, 1)


def test_decision_space_triple_and_class_maps():
    embedding = blob_embedding(["cat", "dog", "ox", "pig"], classes=4, spread=3)
    decided = bl.decision_space(embedding, "Dog", 0)
    np.testing.assert_allclose(
        decided.points, special.softmax(embedding.logits[decided.rows], 1)[:, [1, 0]]
    )
    triple = bl.class_triple(embedding, 0, 1, "pig")
    np.testing.assert_allclose(
        np.abs(triple.points), np.abs(pca_scores(embedding.features[triple.rows], 3)), atol=1e-4
    )
    assert sorted(each.classes for each in bl.class_maps(embedding, "ox")) == [
        (2, 0),
        (2, 1),
        (2, 3),
    ]


def test_the_forecast_is_spearman_over_all_pairs():
    train, test = (blob_embedding(classes=6, spread=3, count=200, seed=seed) for seed in (0, 1))
    found, confusion = bl.forecast(train, test), bl.interference(test).matrix
    overlaps = [
        bl.complexity(bl.pair_map(train, *pair, resolution=8)).overlap for pair in found.pairs
    ]
    rates = [confusion[a, b] + confusion[b, a] for a, b in found.pairs]
    assert len(found.pairs) == 15 and found.low < found.value < found.high
    assert found.value == pytest.approx(stats.spearmanr(overlaps, rates).statistic)
    assert bl.forecast(train, test, measure="separation").value < -0.5


@pytest.mark.parametrize("view", ["neighbors", "exact"])
def test_an_evolution_keeps_its_axes_aligned(runs, view):
    followed = bl.evolution(runs[0], "T-shirt", "shirt", view=view, resolution=30)
    assert list(followed.epochs) == list(range(7))
    for before, after in zip(followed.maps, followed.maps[1:]):
        assert before.points[:, 1] @ after.points[:, 1] >= 0
        assert (np.diff(before.y) > 0).all()
    alone = bl.pair_map(runs[0].embedding(2), "T-shirt", "shirt", resolution=30)
    assert followed.complexity[2] == bl.complexity(alone)


def test_hard_samples_have_their_signed_distance_and_stay_text_in_csv(tmp_path):
    embedding = blob_embedding(["=1+1", "猫", "c"], spread=4)
    table, weight = bl.hard_samples(embedding, 0, 1, count=15), embedding.head.weight
    toward = np.diff(embedding.logits[:120, :2])[:, 0] / np.linalg.norm(weight[1] - weight[0])
    distances = toward * np.repeat([-1, 1], 60)
    assert [sample.index for sample in table] == np.argsort(distances)[:15].tolist()
    np.testing.assert_allclose([sample.distance for sample in table], np.sort(distances)[:15])
    table.save(tmp_path / "hard.csv")
    rows = list(csv.DictReader((tmp_path / "hard.csv").read_text("utf-8-sig").splitlines()))
    assert {row["label"] for row in rows} == {"'=1+1", "猫"} and float(rows[0]["distance"]) < 0


def test_a_runs_hard_samples_say_since_when_they_are_right(runs):
    right = np.array([e.predictions == e.labels for e in map(runs[0].embedding, range(7))])
    table = bl.hard_samples(runs[0], count=400)
    for sample, row in zip(table, table.rows):
        last_wrong = max(np.flatnonzero(~right[:, row]), default=-1)
        assert sample.correct_from == (None if last_wrong == 6 else last_wrong + 1)
        assert sample.index == runs[0].indices()[row]


def test_only_a_few_gram_matrices_are_kept(monkeypatch):
    monkeypatch.setattr("boundarylens.embedding.moments._KEPT_BYTES", 3 * 8 * 6**2)
    embedding = blob_embedding(classes=12)
    for other in range(1, 12):
        bl.spectrum(embedding, 0, other)
    assert len(embedding.moments._kept) == 3 and not embedding.moments._gathered


def test_a_spectrum_is_the_same_whether_or_not_a_copy_of_the_features_is_kept(monkeypatch):
    monkeypatch.setattr("boundarylens.embedding.moments._ROWS_AT_ONCE", 7)
    copied, streamed = blob_embedding(spread=4), blob_embedding(spread=4)
    found = [bl.spectrum(copied, 0, 2), bl.spectrum(copied, 0, 1)][-1]
    monkeypatch.setattr("boundarylens.embedding.moments._KEPT_BYTES", 0)
    expected = bl.spectrum(streamed, 0, 1)
    assert np.array_equal(found.eigenvalues, expected.eigenvalues)
    assert found.first_component_accuracy == expected.first_component_accuracy < 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda e: bl.pair_map(e, "cat", "dgo"),
            "unknown class 'dgo'.*did you mean 'dog'.*cat, dog",
        ),
        (lambda e: bl.pair_map(e, "cat", 7), "outside 0 to 2"),
        (lambda e: bl.pair_map(e, "cat", 0), "named twice"),
        (
            lambda e: bl.spectrum(
                bl.Embedding(e.features[:90], e.logits[:90], e.labels[:90]), 0, 2
            ),
            "no samples",
        ),
        (lambda e: bl.Embedding(e.features * np.inf, e.logits, e.labels), "NaN or infinite"),
        (lambda e: bl.Embedding(e.features[1:], e.logits, e.labels), "179 rows"),
        (
            lambda e: bl.Embedding(e.features, -e.logits, e.labels, head=e.head),
            "does not reproduce",
        ),
    ],
)
def test_mistakes_are_named(call, message):
    with refused(message):
        call(blob_embedding(["cat", "dog", "ox"]))
