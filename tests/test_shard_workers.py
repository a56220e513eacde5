"""Shards on workers that were forked, or that outlive an interrupt."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import blobs

import boundarylens as bl

FORKING = """
import multiprocessing, signal, numpy as np, torch, boundarylens as bl
from concurrent.futures import ProcessPoolExecutor
from sklearn.ensemble import HistGradientBoostingClassifier

x = np.random.default_rng(0).random((2000, 200), dtype="f4")
y = (x[:, 0] > 0.5).astype(int)
net = torch.nn.Sequential(torch.nn.Linear(200, 512), torch.nn.ReLU(), torch.nn.Linear(512, 2))
for model in (net, HistGradientBoostingClassifier(max_iter=2, max_bins=4).fit(x, y)):
    expected = bl.embed(model, (x, y)).logits
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), signal.alarm, (30,)) as pool:
        found = bl.embed(model, (x, y), executor=pool, shards=3).logits
    np.testing.assert_allclose(found, expected, atol=1e-5)
assert torch.get_num_threads() == 2
"""


@pytest.mark.full
def test_a_forked_worker_does_not_wait_for_its_parents_threads(tmp_path):
    threads = os.environ | {"OMP_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", FORKING], check=True, cwd=tmp_path, env=threads)


def test_a_shard_that_outlives_an_interrupt_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y, *_ = blobs()
    started, interrupted, rows = threading.Event(), threading.Event(), set()

    def model(batch):
        if threading.current_thread() is not threading.main_thread():
            started.set()
            interrupted.wait(30)
            rows.update(row.tobytes() for row in batch)
        return batch[:, :3]

    def interrupt(*_):
        started.wait(30)
        raise KeyboardInterrupt

    monkeypatch.setattr("boundarylens.runs.launchers.as_completed", interrupt)
    with ThreadPoolExecutor(1) as pool:
        with pytest.raises(KeyboardInterrupt):
            bl.embed(model, (x, y), executor=pool, shards=4)
        interrupted.set()
    assert not list(tmp_path.iterdir())
    assert 45 <= len(rows) < 90  # the other shards never started
