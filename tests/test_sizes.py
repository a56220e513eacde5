"""Wide features, large images, arrays in files, shards and the cache change no answer."""

import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from helpers import blobs, linear_model, refused, self_labelled, small_net

import boundarylens as bl
from boundarylens.data import mapped
from boundarylens.embedding import moments
from boundarylens.models.preprocessing import Preprocessing
from boundarylens.models.resizing import Resize
from boundarylens.models.torch_module import TorchClassifier

SAMPLES = self_labelled(small_net(), 200)


@pytest.mark.parametrize(("offset", "rank"), [(0, 80), (1e3, 80), (0, 1)])
def test_wide_features_have_the_axes_of_a_dense_svd(offset, rank, monkeypatch):
    monkeypatch.setattr(moments, "_WIDE", 50)
    features, labels, weight, _ = blobs(2, 80, 100)
    features = (features[:, :rank] @ np.eye(rank, 80) + offset).astype("f4")
    embedding = bl.Embedding(features, features @ weight.T, labels, head=(weight, None))
    centred = features - features.mean(axis=0, dtype=float)
    normal = (weight[1] - weight[0]) / np.linalg.norm(weight[1] - weight[0])
    for points, among in (
        (bl.pair_map(embedding, 0, 1, resolution=5).points, centred),
        (
            bl.exact_view(embedding, 0, 1).points[:, 1:],
            centred - np.outer(centred @ normal, normal),
        ),
    ):
        left, singular, _ = np.linalg.svd(among, full_matrices=False)
        expected = (left * singular)[:, : points.shape[1]]
        np.testing.assert_allclose(np.abs(points), np.abs(expected), atol=2e-3)
    assert bool(embedding.moments._kept) == (rank == 1)  # no Gram matrix, unless it has to be


def test_a_planes_anchors_are_resized_once():
    sizes, resize = [], Resize(8, None, "bicubic")
    large = np.random.default_rng(0).random((6, 3, 40, 40), "f4")
    scaling = Preprocessing(resize=lambda batch: (sizes.append(len(batch)), resize(batch))[1])
    model = TorchClassifier(small_net(), "net", scaling)
    each_point = bl.load_model(small_net(), transform=resize)
    model.scores(large)
    for anchors in (large[:3], large[3:]):
        sizes.clear()
        found, expected = (
            bl.plane_map(m, bl.Plane(*anchors), resolution=60) for m in (model, each_point)
        )
        assert sizes == [3] and np.mean(found.labels == expected.labels) > 0.999
        np.testing.assert_allclose(found.confidence, expected.confidence, atol=0.01)


def test_arrays_in_files_are_not_read_into_memory(monkeypatch, tmp_path):
    monkeypatch.setattr(mapped, "_LARGE_BYTES", 1000)
    for name in ("_CHECKED_AT_ONCE", "VALUES_AT_ONCE"):
        monkeypatch.setattr(f"boundarylens.data.arrays.{name}", 1 << 14)
    features, labels, weight, bias = blobs(200, 200, 50)
    logits = (features @ weight.T + bias).astype("f4")
    np.save(tmp_path / "features.npy", features.astype("f2"))
    np.save(tmp_path / "logits.npy", logits)
    stored = [np.load(tmp_path / f"{name}.npy", mmap_mode="r") for name in ("features", "logits")]
    tracemalloc.start()
    embedding = bl.Embedding(*stored, labels)
    predictions, peak = embedding.predictions, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < logits.nbytes / 4 and np.array_equal(predictions, logits.argmax(1))
    assert np.array_equal(embedding.features, features.astype("f2"))
    found = bl.embed(linear_model(weight, bias), (stored[0], labels))
    assert mapped.is_mapped(found.logits) and not mapped.is_mapped(logits)
    np.testing.assert_allclose(found.logits, stored[0] @ weight.T + bias, rtol=1e-3, atol=0.1)


def test_a_folder_of_arrays_is_a_models_outputs(cli, tmp_path):
    features, labels, weight, bias = blobs(count=20, spread=3)
    arrays = {"features": features, "logits": features @ weight.T + bias, "y": labels}
    np.savez(tmp_path / "all.npz", **arrays)
    for name, array in arrays.items():
        np.save(tmp_path / f"{name}.npy", array)
    folder, file = (bl.suspect_labels(each) for each in (tmp_path, tmp_path / "all.npz"))
    assert np.array_equal(folder.scores, file.scores) and cli("labels", tmp_path)[0] == 0
    np.save(tmp_path / "class_names.npy", np.array(["a", "b", None]))
    with refused("without objects"):
        bl.suspect_labels(tmp_path)


class Sending(ThreadPoolExecutor):
    """Gives each task its own copy, as a pool of processes does, without their start-up."""

    def submit(self, function, *args):
        return super().submit(*pickle.loads(pickle.dumps((function, *args))))


@pytest.mark.parametrize(
    "pool",
    [
        lambda: Sending(2),
        pytest.param(
            lambda: ProcessPoolExecutor(1, multiprocessing.get_context("spawn")),
            marks=pytest.mark.full,
        ),
    ],
)
def test_shards_give_the_same_embedding(pool, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("boundarylens.acceleration.inference._WORTH_FUSING", 0)
    model = bl.load_model(small_net(), class_names=list("dcba"))
    named = bl.Samples(SAMPLES.inputs, np.array(list("dcba"))[SAMPLES.labels])
    expected = bl.embed(model, named)
    with pool() as executor:
        found = bl.embed(model, named, executor=executor, shards=7)
    np.testing.assert_allclose(found.features, expected.features, atol=1e-5)
    np.testing.assert_allclose(found.head(found.features), expected.logits, atol=1e-4)
    assert (found.accuracy, found.class_names) == (1, tuple("dcba"))
    assert not list(tmp_path.iterdir())


def test_a_failed_shard_is_named(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    x, y, _, _ = blobs()
    x[100] = 1e3

    def fussy(batch):
        return batch[:, :3] if batch.max() < 1e3 else batch @ batch

    with ThreadPoolExecutor(1) as executor, refused("samples 90 to 179 were not embedded"):
        bl.embed(fussy, (x, y), executor=executor, shards=2)
