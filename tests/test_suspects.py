"""Suspect labels and a run's story, on labels that were flipped on purpose and on clean ones."""

import csv
import json
import shutil
import warnings

import numpy as np
import pytest
import torch
from helpers import blobs, linear_model, refused
from scipy.special import log_softmax
from surface import STORED
from torch import nn

import boundarylens as bl
from boundarylens.questions.labels.label_noise import fit_noise
from boundarylens.questions.labels.pooling import Pool
from boundarylens.questions.labels.shifted import shifted_evidence
from boundarylens.runs import evidence
from boundarylens.runs.discriminant import Discriminant
from boundarylens.runs.epoch_weights import epoch_weights
from boundarylens.runs.traces import Trace, traces_of
from boundarylens.training.batches import training_data

pytestmark = pytest.mark.filterwarnings("error::boundarylens.BoundaryLensWarning")
NAMES = ["=ant", "<b>bee", "cat", "$dog$"]


def noisy_blobs(rate, *, classes=4, count=100, width=20, spread=2.2, seed=0):
    inputs, clean, weight, bias = blobs(classes, width, count, spread, seed)
    rng, labels = np.random.default_rng(seed), clean.copy()
    rows = rng.choice(len(clean), round(rate * len(clean)), replace=False)
    labels[rows] = (clean[rows] + rng.integers(1, classes, len(rows))) % classes
    samples = bl.Samples(inputs, labels, NAMES if classes == 4 else None, clean_labels=clean)
    return samples, linear_model(weight / spread**2, bias / spread**2)


def network():
    return nn.Sequential(nn.Linear(20, 128), nn.ReLU(), nn.Linear(128, 4))


