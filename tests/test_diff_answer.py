"""A diff's plain answer, its words for what happened, and the checkpoints that it compares."""

import json

import numpy as np
import pytest
import torch
from surface import STORED

import boundarylens as bl
from boundarylens.data.identities import Identities
from boundarylens.deadline import Deadline
from boundarylens.inquiry.subjects import embedded, subjects_of
from boundarylens.questions.changes import QUESTION
from boundarylens.questions.changes.answers import Answers
from boundarylens.questions.changes.changes import Changes
from boundarylens.questions.changes.harm import harm
from boundarylens.questions.changes.in_report import Changed
from boundarylens.questions.changes.kept import at_checkpoint
from boundarylens.questions.changes.result import Diff


def logits_of(classes, each, lead=2.5, seed=0):
    labels = np.arange(classes * each) % classes
    noise = np.random.default_rng(seed).normal(size=(len(labels), classes))
    return (lead * np.eye(classes)[labels] + noise).astype(np.float32), labels


X, Y = logits_of(4, 1000)


def same(batch):
    return batch


def shaken(size, seed=0):
    waves = 50 * np.random.default_rng(seed).normal(size=(4, 4))
    return lambda batch: batch + size * np.sin(batch @ waves)


def diff(new, old=same, rows=slice(None), **options):
    return bl.diff(old, new, (X[rows], Y[rows]), planes=False, **options)


def report(old, new, labels=Y):
    models = {"old": old, "new": new}
    return bl.analyze({k: bl.Embedding(None, v, labels) for k, v in models.items()}, effort="quick")


def is_tested(old, new, labels=Y):
    names = tuple("abcd")
    answers = (Answers("", names, each.argmax(1), None, labels) for each in (old, new))
    found = Diff(*answers, ids=Identities.counted(len(labels)), samples=None)
    return bool(QUESTION.tested(Changed("test", "", {1: found}, {}, True, True)))


def kinds(found):
    return {each.kind for each in found.shifts}


@pytest.mark.parametrize(
    ("new", "rows", "answer", "words"),
    [
        (shaken(0.05), slice(None), "yes", "rule out a drop"),
        (shaken(0.05), slice(80), "cannot tell", "do not rule out"),
        (shaken(1.5), slice(None), "no", "it is less accurate"),
        (lambda b: b - [0, 0, 1.2, 0], slice(None), "no", "misses more of 2"),
        (lambda b: b - [0, 0, 30, 0], slice(None), "no", "lost the class 2"),
        (lambda b: 0 * b + [0, 1, 0, 0], slice(None), "no", "dead, and answers 1"),
    ],
)
def test_the_answer_comes_first_and_agrees_with_the_gate(new, rows, answer, words):
    found = diff(new, rows=rows)
    assert found.answer == answer and str(found).lower().startswith(answer)
    assert words in found.findings[0]
    verdicts = {"passed": "yes", "drop": "no", "too few samples": "cannot tell", "at chance": "no"}
    assert verdicts[found.gate(0.01, 0.05).verdict] == answer
    for gate in (found.gate(0.001), found.gate(0.9)):
        record = found.to_dict(gate)
        assert record["answer"] == verdicts[gate.verdict]
        assert record["findings"][0].lower().startswith(record["answer"])


def test_jitter_is_said_only_where_it_is_shown():
    assert "jitter" in kinds(diff(shaken(0.2))) <= {"jitter", "unclear"}
    assert kinds(diff(lambda b: 0 * b + [0, 1, 0, 0])) == {"lopsided"}
    assert "jitter" not in kinds(diff(shaken(4)))
    assert kinds(diff(lambda b: b[:, [1, 0, 2, 3]])) == {"scatter"}
    # Labels alone leave only a handful of crossings as evidence.
    few = diff(lambda b: shaken(0.2)(b).argmax(1), rows=slice(800))
    assert kinds(few) == {"unclear"} and "no clear direction" not in str(few)

    def broken_for_a_group(batch):
        return shaken(0.1)(batch) - 9 * (np.sin(99 * batch[:, 3:]) > 0.97) * [1, 0, 0, 0]

    found = diff(broken_for_a_group)
    assert found.shifts[0].kind == "lopsided" and "is lopsided" in str(found)


def test_within_retraining_is_said_only_of_a_change_no_larger_than_the_seeds():
    seeds = [shaken(0.4, seed) for seed in (1, 2, 3)]
    assert "is within what" in str(diff(shaken(0.1), baseline=seeds))
    assert "is within what" not in str(diff(shaken(0.1), rows=slice(24), baseline=seeds))
    found = diff(lambda b: b - [0.3, 0, 0, 0], baseline=seeds)
    assert found.baseline.recall < -found.recall.change[0] and not found.baseline.exceeded
    assert "It is open whether retraining" in str(found)
    better = diff(same, shaken(2), baseline=[shaken(2, 1)])
    assert "the gain in accuracy" in str(better) and better.answer == "yes"


