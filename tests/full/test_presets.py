"""Each preset at the paper's scale: planned, and trained for a few steps."""

import numpy as np
import pytest
from helpers import images

import boundarylens as bl
from boundarylens.data.benchmarks import CIFAR10_CLASSES
from boundarylens.studies.spec import PRESETS


@pytest.mark.parametrize("name", PRESETS)
def test_the_plan_lists_runs_disk_and_time(name, tmp_path, monkeypatch):
    monkeypatch.setattr("boundarylens.data.downloads.fetch", pytest.fail)
    plan = bl.run_study(name, tmp_path, scale="paper", dry_run=True)
    assert all(run["seconds"] > 0 and 0 < run["disk_bytes"] <= 1.5e9 for run in plan["runs"])
    assert plan["seconds"] == pytest.approx(sum(run["seconds"] for run in plan["runs"]))


@pytest.mark.parametrize("name", ["vanishing-boundary", "skip-connections"])
def test_the_paper_scale_trains_for_a_few_steps_and_draws_its_figures(name, tmp_path):
    pixels, labels = np.tile(images(60), (1, 1, 4, 4)), np.arange(60) % 10
    arrays = {"x_train": pixels, "y_train": labels, "x_test": pixels, "y_test": labels}
    np.savez(tmp_path / "data.npz", class_names=CIFAR10_CLASSES, **arrays)
    record = bl.run_study(
        name, tmp_path / "out", scale="paper", smoke=True, data=tmp_path / "data.npz"
    )
    assert {run["status"] for run in record["runs"]} == {"done"}
    assert [figure["problem"] for figure in record["figures"]] == [None] * len(record["figures"])