def recorded(folder, data, epochs=10, **options):
    torch.manual_seed(0)
    net = network()
    optimizer = torch.optim.Adam(net.parameters(), 0.01)
    inputs, labels = torch.tensor(data.train.inputs).float() / 3, torch.tensor(data.train.labels)
    with bl.Recorder(folder, data, std=3, **options) as recorder:
        for epoch in range(1, epochs + 1):
            for _ in range(2 * epoch**2 // 3 + 3):
                optimizer.zero_grad()
                nn.functional.cross_entropy(net(inputs), labels).backward()
                optimizer.step()
            recorder.record(net, epoch)
    return recorder.run


NOISY, BAYES = noisy_blobs(0.1)
DATA = bl.Dataset(NOISY, noisy_blobs(0.05, seed=1)[0])


@pytest.fixture(scope="module")
def memoriser(tmp_path_factory):
    """It follows only a quarter of its training samples."""
    return recorded(tmp_path_factory.mktemp("runs") / "memoriser", DATA, train_samples=100)


def precision(found, samples=NOISY):
    return samples.mislabeled[found.indices[: samples.mislabeled.sum()]].mean()


def test_a_runs_history_finds_what_its_last_checkpoint_has_memorised(memoriser):
    found = bl.suspect_labels(memoriser)
    assert sorted(found.indices) == list(range(400)) and (np.diff(found.scores) <= 0).all()
    assert precision(found) >= 0.85 and found.estimated_count == pytest.approx(40, rel=1 / 3)
    assert NOISY.mislabeled[found.indices[np.argsort(found.margins[:, -1])[:40]]].mean() < 0.6
    assert np.mean(found.suggested == NOISY.clean_labels[found.indices]) > 0.93
    assert (found.labels == NOISY.labels[found.indices]).all()
    assert found.memorised_count > 25 and np.median(found.margins[:40, 1]) < 0
    last = bl.load_model(network(), weights=memoriser.weights_file(), std=3)
    seconded = bl.suspect_labels(last, DATA)
    assert "second" in seconded.judge and precision(seconded) >= 0.85
    with pytest.warns(bl.BoundaryLensWarning, match="may have memorised"):
        blind = bl.suspect_labels(bl.embed(last, NOISY))
    assert all(
        each.count_range[0] <= 40 <= each.count_range[1] for each in (found, seconded, blind)
    )
    assert precision(bl.suspect_labels(memoriser, split="test"), DATA.test) >= 0.9


def test_the_story_of_a_memorising_run_leads_the_report(memoriser, tmp_path):
    analysis = bl.analyze(memoriser, effort="quick")
    (story,), text = analysis.to_dict()["runs"], " ".join(analysis.findings)
    assert analysis.to_dict()["diagnoses"][0]["kind"] == "wrong_labels"
    assert analysis.findings[1].startswith(f"memoriser overfits from epoch {story['onset_epoch']}")
    assert story["best_epoch"] == memoriser.checkpoint("best").epoch < 10
    assert story["accuracy"]["test"] == [each.test_accuracy for each in memoriser.checkpoints]
    assert story["since_best"]["high"] < 0
    assert all(part in text for part in ("memoriser@best", "optimistic", "memorised labels"))
    assert analysis.to_dict()["suspect_labels"]["train"]["sample_count"] == 400
    analysis.save(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert page.count("<polyline points") == 96 and "<b>bee" not in page


def test_clean_labels_raise_no_alarm(tmp_path):
    clean = bl.Dataset(noisy_blobs(0, spread=2.8)[0], noisy_blobs(0, spread=2.8, seed=1)[0])
    analysis = bl.analyze(recorded(tmp_path, clean, epochs=3), effort="quick").to_dict()
    assert analysis["runs"][0]["verdict"] == "healthy" and "is right on" in analysis["findings"][0]
    assert not any(word in " ".join(analysis["findings"]) for word in ("overfits", "memoris"))
    assert analysis["suspect_labels"]["train"]["estimated_count"] < 0.02 * 400


@pytest.mark.parametrize(("classes", "spread"), [(2, 0.3), (4, 2.0), (4, 5.0)])
@pytest.mark.parametrize("rate", [0, 0.1, 0.25])
def test_the_count_tells_wrong_labels_from_overlapping_classes(rate, classes, spread):
    samples, model = noisy_blobs(rate, classes=classes, count=2000 // classes, spread=spread)
    logits = model(samples.inputs)
    for features in (samples.inputs, None):
        embedding = bl.Embedding(features, logits, samples.labels)
        found = bl.suspect_labels({"train": embedding, "test": embedding})
        assert found.count_range[0] <= max(20, 2000 * rate) and 2000 * rate <= found.count_range[1]
        if spread == 5:
            assert found.count.outcome == "cannot_tell" and "cannot tell" in found.finding
        else:
            assert found.estimated_count / 2000 == pytest.approx(rate, abs=max(0.02, rate / 3))


def test_the_data_may_be_the_recorded_set_or_a_shuffled_or_followed_part(memoriser):
    alone, order = bl.suspect_labels(memoriser), np.random.default_rng(0).permutation(400)
    assert (bl.suspect_labels(memoriser, DATA).indices == alone.indices).all()
    shuffled = bl.suspect_labels(memoriser, NOISY.subset(order))
    assert (order[shuffled.indices] == alone.indices).all() and (
        shuffled.ids.row == alone.ids.row
    ).all()
    followed = bl.suspect_labels(memoriser, memoriser.data)
    assert len(followed) == 100 and precision(followed, memoriser.data.train) >= 0.85
    with pytest.warns(bl.BoundaryLensWarning, match="40 labels in the data differ"):
        bl.suspect_labels(memoriser, (NOISY.inputs, NOISY.clean_labels))
    other = bl.analyze(memoriser, DATA.test, effort="quick").to_dict()["suspect_labels"]
    assert other["train"]["suspects"] == alone.to_dict(48)["suspects"]
    with refused("recorded on other samples"):
        bl.suspect_labels(memoriser, DATA.test)
    with pytest.warns(bl.BoundaryLensWarning, match="one checkpoint judges"):
        best = bl.load_model(network(), weights=f"{memoriser.path}@best")
        assert precision(bl.suspect_labels(best, DATA.test), DATA.test) >= 0.9


def test_a_run_without_traces_gives_what_it_can(memoriser, tmp_path):
    old = shutil.copytree(memoriser.path, tmp_path / "old", ignore=shutil.ignore_patterns("traces"))
    with pytest.warns(bl.BoundaryLensWarning, match="only the 100 samples"):
        found = bl.suspect_labels(old)
    wrong = NOISY.mislabeled[found.indices]
    assert sorted(found.indices) == sorted(memoriser.indices())
    assert wrong[: wrong.sum()].mean() >= 0.7
    replayed = bl.suspect_labels(bl.load_model(network(), weights=old), DATA)
    assert len(replayed) == 400 and precision(replayed) >= 0.85


def test_stored_runs_of_both_kinds_name_their_flipped_labels():
    for name in ("run-v1", "run-v1-traced"):
        run = bl.Run(STORED / name)
        flipped = run.indices()[run.data.train.mislabeled]
        assert set(bl.suspect_labels(run).indices[: len(flipped)]) == set(flipped)
    assert [trace.epoch for trace in traces_of(STORED / "run-v1-traced")] == [0, 1, 2, 3]


def test_a_trainers_subset_is_traced_back_to_the_source(tmp_path):
    recipe = bl.Recipe(model="fc", width=256, epochs=4, subset=200, batch_size=20, record_train=60)
    recipe = recipe.replace(optimizer="adam", lr=0.005, device="cpu")
    run = bl.train(recipe, tmp_path / "traced", data=DATA)
    alone, given = bl.suspect_labels(run), bl.suspect_labels(run, DATA)
    assert (alone.ids.row == given.indices).all() and NOISY.mislabeled[alone.ids.row[:10]].all()
    untraced = bl.train(recipe, tmp_path / "untraced", data=DATA, trace="off")
    assert not traces_of(untraced.path)
    replayed = bl.suspect_labels(untraced, DATA)
    assert set(replayed.indices) == set(given.indices)
    assert NOISY.mislabeled[replayed.indices[:10]].all()


def test_a_short_budget_keeps_the_traces_that_tell_most(memoriser, tmp_path):
    run = recorded(tmp_path, DATA, train_samples=20, test_samples=20, budget=260_000)
    kept = [trace.epoch for trace in traces_of(tmp_path)]
    assert run.disk_bytes() <= 260_000 and len(kept) == 3 and kept[-1] == 10
    assert precision(bl.suspect_labels(run)) >= 0.85


def test_a_thousand_classes_take_sixty_bytes_a_sample(tmp_path):
    samples, _ = noisy_blobs(0.1, classes=1000, count=4, width=32, spread=1)
    _, _, weight, bias = blobs(1000, 32, 1)
    net = nn.Linear(32, 1000)
    net.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    bl.Recorder(tmp_path, samples, train_samples=100, budget="1.5 MB").record(net, 1)
    (file,) = (tmp_path / "traces").glob("*.trace.*")
    found = bl.suspect_labels(tmp_path)
    assert file.stat().st_size < 61 * 4000 and len(found) == 4000
    assert precision(found, samples) > 0.95 and 270 < found.estimated_count < 530


def test_runs_pool_their_evidence_only_on_the_same_labels(memoriser):
    model, rng = bl.load_model(BAYES), np.random.default_rng(0)
    error, order = 3 * rng.normal(size=(400, 4)), rng.permutation(400)

    def erring(sign, rows):
        logits = BAYES(NOISY.inputs) + sign * error
        return bl.Embedding(NOISY.inputs[rows], logits[rows], NOISY.labels[rows], indices=rows)

    both = bl.suspect_labels([erring(1, np.arange(400)), erring(-1, order)])
    exact = bl.suspect_labels(erring(0, np.arange(400)))
    np.testing.assert_allclose(both.scores, exact.scores, atol=0.2)  # the errors cancel
    assert precision(bl.suspect_labels([memoriser, model], DATA)) >= 0.9
    with refused("not have the same samples and labels"):
        bl.suspect_labels([memoriser, bl.embed(model, DATA.test)])


def test_the_command_writes_each_format_and_keeps_names_as_text(memoriser, cli, tmp_path):
    found = bl.suspect_labels(memoriser)
    for name in ("s.csv", "s.json", "s.html"):
        status, printed, _ = cli("labels", memoriser.path, "-o", tmp_path / name)
        assert status == 0 and printed.startswith(found.finding)
    rows = list(csv.DictReader((tmp_path / "s.csv").open(encoding="utf-8-sig")))
    assert [int(row["row"]) for row in rows] == found.indices.tolist()
    assert sum(row["likely_wrong"] == "True" for row in rows) == found.estimated_count
    assert {row["label"] for row in rows} == {"'=ant", *NAMES[1:]}
    listed = json.loads((tmp_path / "s.json").read_text())["suspects"]
    assert listed == found.to_frame().to_dict("records")
    assert json.loads(cli("labels", memoriser.path, "--top", 3, "--json")[1]) == found.to_dict(3)
    page = (tmp_path / "s.html").read_text()
    assert "&lt;b&gt;bee" in page and "<b>bee" not in page
    assert cli("labels", memoriser.path, "-o", tmp_path / "s.png")[0] == 2


def test_a_run_names_the_lines_of_its_table_without_the_data(tmp_path):
    header = ",".join([*(f"x{n}" for n in range(20)), "label"])
    table = np.column_stack([NOISY.inputs, NOISY.labels])
    np.savetxt(tmp_path / "t.csv", table, "%g", ",", header=header, comments="")
    data = bl.load_data(tmp_path / "t.csv")
    found = bl.suspect_labels(recorded(tmp_path / "run", data, epochs=3, train_samples=10))
    assert found.ids.file[0] == f"{tmp_path / 't.csv'}:{found.ids.row[0] + 2}"
    assert NOISY.mislabeled[found.ids.row[:10]].all()


def test_what_cannot_be_ranked_is_refused_or_doubted():
    with refused("pass --data"):
        bl.suspect_labels(BAYES)
    with refused("labels only"):
        bl.suspect_labels(lambda batch: BAYES(batch).argmax(1), NOISY)
    with refused("unknown split 'test'"):
        bl.suspect_labels(BAYES, NOISY, split="test")
    with refused("has 400 samples but the data 10"):
        bl.suspect_labels(bl.embed(BAYES, NOISY), NOISY.subset(slice(10)))
    with pytest.warns(bl.BoundaryLensWarning, match="cannot judge"):
        assert bl.suspect_labels(lambda batch: -BAYES(batch), NOISY).estimated_count == 0


def test_epochs_count_while_they_generalise_and_have_not_memorised():
    def heaviest(train, test):
        return epoch_weights([Trace(0, 0, *each) for each in zip(train, test)]).argmax()

    assert heaviest([0.5, 0.8, 1], [0.5, 0.8, 0.82]) == 1
    assert heaviest([0.3, 0.5, 0.6], [0.3, 0.5, 0.58]) == 2
    assert heaviest([0.2, 0.8, 1], [None] * 3) == 1
    assert heaviest([0.5, 0.75, 0.88], [None] * 3) == 2


def test_a_sample_is_left_out_of_its_own_class_mean(monkeypatch):
    monkeypatch.setattr("boundarylens.runs.discriminant._ROUNDS", 1)
    few = NOISY.subset(slice(None, None, 10))
    fitted = Discriminant(bl.Embedding(few.inputs, BAYES(few.inputs), few.labels))
    points, labels = fitted._on_sphere(few.inputs).astype(float), few.labels
    offsets = points - np.array([points[labels == c].mean(0) for c in range(4)])[labels]
    covariance = offsets.T @ offsets / 40
    inverse = np.linalg.inv(covariance + (0.1 + 21 / 40) * np.trace(covariance) / 21 * np.eye(21))
    for row, point in enumerate(points):
        gaps = [point - points[(labels == c) & (np.arange(40) != row)].mean(0) for c in range(4)]
        scores = np.log(np.bincount(labels)) - [gap @ inverse @ gap / 2 for gap in gaps]
        np.testing.assert_allclose(fitted.own[row], log_softmax(scores), atol=2e-3)


def test_evidence_in_parts_is_the_dense_evidence(monkeypatch):
    samples, model = noisy_blobs(0.1, classes=14, count=20)
    monkeypatch.setattr(evidence, "MOST_FITTED", 100)
    monkeypatch.setattr(evidence, "_ROWS_AT_ONCE", 64)
    found = evidence.evidence_of(bl.load_model(model), {"train": samples})["train"]
    dense, own = log_softmax(model(samples.inputs), axis=1), np.eye(14, dtype=bool)[samples.labels]
    expected = np.take_along_axis(dense, found.classes.astype(int), 1)
    np.testing.assert_allclose(found.model, expected, rtol=2e-3, atol=1e-4)
    margins = dense[own] - np.where(own, -np.inf, dense).max(axis=1)
    np.testing.assert_allclose(found.margins, margins, rtol=2e-3, atol=2e-3)


def test_pooling_matches_classes_whatever_their_order():
    def step(classes, values):
        return evidence.Evidence(np.array([classes]), *[np.array([values], np.float16)] * 2)

    pool = Pool([(3, step([0, 1, 2], [-1, -2, -3])), (1, step([0, 2, 7], [-5, -7, -10]))])
    assert pool.model.tolist() == [[-2, -4, -4]]


def test_the_fitted_flips_are_the_true_ones():
    rng = np.random.default_rng(0)
    scores = 6 * rng.normal(size=(6000, 3))
    clean = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    labels = np.where((clean == 0) & (rng.random(6000) < 0.3), 1, clean)
    classes = (labels[:, None] + np.arange(3)) % 3
    noise = fit_noise(classes, 5 * np.take_along_axis(scores, classes, 1), 3)
    assert noise.rate == pytest.approx(0.1, abs=0.015)
    assert noise.flips[labels == 1][0] == pytest.approx([1, 0, 0.3], abs=0.04)


@pytest.fixture(scope="module")
def noisy_images(fashion, tmp_path_factory):
    recipe = bl.Recipe(epochs=25, batch_size=50, lr=0.05, label_noise=0.1, record_every=25)
    run = bl.train(recipe.replace(device="cpu"), tmp_path_factory.mktemp("run"), data=fashion)
    return run, training_data(fashion, recipe)


def test_shifted_images_show_the_wrong_labels_that_one_model_has_memorised(
    noisy_images, monkeypatch
):
    monkeypatch.setattr("boundarylens.questions.labels.second_model._MOST_CELLS", 0)
    run, data = noisy_images
    model = bl.load_model(run).with_weights(run.weights_file())
    with pytest.warns(bl.BoundaryLensWarning, match="may have memorised"):
        plain = bl.suspect_labels(model, data, shifts=False)
    with warnings.catch_warnings(action="ignore"):  # whether it still warns varies by processor
        shifted = bl.suspect_labels(model, data)
    assert precision(shifted, data.train) >= max(0.55, precision(plain, data.train) + 0.1)


def test_shifted_evidence_is_that_of_the_mean_over_the_eight_copies(noisy_images):
    run, data = noisy_images
    model, images = bl.load_model(run), data.train
    padded = np.pad(images.inputs, ((0, 0), (0, 0), (1, 1), (1, 1)), "edge")
    windows = [padded[..., a : a + 28, b : b + 28] for a in range(3) for b in range(3)]
    copies = [bl.embed(model, (each, images.labels)) for each in windows[:4] + windows[5:]]
    means = (
        np.mean([getattr(each, name) for each in copies], 0) for name in ("features", "logits")
    )
    expected = evidence.evidence_in({"train": bl.Embedding(*means, images.labels)})["train"]
    found = shifted_evidence(model, images, images.labels, images.class_names)
    assert found.margins == pytest.approx(expected.margins, abs=0.05)
    assert found.features[:, 0] == pytest.approx(expected.features[:, 0], abs=0.1, rel=0.02)


def test_the_shifts_of_a_last_checkpoint_that_went_wrong_do_not_count(noisy_images, tmp_path):
    run, data = noisy_images
    net, scaling = bl.load_model(run).module, {k: run.manifest[k] for k in ("mean", "std")}
    clean = bl.Dataset(data.test, data.test)  # which it has not memorised
    with bl.Recorder(tmp_path, clean, **scaling) as recorder:
        recorder.record(net, 1)
        net.linear.weight.data = net.linear.weight.data.roll(1, 0)
        recorder.record(net, 2)
    for reference, counted in ((tmp_path, False), (f"{tmp_path}@1", True)):
        scores = [bl.suspect_labels(reference, shifts=each).scores for each in (True, False)]
        assert np.array_equal(*scores) != counted


def test_shifts_that_cannot_be_made_are_refused(memoriser):
    with refused("shifts need all of the training images and the model"):
        bl.suspect_labels(memoriser, shifts=True)
    with refused("training labels only"):
        bl.suspect_labels(memoriser, split="test", shifts=True)
