"""Following SLURM jobs through a queue and a disk that answer late or not at all."""

import os
import pickle
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import refused

import boundarylens as bl
from boundarylens.runs import slurm


@dataclass(frozen=True)
class Work:
    file: Path

    @property
    def done(self):
        return self.file.exists()

    def __call__(self):
        self.file.touch()


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """Job 31 on stand-ins for SLURM's commands. An event happens at its second of a false clock."""
    clock = [0]
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)

    def follow(squeue, events):
        commands = {"sbatch": "echo Submitted batch job 31", "srun": "", "squeue": squeue}
        for name, text in (commands | {"scancel": 'echo "$@" >cancelled'}).items():
            Path(name).write_text(f"#!/bin/bash\n{text}\n")
            Path(name).chmod(0o755)

        def sleep(_):
            clock[0] += 10
            assert clock[0] < 3000, "it polls for ever"
            events.get(clock[0], lambda: None)()

        monkeypatch.setattr(slurm, "time", SimpleNamespace(sleep=sleep, monotonic=lambda: clock[0]))
        ((_, outcome),) = slurm.on_slurm(bl.Slurm(), [Work(Path("result"))], tmp_path / "logs")
        return outcome, clock[0]

    return follow


def returns(value):
    return lambda: Path("logs/31_0_result.pkl").write_bytes(pickle.dumps(("success", value)))


finishes = Path("result").touch


def test_a_job_that_the_default_view_hides_is_waited_for(cluster, monkeypatch):
    monkeypatch.setenv("SQUEUE_STATES", "RUNNING")
    squeue = '[[ ! -e result && " $* " == *" --all "* && -z $SQUEUE_STATES ]] && echo 31; true'
    assert cluster(squeue, {300: finishes}) == (None, 300)


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ({50: finishes}, None),
        ({10: returns(None), 50: finishes}, None),
        ({50: returns("the loss became NaN")}, "the loss became NaN"),
    ],
)
def test_a_result_that_the_disk_shows_late_counts(events, expected, cluster):
    assert cluster("", events) == (expected, 50)


def test_a_job_that_leaves_nothing_is_reported(cluster):
    outcome, seconds = cluster("", {})
    assert "31 was cancelled or killed" in outcome and seconds < 100


def test_a_short_outage_is_sat_out(cluster):
    assert cluster("test -e up", {400: Path("up").touch, 430: finishes}) == (None, 430)


def test_a_result_counts_while_squeue_fails(cluster):
    assert cluster("exit 1", {200: finishes}) == (None, 200)


def test_a_lasting_outage_ends_the_wait(cluster):
    with refused("squeue has failed for 10 minutes.*no controller"):
        cluster("echo no controller >&2; exit 1", {})
    assert Path("cancelled").read_text() == "31\n"
