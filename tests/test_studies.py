import copy
import csv
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import refused
from scipy import stats

import boundarylens as bl
from boundarylens.plot.trends import trends
from boundarylens.studies import figures
from boundarylens.studies.claims import claim_cells
from boundarylens.studies.grid import expand
from boundarylens.studies.page import study_html
from boundarylens.studies.spec import PRESETS, load_study

TINY = Path(__file__).with_name("tiny-study.toml")


def run(source, out, **options):
    with ThreadPoolExecutor(2) as executor:
        return bl.run_study(source, out, executor=executor, **options)


def table(folder):
    return list(csv.DictReader((folder / "results.csv").read_text("utf-8-sig").splitlines()))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    return folder, run(TINY, folder)


def test_a_claims_interval_is_students_over_paired_seeds(finished):
    folder, record = finished
    own = [r for r in table(folder) if r["measure"] == "train_accuracy" and r["seed"] != "all"]
    sound, frozen = (
        np.array([float(r["value"]) for r in own if r["rate"] == rate])
        for rate in ("sound", "frozen")
    )
    assert sound[0] == bl.Run(folder / "runs" / own[0]["run"]).checkpoint().train_accuracy
    first, second = record["claims"]
    expected = stats.ttest_rel(sound, frozen).confidence_interval()
    assert (first["low"], first["high"]) == pytest.approx(tuple(expected), abs=1e-5)
    assert second["verdict"] == "fails" and second["ours"].endswith("for frozen")


def test_a_correlation_is_over_the_cells_means(finished, tmp_path):
    text = TINY.read_text().replace("frozen =", "slow = { lr = 0.01 }\nfrozen =")
    text += '[[claims]]\ntext = "t"\npublished = "p"\ncorrelate = ["test_error", "test_accuracy"]'
    (tmp_path / "s.toml").write_text(text)
    store = shutil.copytree(finished[0] / "runs", tmp_path / "runs")
    claim = run(tmp_path / "s.toml", tmp_path / "out", runs=store)["claims"][-1]
    assert (claim["value"], claim["verdict"]) == (-1, "fails")
    assert claim["rule"] == "rank correlation of test_error and test_accuracy above 0"


