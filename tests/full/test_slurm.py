"""A study on a real SLURM, which .ci/run starts."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

import boundarylens as bl

TINY = Path(__file__).parents[1] / "tiny-study.toml"


def test_interrupted_jobs_resume_and_the_table_equals_the_local_one(tmp_path):
    if "SLURM_CONF" not in os.environ:
        pytest.skip("SLURM_CONF does not name a test cluster; see docs/development.md")
    study = tmp_path / "study.toml"
    text = TINY.read_text().replace("epochs = 3", "epochs = 120").replace("[0, 1, 2]", "[0, 1]")
    study.write_text(text.replace("frozen = { lr = 1e-9 }", "frozen = { lr = 1e-9, epochs = 2 }"))
    command = [sys.executable, "-m", "boundarylens", "study", study, "-o"]
    on_slurm = [*command, tmp_path / "cluster", "--executor", "slurm", "--partition", "main"]
    on_slurm += ["--gpus", "0", "--minutes", "10", "--parallel", "1"]

    def job_in_mid_run(launcher):
        while launcher.poll() is None:
            for state in tmp_path.glob("cluster/runs/*/resume.safetensors"):
                running = subprocess.check_output(
                    ["squeue", "-h", "-r", "-t", "R", "-o", "%A"], text=True
                )
                return running.split()[0], state.parent
            time.sleep(0.02)
        pytest.fail("the study ended before a job could be interrupted")

    launcher = subprocess.Popen(on_slurm, stdout=subprocess.PIPE, text=True)
    job, cancelled = job_in_mid_run(launcher)
    # The step is named because submitit ignores the SIGTERM that a whole job gets first, and a
    # run this short would finish before the SIGKILL that follows.
    subprocess.run(["scancel", "--signal=KILL", f"{job}.0"], check=True)
    printed = launcher.communicate(timeout=600)[0]
    assert (
        launcher.returncode == 1
        and "3 of 4 runs done" in printed
        and "cancelled or killed" in printed
    )
    assert 0 < bl.Run(cancelled).checkpoint().epoch < 120
    started = bl.Run(cancelled).weights_file(0).stat().st_mtime_ns

    subprocess.run(on_slurm, check=True, timeout=600)
    assert bl.Run(cancelled).weights_file(0).stat().st_mtime_ns == started
    subprocess.run([*command, tmp_path / "local"], check=True, timeout=600)
    for name in ("results.csv", "claims.csv"):
        assert (tmp_path / "cluster" / name).read_text() == (tmp_path / "local" / name).read_text()


def test_shards_on_the_cluster_give_the_same_embedding(runs, fashion, monkeypatch, tmp_path):
    if "SLURM_CONF" not in os.environ:
        pytest.skip("SLURM_CONF does not name a test cluster; see docs/development.md")
    monkeypatch.chdir(tmp_path)
    cluster = bl.Slurm("main", gpus=0, minutes=5)
    found = bl.embed(runs[0], fashion.test, executor=cluster, shards=2)
    assert found.features == pytest.approx(bl.embed(runs[0], fashion.test).features, abs=1e-4)
