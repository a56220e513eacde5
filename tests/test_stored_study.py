"""A study, and other files, as commit 8466fae wrote them. They are never regenerated."""

import csv
import json
import shutil
from concurrent.futures import Executor

import numpy as np
import pytest
from surface import STORED

import boundarylens as bl

STUDY = STORED / "study-v1"
RECORD = json.loads((STUDY / "study.json").read_text())


class NoWork(Executor):
    def submit(self, *arguments, **options):
        pytest.fail("a stored run was not reused")


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def assert_kept(stored, now):
    """Each stored row has its values still. It may have gained keys."""
    assert len(now) == len(stored) > 0
    for before, after in zip(stored, now):
        assert {key: after[key] for key in before} == before


def test_info_shows_the_study(cli):
    status, printed, _ = cli("info", STUDY)
    assert status == 0 and "A stored study, at laptop scale: 2 of 2 runs done" in printed
    assert [line.split()[-1] for line in printed.splitlines()[2:]] == ["holds", "fails", "holds"]
    assert_kept(RECORD["claims"], json.loads(cli("info", STUDY, "--json")[1])["claims"])


@pytest.mark.parametrize("key", [run["key"] for run in RECORD["runs"]])
def test_each_of_its_runs_opens_with_its_weights(key, cli):
    run = bl.Run(STUDY / "runs" / key)
    assert [checkpoint.epoch for checkpoint in run.checkpoints] == [0, 40]
    again = bl.embed(run, run.data.train)
    np.testing.assert_allclose(again.logits, run.embedding().logits, atol=1e-3)
    status, printed, _ = cli("info", run.path)
    assert status == 0 and "2 checkpoints of 10 train and 10 test samples" in printed


def test_running_it_again_reuses_every_run_and_gives_the_same_claims(tmp_path):
    copy = shutil.copytree(STUDY, tmp_path / "study")
    written = [copy / name for name in ("results.csv", "claims.csv", "report.html")]
    for path in written:
        path.unlink()
    record = bl.run_study(STORED / "study-v1.toml", copy, executor=NoWork())
    assert contents(copy / "runs") == contents(STUDY / "runs")
    assert_kept([{"key": run["key"], "status": "done"} for run in RECORD["runs"]], record["runs"])
    assert_kept(RECORD["claims"], record["claims"])
    for table in written[:2]:
        assert_kept(rows(STUDY / table.name), rows(table))
    assert all(claim["claim"] in written[2].read_text() for claim in RECORD["claims"])


@pytest.mark.filterwarnings("ignore:.*memorised")
@pytest.mark.parametrize(
    ("name", "first_input", "columns", "first_suspect"),
    [
        ("run-v1-texts", "frost and ice", ("text",), "words.csv:7"),
        ("run-v1-table", pytest.approx([0.41, 1.04]), ("height", "weight"), "people.csv:6"),
    ],
    ids=["texts", "table"],
)
def test_runs_on_texts_and_tables_open(name, first_input, columns, first_suspect):
    run = bl.Run(STORED / name)
    assert run.data.train.inputs[0] == first_input and run.data.train.columns == columns
    assert run.embedding().accuracy == 1
    assert bl.suspect_labels(run).files[0] == first_suspect


def test_a_score_over_samples_opens_with_its_parts():
    score = bl.Score.load(STORED / "score-v1-margin.json")
    assert score.value == pytest.approx(3.2954337) and score.engines == ("original",)
    assert list(score.parts["mislabeled"].protocol.samples) == [4, 32, 38, 39]


def test_a_comparison_opens_with_its_engines():
    path = STORED / "comparison-v1-engines.json"
    stored, comparison = json.loads(path.read_text()), bl.Comparison.load(path)
    assert comparison.matrix.tolist() == stored["matrix"]
    assert list(comparison.engines) == stored["engines"]


def test_a_pair_map_opens_as_it_would_be_drawn_today():
    run = bl.Run(STORED / "run-v1")
    stored = bl.BoundaryMap.load(STORED / "map-v2-pair.npz")
    today = bl.pair_map(bl.embed(run, run.data.train), 0, 1, resolution=8)
    np.testing.assert_allclose(stored.points, today.points, atol=1e-3)
    assert stored.classes == (0, 1) and np.mean(stored.labels == today.labels) > 0.9
