import numpy as np
import pytest
from helpers import blobs, images, linear_model, plain_grid, refused
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import boundarylens as bl
from boundarylens.planes.regions import count_regions

UNIT = bl.Plane([0.0, 0.0], [1.0, 0.0], [0.0, 1.0], padding=0)


def islands(*discs, labels=False):
    """Class 1 inside each (x, y, radius), with a smooth logit."""

    def model(points):
        depth = np.max([r - np.hypot(points[:, 0] - x, points[:, 1] - y) for x, y, r in discs], 0)
        return (depth > 0).astype(int) if labels else np.column_stack([0 * depth, 10 * depth])

    return model


def flood_fill_count(labels):
    unseen, count = set(np.ndindex(labels.shape)), 0
    while unseen:
        stack, count = [unseen.pop()], count + 1
        while stack:
            row, column = cell = stack.pop()
            for other in ((row + r, column + c) for r in (-1, 0, 1) for c in (-1, 0, 1)):
                if other in unseen and labels[other] == labels[cell]:
                    unseen.remove(other)
                    stack.append(other)
    return count


@given(arrays(int, (7, 7), elements=st.integers(0, 2)))
def test_regions_are_counted_as_a_flood_fill_counts_them(labels):
    assert count_regions(labels) == flood_fill_count(labels)


@given(st.integers(0, 999), st.sampled_from([0, 0.1, 0.5]), st.integers(2, 40))
def test_the_exact_grid_follows_the_definition(seed, padding, resolution):
    rng = np.random.default_rng(seed)
    anchors, model = rng.normal(size=(3, 5)), linear_model(rng.normal(size=(4, 5)), 0)
    found = bl.plane_map(
        model, bl.Plane(*anchors, padding=padding), resolution=resolution, exact=True
    )
    (x, y), expected = plain_grid(
        lambda batch: model(batch).argmax(1), anchors, resolution, padding
    )
    np.testing.assert_allclose([found.x, found.y], [x, y], atol=1e-9)
    assert np.array_equal(found.labels, expected)
    assert found.queries == resolution**2


@pytest.mark.parametrize("resolution", [2, 14, 19, 20, 26, 37, 101, 130])
def test_refinement_of_a_linear_model_is_exact_at_any_resolution(resolution):
    inputs, _, weight, bias = blobs()
    plane, model = bl.Plane(*inputs[[0, 60, 120]]), linear_model(weight, bias)
    refined, dense = (
        bl.plane_map(model, plane, resolution=resolution, exact=e) for e in (False, True)
    )
    assert np.array_equal(refined.labels, dense.labels)
    np.testing.assert_allclose(refined.confidence, dense.confidence, atol=0.01)


@pytest.mark.parametrize("labels", [False, True])
@pytest.mark.parametrize("resolution", [50, 300])
def test_constructed_islands_are_counted(labels, resolution):
    model = islands((0.2, 0.2, 0.1), (0.7, 0.3, 0.06), (0.45, 0.8, 0.12), labels=labels)
    found = bl.plane_map(model, UNIT, resolution=resolution)
    assert count_regions(found.labels) == 4
    assert found.queries < 0.6 * resolution**2


def test_an_island_under_the_coarse_step_is_found_if_the_logits_lead_to_it():
    found = bl.plane_map(islands((0.47, 0.53, 0.012)), UNIT)
    assert count_regions(found.labels) == 2


def test_an_island_that_leaves_no_trace_is_missed_and_the_audit_says_how_much_could_be():
    model = islands((0.484, 0.516, 0.006), labels=True)
    refined, dense = bl.plane_map(model, UNIT), bl.plane_map(model, UNIT, exact=True)
    assert (count_regions(refined.labels), count_regions(dense.labels)) == (1, 2)
    assert (refined.audit.points, refined.audit.errors) == (600, 0)
    assert np.mean(refined.labels != dense.labels) < refined.audit.bound
    assert refined.audit.bound == pytest.approx(1 - 0.05 ** (1 / 600))


def test_the_audit_catches_a_pattern_that_the_coarse_lattice_cannot_see():
    def ripples(points):
        wave = (np.sin(16 * np.pi * points) ** 2).prod(axis=1)
        return np.column_stack([np.full(len(points), 0.6), wave])

    refined, dense = (bl.plane_map(ripples, UNIT, resolution=257, exact=e) for e in (False, True))
    assert refined.audit.rounds > 1
    assert np.mean(refined.labels == dense.labels) >= 0.9998


def test_a_trained_network_is_refined_with_few_queries(model, fashion):
    planes = bl.sample_planes(fashion.test, 12)
    refined, dense = (bl.fragmentation(model, planes, exact=exact) for exact in (False, True))
    assert refined.value == pytest.approx(dense.value, rel=0.02)
    assert refined.queries < dense.queries / 4 and dense.queries == 12 * 2500
    refined, dense = (
        bl.plane_map(model, planes[0], resolution=200, exact=e) for e in (False, True)
    )
    assert np.mean(refined.labels == dense.labels) >= 0.9995
    assert refined.queries < 3000


def test_a_thousand_classes_keep_their_indices_and_confidence():
    rng = np.random.default_rng(0)
    model = linear_model(3 * rng.normal(size=(1000, 8)), 0)
    plane = bl.Plane(*rng.normal(size=(3, 8)))
    refined, dense = (bl.plane_map(model, plane, resolution=120, exact=e) for e in (False, True))
    assert np.array_equal(refined.labels, dense.labels) and dense.labels.max() > 255
    np.testing.assert_allclose(refined.confidence, dense.confidence, atol=0.02)


