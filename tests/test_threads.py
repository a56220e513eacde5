"""Work on several threads gives what one thread gives, and leaves the process as it was."""

import gc
import threading
import warnings

import numpy as np
import pytest
from helpers import refused
from PIL import Image
from threadpoolctl import threadpool_info

import boundarylens as bl
from boundarylens.classifier import passes
from boundarylens.data.images import ImageInputs
from boundarylens.threads import in_threads, side_by_side


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")


def test_results_come_in_order_and_closing_drops_the_rest():
    begun = []
    results = in_threads(lambda n: begun.append(n) or -n, range(1000))
    assert [next(results) for _ in range(5)] == [0, -1, -2, -3, -4]
    results.close()
    assert len(begun) < 20
    with pytest.raises(ZeroDivisionError):
        list(in_threads(lambda n: 1 / n, range(-9, 9)))


def test_an_analysis_puts_the_processs_settings_back(model, fashion, tmp_path):
    def settings():
        threads = {each["filepath"]: each["num_threads"] for each in threadpool_info()}
        return gc.get_threshold(), threads

    before = settings()
    with side_by_side(lambda _: settings()[1], [0]) as inside:
        assert all(n == 1 for path, n in next(inside).items() if "openblas" in path)
    bl.analyze(model, fashion, effort="quick").save(tmp_path / "a.html")
    after = settings()
    assert after[0] == before[0] and after[1].items() >= before[1].items()


@pytest.fixture
def photographs(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(40):
        (folder := tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        pixels = rng.integers(256, size=(120 + number, 130, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.png")
    return tmp_path


def test_photographs_are_decoded_on_threads_ahead_of_the_model(photographs, monkeypatch):
    samples, filters = bl.load_data(photographs).train, list(warnings.filters)
    expected = np.concatenate([samples.take([n]) for n in range(40)]).mean(axis=(2, 3))[:, :2]
    model = bl.load_model(lambda x: x.mean(axis=(2, 3))[:, :2], output="logits")
    model.batch_size = 5
    model = model.bind(samples, labelled=False)
    threads, usual = [], ImageInputs.original
    monkeypatch.setattr(passes, "_CHUNK_BATCHES", 1)
    monkeypatch.setattr(
        ImageInputs, "original", lambda *args: threads.append(threading.get_ident()) or usual(*args)
    )
    parts = passes.answers_of(model, samples, features=False)
    np.testing.assert_allclose(np.concatenate([each[2] for each in parts]), expected, rtol=1e-5)
    assert sum(each != threading.get_ident() for each in threads) >= 40
    assert warnings.filters == filters


def test_a_broken_photograph_is_named_from_any_thread(photographs):
    samples, file = bl.load_data(photographs).train, photographs / "b" / "27.png"
    file.write_bytes(file.read_bytes()[:2000])
    with refused("27.png is broken"):
        samples.take(range(40))
