import json

import numpy as np
import pytest
from helpers import blobs, linear_model, refused

import boundarylens as bl
from boundarylens.planes.margins import crossings
from boundarylens.results.intervals import share_interval

INPUTS, LABELS, WEIGHT, BIAS = blobs()
SAMPLES = bl.Samples(INPUTS, LABELS, ["a", "b", "c"])
PLANES = bl.sample_planes(SAMPLES, 30)


def rival(seed):
    return linear_model(WEIGHT + np.random.default_rng(seed).normal(size=WEIGHT.shape), BIAS)


def test_reproducibility_is_the_mean_agreement_of_the_grids():
    score = bl.reproducibility(rival(0), rival(1), PLANES, exact=True)
    maps = [
        bl.plane_maps([rival(0), rival(1)], plane, resolution=50, exact=True) for plane in PLANES
    ]
    np.testing.assert_allclose(
        score.values, [1 - bl.disagreement(*two).disputed.mean() for two in maps]
    )
    assert score.low < score.value == pytest.approx(score.values.mean())
    assert score.queries == 2 * 30 * 2500 and score.outputs == ("logits", "logits")


def test_classes_in_another_order_are_matched_by_name():
    shuffled = bl.load_model(linear_model(WEIGHT[[2, 0, 1]], BIAS[[2, 0, 1]]), class_names="cab")
    score = bl.reproducibility(linear_model(WEIGHT, BIAS), shuffled, PLANES)
    assert score.low < score.value == 1


def test_models_of_different_tasks_are_refused():
    with refused("different numbers of classes"):
        bl.reproducibility(rival(0), linear_model(np.eye(6), 0), PLANES)


@pytest.mark.parametrize(
    "measure",
    [
        lambda: bl.fragmentation(rival(0), PLANES),
        lambda: bl.margin(rival(0), bl.Samples(INPUTS, np.roll(LABELS, 9), clean_labels=LABELS)),
    ],
)
def test_a_score_saves_and_loads_with_its_protocol(measure, tmp_path):
    score = measure()
    score.save(tmp_path / "score.json")
    loaded = bl.Score.load(tmp_path / "score.json")
    assert loaded.to_dict() == score.to_dict() and loaded.protocol == score.protocol
    assert (loaded - score).value == 0
    assert "95 %" in str(loaded) and "<table>" in loaded._repr_html_()


def test_a_score_from_a_later_release_is_refused(tmp_path):
    (tmp_path / "s.json").write_text(json.dumps({"format": "boundarylens-score", "version": 2}))
    with refused("upgrade"):
        bl.Score.load(tmp_path / "s.json")


@pytest.mark.parametrize(
    ("planes", "options", "difference"),
    [
        (PLANES, {"resolution": 30}, "resolution"),
        (PLANES, {"exact": True}, "exact"),
        (bl.sample_planes(SAMPLES, 30, seed=1), {}, "seed, triplets"),
        (bl.sample_planes(bl.Samples(2 * INPUTS, LABELS), 30), {}, "data"),
    ],
)
def test_scores_of_different_protocols_do_not_compare(planes, options, difference):
    first, second = (
        bl.fragmentation(rival(0), PLANES),
        bl.fragmentation(rival(1), planes, **options),
    )
    for operation in (first.__sub__, first.__lt__, first.__ge__):
        with refused(difference):
            operation(second)


def test_a_difference_is_paired_on_the_triplets():
    nudged = linear_model(WEIGHT + 0.02, BIAS + np.array([0.2, 0, 0]))
    first, second = (
        bl.reproducibility(m, rival(1), PLANES) for m in (linear_model(WEIGHT, BIAS), nudged)
    )
    difference = first - second
    assert difference.value == pytest.approx(first.value - second.value)
    assert difference.high - difference.low < (first.high - first.low) / 4


