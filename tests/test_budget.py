"""An analysis keeps to its time, on a clock that only the model's queries advance."""

import json
import re
import signal
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import blobs, linear_model, refused
from hypothesis import given
from hypothesis import strategies as st

import boundarylens as bl
from boundarylens import deadline, progress
from boundarylens.boundaries import by_queries
from boundarylens.inquiry import budget, paces
from boundarylens.inquiry.budget import Wish, allocate
from boundarylens.measures import MEASURES
from boundarylens.questions.overview import maps

INPUTS, LABELS, WEIGHT, BIAS = blobs(spread=2, count=200)
DATA, LOGITS = (INPUTS, LABELS), linear_model(WEIGHT, BIAS)
PACE = 0.03  # seconds a query
PASS = PACE * len(INPUTS)


class SlowModel:
    """Between the samples, once it has been timed, it is `surprise` times slower."""

    def __init__(self, clock, surprise=1, interrupt_at=np.inf):
        self.clock, self.surprise, self.interrupt_at, self.seen = clock, surprise, interrupt_at, []

    def __call__(self, batch):
        self.seen += [row.tobytes() for row in batch]
        self.clock.now += len(batch) * PACE * (self.surprise if len(self.seen) > 900 else 1)
        if len(self.seen) > self.interrupt_at:
            signal.raise_signal(signal.SIGINT)
        return LOGITS(batch) + np.sin(batch[:, :3])

    def loaded(self):
        model = bl.load_model(self, name="slow")
        model.batch_size = 16
        return model


@pytest.fixture
def clock(monkeypatch):
    fake = SimpleNamespace(now=0.0, monotonic=lambda: fake.now)
    for module in (budget, deadline, paces, progress):
        monkeypatch.setattr(module, "time", fake)
    monkeypatch.setattr(maps, "_in_time", lambda *_: [])  # t-SNE takes real time
    return fake


def counts(analysis):
    result = analysis.to_dict()
    return {key: len(result[key]["values"]) if result[key] else 0 for key in MEASURES}


@given(
    st.lists(st.tuples(st.integers(1, 9), st.integers(0, 50), st.floats(0, 9)), max_size=5),
    st.floats(0, 500),
)
def test_an_allocation_fits_and_leaves_out_only_what_cannot(sizes, seconds):
    wishes = [Wish("", few, few + more, each) for few, more, each in sizes]
    granted = list(zip(wishes, allocate(wishes, seconds)))
    assert sum(wish.each * count for wish, count in granted) <= seconds + 1e-9
    for place, (wish, count) in enumerate(granted):
        ahead = sum(each.fewest * each.each for each, n in granted[:place] if n)
        assert wish.fewest <= count <= wish.most or (
            count == 0 and ahead + wish.fewest * wish.each > seconds - 1e-9
        )


@pytest.mark.parametrize(("seconds", "surprise"), [(22, 1), (150, 1), (1500, 1), (400, 5)])
def test_a_budget_is_kept_and_no_score_is_thin(seconds, surprise, clock):
    analysis = bl.analyze(SlowModel(clock, surprise).loaded(), DATA, budget=seconds)
    assert PASS < clock.now <= 1.1 * seconds
    for key, count in counts(analysis).items():
        assert count == 0 or count >= MEASURES[key].counts["fewest"]
        assert (MEASURES[key].title in " ".join(analysis.notes)) == (count == 0)
    if seconds == 1500:
        assert clock.now > seconds / 2 and all(counts(analysis).values())


def test_quick_leaves_out_thin_scores_and_names_a_budget_that_gets_them(clock):
    quick = bl.analyze(SlowModel(clock).loaded(), DATA, effort="quick")
    assert clock.now <= PASS + 1700 * PACE and not any(counts(quick).values())
    (plane,) = quick._results["further"].planes
    assert plane.maps[0].queries == 150 and plane.maps[0].agreement > 0.9
    assert len(quick.to_dict()["errors"]["explanations"]) == 1
    assert quick.to_dict()["hard_samples"] and quick.to_dict()["suspect_labels"]
    enough = int(re.search(r"--budget (\d+)", " ".join(quick.notes))[1])
    again = bl.analyze(SlowModel(clock).loaded(), DATA, effort="quick", budget=enough)
    assert all(counts(again).values()) and "Left out" not in " ".join(again.notes)


def test_a_budget_under_the_pass_ends_with_the_pass(clock):
    trial = SlowModel(SimpleNamespace(now=0))
    bl.embed(trial.loaded(), DATA)
    analysis = bl.analyze(SlowModel(clock).loaded(), DATA, budget=5)
    assert clock.now == pytest.approx(trial.clock.now)
    enough = int(re.search(r"--budget (\d+)", analysis.notes[0])[1])
    assert enough > PACE * sum(each.queries * each.counts["fewest"] for each in MEASURES.values())


