import os
from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import settings

import boundarylens as bl
from boundarylens.cli import main

os.environ["BOUNDARYLENS_QUIET"] = "1"
settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")

# Its classes are built on Lightning's, which the fast tier's environment lacks.
collect_ignore = [] if find_spec("lightning") else ["full/test_trainers_stopping.py"]


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "full":
            item.add_marker(pytest.mark.full)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("BOUNDARYLENS_NO_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def fashion():
    whole = bl.load_data("fashion-mnist-sample")
    return bl.Dataset(whole.train.subset(slice(400)), whole.test.subset(slice(200)))


@pytest.fixture(scope="session")
def fashion_file(fashion, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "fashion.npz"
    splits = {"train": fashion.train, "test": fashion.test}
    arrays = {f"x_{name}": split.inputs for name, split in splits.items()}
    arrays |= {f"y_{name}": split.labels for name, split in splits.items()}
    np.savez(path, class_names=fashion.train.class_names, **arrays)
    return path


@pytest.fixture(scope="session")
def runs(fashion_file, tmp_path_factory):
    """Two seeds of a small network."""
    folder = tmp_path_factory.mktemp("runs")
    recipe = bl.Recipe(data=str(fashion_file), width=4, epochs=6, batch_size=20, device="cpu")
    return [bl.train(recipe.replace(seed=seed), folder / f"seed-{seed}") for seed in (0, 1)]


@pytest.fixture(scope="session")
def model(runs):
    return bl.load_model(runs[0], device="cpu")


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process; returns its status, stdout and stderr."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