class TestCompare:
    def test_it_estimates_the_dense_score_at_the_requested_precision(self):
        result = bl.compare([rival(0), rival(1)], SAMPLES, precision=0.004)
        dense = bl.reproducibility(
            rival(0), rival(1), bl.Planes(SAMPLES, result.protocol.triplets[:1500])
        )
        # The estimate is that precise for these samples. Its interval also covers their choice.
        assert 0.003 < np.ptp(share_interval(result.values[0, 1])) / 2 <= 0.004
        assert (result.high - result.low)[0, 1] / 2 > 0.01
        assert result.matrix[0, 1] == pytest.approx(dense.value, abs=0.008)

    def test_each_model_is_asked_once_a_point(self):
        asked = []

        def counting(batch):
            asked.append(len(batch))
            return rival(0)(batch)

        result = bl.compare([counting, *map(rival, range(1, 5))], SAMPLES, precision=0.02)
        assert result.queries == (4 * len(result.protocol.triplets),) * 5
        assert sum(asked) - result.queries[0] == 8 + 8 + 4  # binding: a batch twice, and four alone

    def test_a_group_averages_over_pairs_of_different_runs(self):
        flat = bl.compare([rival(n) for n in range(4)], SAMPLES, precision=0.5).matrix
        grouped = bl.compare(
            {"x": [rival(n) for n in range(3)], "y": rival(3)}, SAMPLES, precision=0.5
        )
        within, between = flat[np.triu_indices(3, 1)].mean(), flat[3, :3].mean()
        np.testing.assert_allclose(grouped.matrix, [[within, between], [between, 1]])

    def test_it_saves_and_loads(self, tmp_path):
        result = bl.compare({"p": rival(0), "q": rival(1), "r": rival(2)}, SAMPLES, precision=0.05)
        result.save(tmp_path / "c.json")
        loaded = bl.Comparison.load(tmp_path / "c.json")
        assert np.array_equal(loaded.low, result.low)
        assert (loaded.score("p", "q") - result.score(0, 2)).value == pytest.approx(
            result.matrix[0, 1] - result.matrix[0, 2]
        )


class TestMargin:
    @pytest.mark.parametrize(
        ("labels_only", "tolerance"), [(False, 1e-5), (True, 1e-5 + 1 / 32 / 4096)]
    )
    def test_each_ray_of_a_linear_classifier_ends_at_the_closed_form(self, labels_only, tolerance):
        logits = linear_model(WEIGHT, BIAS)
        origins = INPUTS[::9].astype(float)
        steps = 12 * np.random.default_rng(0).normal(size=(len(origins), 5, 6))
        model = bl.load_model((lambda b: logits(b).argmax(1)) if labels_only else logits)
        found, _ = crossings(model, origins, origins[:, None] + steps)
        own = logits(origins).argmax(1)
        lead = logits(origins).max(1)[:, None] - logits(origins)
        closing = np.einsum("nrd,nkd->nrk", steps, WEIGHT - WEIGHT[own, None])
        expected = np.where(
            closing > 0, lead[:, None] / np.where(closing > 0, closing, 1), np.inf
        ).min(2)
        np.testing.assert_allclose(found, np.where(expected <= 1, expected, np.inf), atol=tolerance)

    def test_the_score_is_the_distance_to_the_hyperplane_along_the_rays(self):
        two = bl.Samples(np.array([[-1.0, 0.0], [2.0, 4.0]]), [0, 1])
        score = bl.margin(bl.load_model(lambda b: b[:, 0], output="logits"), two)
        np.testing.assert_allclose(score.values, [5 / 3, 10 / 3], rtol=1e-5)
        assert score.capped == 0

    def test_a_ray_that_crosses_nothing_counts_as_the_maximum(self):
        line = bl.Samples(np.full((200, 1), 2.0), [0, 1] * 100)
        score = bl.margin(lambda b: 1.3 * b[:, 0], line, toward="random", max_distance=10)
        assert score.capped == pytest.approx(0.5, abs=0.05)
        assert score.values.mean() == pytest.approx(2 + 8 * score.capped)

    def test_mislabeled_samples_are_reported_apart(self):
        noisy = bl.Samples(INPUTS, np.roll(LABELS, 9), clean_labels=LABELS)
        score = bl.margin(rival(0), noisy)
        assert np.array_equal(score.parts["mislabeled"].values, score.values[noisy.mislabeled])
        assert score.parts["correct"].value == np.median(score.values[~noisy.mislabeled])


@pytest.mark.parametrize("used", [3, 2])
def test_an_export_without_names_takes_the_order_of_its_original(used):
    function = linear_model(WEIGHT, BIAS)
    samples = bl.Samples(INPUTS[: 60 * used], np.array(["z", "y", "x"])[LABELS[: 60 * used]])
    original = bl.load_model(function, class_names="zyx")
    assert bl.compare([function, original], samples, precision=0.05).matrix[0, 1] == 1


def test_a_margin_of_very_few_samples_claims_nothing():
    score = bl.margin(rival(0), SAMPLES, count=3, max_distance=9)
    assert (score.low, score.high) == (0, 9)