def test_a_light_networks_effort_does_not_depend_on_the_clock(clock):
    def racing():
        clock.now += 100
        return clock.now

    clock.monotonic = racing
    net = torch.nn.Linear(6, 3)
    net.load_state_dict({"weight": torch.tensor(WEIGHT), "bias": torch.tensor(BIAS)})
    found = counts(bl.analyze(net, DATA, effort="quick"))
    assert found == {key: measure.counts["quick"] for key, measure in MEASURES.items()}


def test_each_sample_is_asked_about_once_beside_the_first_trial(clock, monkeypatch):
    monkeypatch.setattr(by_queries, "_EXAMPLES", 10)  # from which an explanation's search starts
    slow, trial = SlowModel(clock), SlowModel(clock)
    trial.loaded().bind(bl.Samples(*DATA))
    for job in (
        lambda m: bl.analyze(m, DATA, effort="quick"),
        lambda m: bl.suspect_labels(m, DATA),
    ):
        slow.seen.clear()
        job(slow.loaded())
        asked = [slow.seen.count(row.tobytes()) - trial.seen.count(row.tobytes()) for row in INPUTS]
        assert min(asked) == 1 and sum(asked) < len(INPUTS) + 60


@pytest.fixture
def ctrl_c():
    """A shell starts a background job with the signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_stops_the_caller_and_holds_the_report_so_far(clock, ctrl_c, tmp_path):
    with pytest.raises(KeyboardInterrupt) as early:
        bl.analyze(SlowModel(clock, interrupt_at=300).loaded(), DATA)
    assert not hasattr(early.value, "analysis")
    with pytest.raises(KeyboardInterrupt) as stop:
        bl.analyze({"a": LOGITS, "b": SlowModel(clock, interrupt_at=300).loaded()}, DATA)
    analysis = stop.value.analysis
    analysis.save(tmp_path / "a.html")
    assert analysis.to_dict()["accuracy"]["test"] == np.mean(LOGITS(INPUTS).argmax(1) == LABELS)
    assert re.search("interrupted.*the model b.*pair maps", analysis.notes[0])


def test_the_command_writes_the_report_after_ctrl_c(clock, ctrl_c, cli, monkeypatch, tmp_path):
    monkeypatch.setattr(
        "boundarylens.measures.ray_margin.margin", lambda *_, **__: signal.raise_signal(2)
    )
    out, data, code = (tmp_path / name for name in ("a.json", "data.npz", "linear.py"))
    np.savez(data, x=INPUTS, y=LABELS)
    code.write_text(f"def build(): return lambda x: x @ {WEIGHT.T.tolist()}")
    command = "analyze", f"{code}:build", "--data", data, "--effort", "quick", "-o", out
    status, _, errors = cli(*command)
    result = json.loads(out.read_text())
    assert status == 130 and "so far" in errors and "ray margin" in result["notes"][0]
    assert result["fragmentation"] and not result["margin"]


def test_a_run_with_no_time_at_all_still_has_a_report(cli, runs, tmp_path):
    paths = [run.path for run in runs]
    status, printed, _ = cli("analyze", *paths, "--budget", 0.01, "-o", tmp_path / "a.html")
    assert status == 0 and "is right on" in printed and "the timeline" in printed


@pytest.mark.parametrize("seconds", [0, -1, np.nan, np.inf, True, "60"])
def test_a_budget_is_a_number_of_seconds(seconds):
    with refused("number of seconds"):
        bl.analyze(LOGITS, DATA, budget=seconds)


def test_a_log_gets_plain_lines_with_an_honest_estimate(clock, monkeypatch, capsys):
    monkeypatch.delenv(progress.QUIET_VARIABLE)
    monkeypatch.setattr(progress, "_FIRST_LINE", 0)
    monkeypatch.setattr(progress, "_BETWEEN_LINES", 0)
    bl.analyze(SlowModel(clock).loaded(), DATA, budget=200)
    log = capsys.readouterr().err
    assert not re.search("[\r\x1b|]", log) and "Embedding with slow" in log
    times = np.array(re.findall(r"\[(\d+):(\d+) spent, about (\d+):(\d+) left", log), int)
    ends = times @ [60, 1, 60, 1]
    assert len(ends) > 20 and np.median(np.abs(ends / clock.now - 1)) < 0.25
    with progress.progress_bar("Counting", 2000, "sheep") as bar:
        bar.update(1000)
    assert "\nCounting: 1,000 of 2,000 sheep [00:00 spent" in capsys.readouterr().err