def test_a_class_that_leads_only_between_the_first_nodes_gets_a_channel():
    def model(batch):
        logits = np.tile(-1 - np.arange(20.0), (len(batch), 1))
        logits[:, 0] = 2 * (batch[:, 0] - 0.53)
        logits[:, 1] = -logits[:, 0]
        logits[:, 19] = 1 - 3000 * (batch[:, 0] - 0.53) ** 2
        return logits

    refined, dense = (bl.plane_map(model, UNIT, resolution=200, exact=e) for e in (False, True))
    assert np.array_equal(refined.labels, dense.labels) and 19 in dense.labels
    assert refined.audit.rounds == 1


def test_no_batch_holds_the_whole_grid():
    sizes = []

    def model(batch):
        sizes.append(len(batch))
        return batch

    bl.plane_map(model, UNIT, resolution=200, exact=True)
    assert max(sizes) <= 256


def test_a_nonlinear_transform_is_applied_to_every_point():
    model = bl.load_model(
        lambda b: np.column_stack([b.sum(1), np.full(len(b), 0.5)]), transform=np.square
    )
    found = bl.plane_map(model, UNIT, resolution=30, exact=True)
    assert np.array_equal(found.labels, np.add.outer(found.y**2, found.x**2) < 0.5)


class TestTriplets:
    labels = np.arange(48) % 4
    samples = bl.Samples(
        images(), np.where(np.arange(48) < 8, (labels + 1) % 4, labels), clean_labels=labels
    )

    def drawn(self, kind):
        return bl.sample_planes(self.samples, 40, kind=kind).triplets

    def test_each_kind_is_what_it_says(self):
        given, wrong = self.samples.labels, self.samples.mislabeled
        assert all(len(set(row)) == 3 for row in self.drawn("any"))
        assert all(len(set(row)) == 3 for row in given[self.drawn("distinct")])
        assert all(len(set(row)) == 1 for row in given[self.drawn("same")])
        assert not wrong[self.drawn("correct")].any()
        assert (wrong[self.drawn("mislabeled")] == [False, False, True]).all()
        assert all(len(set(row)) == 1 for row in self.labels[self.drawn("mislabeled")])

    def test_the_controls_leave_the_manifold(self):
        plane = bl.sample_planes(self.samples, 1, kind="shuffled")[0]
        pixels = [
            a[0].reshape(3, -1).T.tolist()
            for a in (plane.anchors, self.samples.take(plane.indices))
        ]
        assert pixels[0] != pixels[1] and sorted(pixels[0]) == sorted(pixels[1])
        dark = bl.Samples(images() // 8, self.labels)
        noise = bl.sample_planes(dark, 1, kind="noise")[0].anchors
        assert noise.mean() == pytest.approx(0.5, abs=0.05) and 0 <= noise.min() < noise.max() <= 1

    def test_a_seed_decides_them_and_a_larger_count_extends_them(self):
        assert np.array_equal(bl.sample_planes(self.samples, 7).triplets, self.drawn("any")[:7])
        assert not np.array_equal(
            bl.sample_planes(self.samples, 40, seed=1).triplets, self.drawn("any")
        )

    def test_duplicates_are_redrawn_when_sampled_and_refused_when_given(self):
        copies = bl.Samples(np.repeat(images(4), 10, axis=0), np.arange(40) % 2)
        assert all(len(set(row // 10)) == 3 for row in bl.sample_planes(copies, 30).triplets)
        with refused("span no plane"):
            bl.Planes(copies, [[0, 1, 20]])

    def test_a_feature_in_large_units_does_not_make_a_triplet_look_collinear(self):
        assert bl.Plane([0, 0], [4e6, 0.1], [9e6, 1]).shape[2] > 0

    @pytest.mark.parametrize(
        ("make", "message"),
        [
            (lambda: bl.Plane([0, 0], [1, 1], [3, 3]), "collinear"),
            (lambda: bl.Plane([0, 0], [1, 1], [np.nan, 3]), "NaN"),
            (lambda: bl.sample_planes(bl.Samples(np.arange(9.0), np.arange(9) % 2), 1), "one line"),
            (
                lambda: bl.sample_planes(bl.Samples(images(), [0, 1] * 24), 1, kind="distinct"),
                "three",
            ),
            (
                lambda: bl.sample_planes(bl.Samples(images(), [0, 1] * 24), 1, kind="mislabeled"),
                "clean",
            ),
            (
                lambda: bl.sample_planes(bl.Samples(["a", "b", "a"], [0, 1, 0]), 1),
                "different texts",
            ),
            (lambda: bl.Planes(bl.Samples(images(), [0, 1] * 24), [[0, 1, 48]]), "index"),
            (lambda: bl.plane_map(np.sin, UNIT, resolution=10**6), "4,096"),
        ],
    )
    def test_what_spans_no_plane_is_refused(self, make, message):
        with refused(message):
            make()


def test_a_map_saves_and_loads_whole(model, fashion, tmp_path):
    found = bl.plane_map(model, bl.sample_planes(fashion.test, 1)[0], resolution=40)
    found.save(tmp_path / "map.npz")
    np.testing.assert_equal(vars(bl.BoundaryMap.load(tmp_path / "map.npz")), vars(found))


def test_a_plane_is_followed_through_a_run(runs, fashion):
    plane = bl.sample_planes(fashion.test, 1)[0]
    frames = bl.plane_evolution(f"{runs[0].path}@3", plane, resolution=20)
    assert [frame.title.split(",")[0] for frame in frames] == [f"epoch {n}" for n in range(4)]
    assert np.array_equal(
        frames[2].labels, bl.plane_map(f"{runs[0].path}@2", plane, resolution=20).labels
    )