def test_a_cell_that_is_left_out_has_no_point_on_its_curve(finished, tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr(figures, "trends", lambda *given: drawn.append(given) or trends(*given))
    text = TINY.read_text().replace("[protocol]", "[axes.copy]\na = {}\nb = {}\n[protocol]")
    (tmp_path / "s.toml").write_text('leave_out = [{ rate = "sound", copy = "b" }]\n' + text)
    record = run(tmp_path / "s.toml", tmp_path / "out", runs=finished[0] / "runs")
    [(_, levels, panels)] = drawn
    whole, partial = panels["test_accuracy"].values()
    assert levels == ["sound", "frozen"] and record["figures"][0]["problem"] is None
    assert np.isnan(partial[0]).all() and partial[1, 0] == whole[1, 0] < whole[0, 0]


def test_it_writes_figures_and_one_page(finished, cli):
    folder, _ = finished
    page = (folder / "report.html").read_text()
    assert (
        "A &lt;tiny&gt; study" in page
        and "data:image/png" in page
        and (folder / "accuracy.pdf").exists()
    )
    assert "6 of 6 runs done" in cli("info", folder)[1]


def test_studies_share_runs_and_one_failure_does_not_stop_the_rest(finished, tmp_path):
    store = finished[0] / "runs"
    before = {path: path.stat().st_mtime_ns for path in store.rglob("*.*")}
    (tmp_path / "s.toml").write_text(TINY.read_text().replace("1e-9", "1e20"))
    record = run(tmp_path / "s.toml", tmp_path / "out", runs=store)
    assert [each["status"] for each in record["runs"]] == ["done"] * 3 + ["failed"] * 3
    assert "NaN" in record["runs"][3]["reason"] and record["claims"][0]["verdict"] == "inconclusive"
    assert table(tmp_path / "out") == [row for row in table(finished[0]) if row["rate"] == "sound"]
    assert all(path.stat().st_mtime_ns == moment for path, moment in before.items())


def test_the_page_names_no_folder_above_the_data_or_the_runs(finished, tmp_path):
    home = tmp_path / "Jo Private"
    for name in ("pets.npz", "runs/cnn-1/run.json"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).touch()
    record = copy.deepcopy(finished[1])
    record["runs"][0]["recipe"]["data"] = str(home / "pets.npz")
    record["runs"][0]["reason"] = f"cannot read {home}/pets.npz: <b> and '/srv/secret/w.pt'"
    record["figures"][0]["problem"] = f"{home}/runs/cnn-1/run.json is damaged"
    page = study_html(record, finished[0], home / "runs")
    assert "cannot read pets.npz: &lt;b&gt;" in page and "drawn: runs/cnn-1/run.json is" in page
    assert not any(each in page for each in ("Private", "secret", tmp_path.name))


def test_the_paper_scale_has_the_published_grids():
    counts = {name: len(expand(load_study(name, "paper"), Path(), {}).jobs) for name in PRESETS}
    assert len(counts) == 8
    assert (counts["double-descent"], counts["inductive-bias"], counts["optimizer-spectra"]) == (
        100,
        45,
        87,
    )


@pytest.mark.parametrize("name", PRESETS)
def test_each_claim_of_a_preset_has_a_precondition_and_ten_seeds(name):
    grid = expand(load_study(name, "laptop"), Path(), {})
    assert grid.study.claims and all(claim.requires for claim in grid.study.claims)
    assert all(len(grid.seeds(claim_cells(c, grid, {}))) == 10 for c in grid.study.claims)


def test_a_scale_that_a_study_lacks_is_not_taken_for_the_defaults():
    assert load_study("vanishing-boundary", "workstation").recipe["data"] == "cifar10"
    with refused("has no workstation scale"):
        load_study("distillation", "workstation")


def test_it_states_its_time_before_any_run_and_only_for_what_is_left(
    finished, tmp_path, monkeypatch, capsys
):
    monkeypatch.delenv("BOUNDARYLENS_QUIET")
    before = []
    monkeypatch.setattr(
        "boundarylens.studies.study.execute",
        lambda *_: before.append(capsys.readouterr().err) or {},
    )
    monkeypatch.setattr("boundarylens.studies.study._write_up", lambda *_: {})
    for epochs in (3, 3_000_000):
        longer = TINY.read_text().replace("1e-9", f"1e-9, epochs = {epochs}")
        (tmp_path / "s.toml").write_text(longer)
        bl.run_study(tmp_path / "s.toml", tmp_path / "out", runs=finished[0] / "runs", workers=2)
    assert before[0] == ""
    assert "3 of the study's 6 runs" in before[1] and "hours on 2 workers" in before[1]


def test_a_level_with_fewer_seeds_is_compared_on_those_that_both_have(finished, tmp_path):
    (tmp_path / "s.toml").write_text(TINY.read_text().replace("1e-9", "1e-9, seed_count = 2"))
    record = run(tmp_path / "s.toml", tmp_path / "out", runs=finished[0] / "runs")
    own = [r for r in table(tmp_path / "out") if r["measure"] == "train_accuracy"]
    assert [r["seed"] for r in own] == ["0", "1", "2", "all", "0", "1", "all"]
    values = np.array([float(r["value"]) for r in own])
    assert len(record["runs"]) == 5 and record["claims"][0]["seeds"] == 2
    assert record["claims"][0]["value"] == pytest.approx(np.mean(values[:2] - values[4:6]))


def test_a_printed_preset_is_the_same_study(cli, tmp_path):
    (tmp_path / "mine.toml").write_text(cli("study", "distillation", "--print")[1])
    assert load_study(tmp_path / "mine.toml", "paper") == load_study("distillation", "paper")


@pytest.mark.parametrize("name", PRESETS)
def test_a_smoke_test_keeps_every_cell_and_cuts_the_rate_with_the_batch(name):
    whole, short = (expand(load_study(name, "paper"), Path(), {}, smoke) for smoke in (False, True))
    first_seed = [trial for trial in whole.trials if trial.seed == whole.study.seeds[0]]
    for trials in zip(first_seed, short.trials, strict=True):
        recipes = [trial.job.recipe for trial in trials]
        assert recipes[1].epochs == 1 and recipes[1].batch_size == 4
        if recipes[0].optimizer == "sgd":
            rates = [
                np.divide(each.lr_search or each.lr or 0.1, each.batch_size) for each in recipes
            ]
            assert np.allclose(*rates)


def test_a_dry_run_downloads_and_writes_nothing(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("boundarylens.data.downloads.fetch", pytest.fail)
    status, out, _ = cli(
        "study", "vanishing-boundary", "--scale", "paper", "--dry-run", "--json", "-o", tmp_path
    )
    plan = json.loads(out)
    assert status == 0 and len(plan["runs"]) == 3 and not list(tmp_path.iterdir())
    assert plan["seconds"] > 100 and plan["disk_bytes"] == 4.5e9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (('rate = "sound" }', 'rate = "Sund" }'), "unknown level of rate 'Sund'"),
        (('"test_accuracy", ', '"test_acuracy", '), "did you mean 'test_accuracy'"),
        (("batch_size", "batchsize"), "did you mean 'batch_size'"),
        (('each = "rate"', 'eech = "rate"'), "unknown claim key 'eech'"),
        (("1e-9", "1e-9, seed_count = [0]"), "as in seed_count = 2"),
        (("lr = 1e-9", "trained = 3"), "give a model or a list of them"),
        (("above = 0.99", 'requires = [{ measure = "rank" }]'), "needs at_least or at_most"),
        (("seeds =", "leave_out = [{}]\nseeds ="), "leaves the study no runs"),
        (("[protocol]", '[protocol]\npair = ["cat", "dog"]'), "unknown class 'cat'"),
    ],
)
def test_a_mistake_in_the_file_is_named_before_any_run(change, message, tmp_path):
    (tmp_path / "s.toml").write_text(TINY.read_text().replace(*change))
    with refused(message):
        run(tmp_path / "s.toml", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_sgd_stays_annealed_where_the_other_optimizers_are_not():
    grid = expand(load_study("optimizer-spectra", "paper"), Path(), {})
    constant = {t.job.recipe.optimizer for t in grid.trials if t.job.recipe.schedule == "constant"}
    assert len(constant) == 9 and "sgd" not in constant and len(grid.jobs) == (19 + 10) * 3