@pytest.mark.parametrize(("classes", "each"), [(2, 3000), (10, 1000), (100, 60)])
def test_other_seeds_raise_no_alarm_but_a_damaged_class_does(classes, each):
    base, labels = logits_of(classes, each, lead=3 if classes > 2 else 2)
    rng, names = np.random.default_rng(1), tuple(map(str, range(classes)))

    def seed(damage=0):
        # Seeds differ in each class's bias too, so that their recalls really differ.
        own = base + 0.4 * rng.normal(size=base.shape) + 0.12 * rng.normal(size=classes)
        own[:, 1] -= damage
        return Answers("", names, own.argmax(1), None, labels)

    seeds = [seed() for _ in range(12)]
    pairs = [Changes(a, b) for a in seeds for b in seeds if a is not b]
    assert np.mean([bool(harm(each)) for each in pairs]) <= 0.02
    assert all(harm(Changes(old, seed(damage=3))).classes == (1,) for old in seeds[:5])


def test_an_improvement_is_no_alarm_though_a_class_gives_up_recall():
    analysis = report(X + np.array([2.5, 0, 0, 0]), X)
    (found,) = (each for each in analysis.diagnoses if each.kind in ("changes", "regression"))
    assert found.level == "note" and "it is more accurate, but the recall of 0" in found.text


def test_regression_counts_as_tested_only_if_a_large_fall_would_have_shown():
    assert is_tested(X, X) and not is_tested(X[:20], X[:20], Y[:20])
    rare = (Y > 0) | (np.arange(len(Y)) < 8)
    assert not is_tested(X[rare], X[rare], Y[rare])
    assert not is_tested(X[::-1], X[::-1])
    assert is_tested(X[:80], X[:80, ::-1], Y[:80])


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The second is best at epoch 2, where it misses class 3 all the same, and then degrades."""
    folder, data = tmp_path_factory.mktemp("runs"), bl.Dataset(*[bl.Samples(X, Y)] * 2)
    biases = {"a": [[3, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0]]}
    biases["b"] = [[4, 0, 0, 0], [0, 0, 0, -1.3], [0, 3, 3, 3]]
    net = torch.nn.Linear(4, 4)
    for name, own in biases.items():
        recorder = bl.Recorder(folder / name, data)
        for epoch, bias in enumerate(own, 1):
            net.load_state_dict({"weight": torch.eye(4), "bias": torch.tensor(bias).float()})
            recorder.record(net, epoch)
    return folder, net


def test_a_report_compares_the_checkpoint_that_it_says_to_keep(runs):
    folder, _ = runs

    def compared(*names):
        analysis = bl.analyze([f"{folder}/{name}" for name in names], effort="quick")
        return analysis.to_dict()["diffs"][0], str(analysis)

    found, text = compared("a", "b")
    expected = diff(lambda b: b - [0, 0, 0, 1.3]).to_frame()["recall_change"]
    assert [each["recall_change"] for each in found["classes"]] == pytest.approx(expected, abs=0.02)
    assert found["epochs"] == [3, 2] and "b at epoch 2 (the checkpoint to keep)" in text
    assert compared("a", "b@1")[0]["epochs"] == [3, 1]
    assert compared("a", "b@3")[0]["epochs"] == [3, 3]
    assert compared("b@best", "b")[0]["epochs"] == [2, 3]


def test_a_diff_of_runs_says_which_checkpoints_it_compares(runs):
    folder, net = runs
    found = diff(*(bl.load_model(net, weights=folder / name) for name in "ba"))
    assert "b at epoch 3 (its last checkpoint, though epoch 2 has the best" in found.findings[1]
    assert json.loads(json.dumps(found.to_dict()))["epochs"] == [3, 3]


def test_on_other_samples_the_kept_checkpoint_is_loaded_or_the_diff_says_why_not(runs):
    def kept(source, data):
        subject = embedded(subjects_of(source)[0], data)
        return at_checkpoint(subject, subject.run[0].checkpoint(1), Deadline(lambda: None))

    run = bl.Run(STORED / "run-v1")
    data = bl.Dataset(run.data.test, run.data.train)
    subject, moment = kept(run, data)
    expected = bl.embed(f"{run.path}@1", data.test).logits
    assert moment.epoch == 1 and np.allclose(subject.held_out.logits, expected, atol=1e-5)
    own = bl.load_model(runs[1], weights=runs[0] / "b")
    _, moment = kept(own, bl.Dataset(*[bl.Samples(X[:99], Y[:99])] * 2))
    assert moment.epoch == 3 and "epoch 1, the one to keep, cannot be loaded" in moment.remark
