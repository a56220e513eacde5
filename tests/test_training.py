import json
import random
import subprocess
import sys
import time
from functools import cache
from typing import get_args

import numpy as np
import pytest
import torch
from helpers import images, refused
from safetensors.torch import load_file
from torch.nn import functional as F

import boundarylens as bl
from boundarylens.training.batches import random_crop, training_data
from boundarylens.training.learner import Learner
from boundarylens.training.recipe import Optimizer

DATA = bl.load_data(((images(60), np.arange(60) % 3), (images(12, seed=1), np.arange(12) % 3)))
BASE = bl.Recipe(width=2, epochs=3, batch_size=16, device="cpu", record_every=3)


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    @cache
    def trained(recipe):
        return (
            bl.train(recipe, tmp_path_factory.mktemp("run"), data=DATA).weights_file().read_bytes()
        )

    return trained


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    return str(bl.train(BASE.replace(seed=9), tmp_path_factory.mktemp("teacher"), data=DATA).path)


# Each key, with what it needs beside it and a value that must change the weights.
OPTIONS = {
    **{
        key: ({}, value)
        for key, value in [("model", "fc"), ("width", 3), ("subset", 30), ("epochs", 4)]
    },
    **{
        key: ({}, 0.2)
        for key in ("label_noise", "mean", "std", "lr", "momentum", "weight_decay", "sam", "mixup")
    },
    **{key: ({}, 2) for key in ("steps_per_epoch", "crop", "seed", "data_seed")},
    "batch_size": ({}, 8),
    "image_size": ({}, 4),
    "flip": ({}, True),
    "optimizer": ({}, "adam"),
    "schedule": ({}, "constant"),
    "drops": ({"schedule": "multistep"}, (0.1,)),
    "lr_search": ({}, (0.01, 0.02)),
    "sample_seed": ({"subset": 30}, 1),
}
TESTED_BELOW = {"teacher", "temperature", "search_epochs", "data"}
NOT_OF_THE_WEIGHTS_ON_A_CPU = {
    "device",
    "mixed_precision",
    "record_every",
    "record_train",
    "record_test",
    "budget",
}


def test_no_recipe_key_goes_untested():
    assert (
        OPTIONS.keys() | TESTED_BELOW | NOT_OF_THE_WEIGHTS_ON_A_CPU == bl.Recipe.model_fields.keys()
    )


@pytest.mark.parametrize("key", OPTIONS)
def test_each_option_changes_the_weights(key, weights):
    needs, value = OPTIONS[key]
    assert weights(BASE.replace(**needs)) != weights(BASE.replace(**needs, **{key: value}))


@pytest.mark.parametrize("optimizer", get_args(Optimizer))
def test_each_optimizer_takes_the_schedule_and_sam_and_resumes(optimizer, tmp_path):
    recipe = BASE.replace(optimizer=optimizer, mean=0.5, std=0.3)

    def outcome(own, interrupted=False):
        learner = Learner(own, training_data(DATA, own).train)
        assert type(learner.optimizer).__name__.lower() == optimizer
        learner.train_epoch(lambda: None)
        if interrupted:
            learner.save(tmp_path / "state")
            learner = Learner(own, training_data(DATA, own).train)
            learner.restore(tmp_path / "state")
        learner.train_epoch(lambda: None)
        return [value.tolist() for value in learner.network.state_dict().values()]

    plain = outcome(recipe)
    assert plain == outcome(recipe, interrupted=True)
    assert plain != outcome(recipe.replace(schedule="constant"))
    assert plain != outcome(recipe.replace(sam=0.05))


def test_a_sam_step_follows_the_gradient_at_the_sharpest_point():
    recipe = BASE.replace(
        model="fc", width=32, sam=0.5, momentum=0, weight_decay=0, batch_size=60, mean=0, std=1
    )
    learner, by_hand = (Learner(recipe, training_data(DATA, recipe).train) for _ in range(2))
    learner.train_epoch(lambda: None)
    inputs, labels = torch.tensor(DATA.train.take(range(60))), torch.tensor(DATA.train.labels)
    start = dict(by_hand.network.named_parameters())
    gradient = torch.func.grad(
        lambda w: F.cross_entropy(torch.func.functional_call(by_hand.network, w, inputs), labels)
    )
    first = gradient(start)
    norm = torch.cat([each.ravel() for each in first.values()]).norm()
    second = gradient({key: start[key] + 0.5 * first[key] / norm for key in start})
    for key, value in learner.network.named_parameters():
        torch.testing.assert_close(value, start[key] - 0.1 * second[key])


def test_distillation_learns_from_the_teacher_alone(weights, teacher):
    taught = BASE.replace(teacher=teacher)
    assert weights(taught) != weights(BASE) and weights(taught) != weights(
        taught.replace(temperature=2)
    )
    assert weights(taught) == weights(taught.replace(label_noise=0.5))


def test_the_two_seeds_are_apart(tmp_path):
    runs = [bl.train(BASE.replace(data_seed=n), tmp_path / str(n), data=DATA) for n in (1, 2)]
    assert runs[0].weights_file(0).read_bytes() == runs[1].weights_file(0).read_bytes()


def test_recording_options_change_the_run_but_not_the_weights(tmp_path, weights):
    recipe = BASE.replace(record_every=1, record_train=9, record_test=0)
    run = bl.train(recipe, tmp_path / "a", data=DATA)
    assert (len(run.checkpoints), len(run.embedding()), run.splits) == (4, 9, ["train"])
    assert run.weights_file().read_bytes() == weights(BASE)
    assert (
        bl.train(recipe.replace(budget="25 kB"), tmp_path / "b", data=DATA).disk_bytes()
        < 25_000
        < run.disk_bytes()
    )


def test_noise_is_always_wrong_the_same_for_every_seed_and_keeps_the_clean_labels():
    first, second = (
        training_data(DATA, BASE.replace(label_noise=0.2, subset=30, seed=s)).train for s in (0, 1)
    )
    assert np.array_equal(first.labels, second.labels) and first.mislabeled.sum() == 6
    assert np.bincount(first.clean_labels).tolist() == [10, 10, 10]


@pytest.mark.filterwarnings("ignore:.*no better than chance")
def test_a_run_with_an_image_size_resizes_the_full_images_as_it_did_in_training(tmp_path):
    run = bl.train(BASE.replace(image_size=4), tmp_path, data=DATA)
    assert run.data.test.shape == (3, 4, 4)
    stored, asked = run.embedding(split="test"), bl.embed(run, DATA.test)
    assert np.allclose(asked.logits[stored.indices], stored.logits, atol=1e-5)
    with refused("apply to images only"):
        bl.train(BASE.replace(image_size=4), tmp_path / "rows", data=(np.eye(4), [0, 1, 0, 1]))


def test_the_batched_crop_equals_one_image_at_a_time():
    batch, offsets = (
        torch.tensor(images(9)),
        torch.randint(0, 5, (9, 2), generator=torch.Generator().manual_seed(0)),
    )
    expected = [
        F.pad(image, (2,) * 4)[:, top : top + 8, left : left + 8]
        for image, (top, left) in zip(batch, offsets)
    ]
    assert torch.equal(random_crop(batch, offsets, 2), torch.stack(expected))


def test_the_rate_search_chooses_on_held_out_training_samples(fashion, tmp_path):
    recipe = BASE.replace(width=4, lr_search=(1e-7, 0.05, 1e20), epochs=4)
    found = {}
    for name, own in (("whole", recipe), ("short", recipe.replace(search_epochs=1))):
        found[name] = bl.train(own, tmp_path / name, data=fashion.train)  # it has no test split
    trials, short = (
        json.loads((run.path / "lr_search.json").read_text()) for run in found.values()
    )
    assert trials != short and trials[2]["held_out_accuracy"] is None
    direct = bl.train(
        recipe.replace(lr_search=(), lr=0.05), tmp_path / "direct", data=fashion.train
    )
    assert found["whole"].weights_file().read_bytes() == direct.weights_file().read_bytes()


def test_a_nan_loss_stops_with_a_message_and_keeps_the_checkpoints(tmp_path):
    with refused("NaN.*checkpoints up to epoch 0 are kept"):
        bl.train(BASE.replace(lr=1e20), tmp_path / "run", data=DATA)
    assert len(bl.Run(tmp_path / "run").embedding(0)) == 60


def test_another_recipe_cannot_take_over_a_run(runs):
    with refused("another recipe.*width = 4"):
        bl.train(bl.Recipe(**runs[0].notes["recipe"]).replace(width=5), runs[0].path)


def test_a_run_killed_at_random_moments_ends_with_the_same_weights(fashion_file, tmp_path):
    recipe = BASE.replace(
        data=str(fashion_file), epochs=40, subset=64, record_every=1, record_test=20
    )
    recipe = recipe.replace(
        optimizer="adam", crop=2, flip=True, mixup=0.3, sam=0.05, label_noise=0.1
    )
    script = "import sys, json, boundarylens as bl;"
    script += "bl.train(bl.Recipe(**json.loads(sys.argv[1])), sys.argv[2])"
    folder, rng = tmp_path / "killed", random.Random(0)
    for epoch in (0, 8, 17):
        process = subprocess.Popen([sys.executable, "-c", script, recipe.model_dump_json(), folder])
        while not (folder / "checkpoints" / f"{epoch:06}.json").exists():
            assert process.poll() is None
            time.sleep(0.002)
        time.sleep(rng.uniform(0, 0.06))
        process.kill()
        process.wait()
        run = bl.Run(folder)
        assert epoch <= run.checkpoint().epoch < 40
        assert all(len(run.embedding(checkpoint)) == 64 for checkpoint in run.checkpoints)
    resumed, alone = bl.train(recipe, folder), bl.train(recipe, tmp_path / "alone")
    assert resumed.checkpoints == alone.checkpoints
    torch.testing.assert_close(
        load_file(resumed.weights_file()), load_file(alone.weights_file()), rtol=0, atol=0
    )
    assert sorted(p.name for p in folder.rglob("*")) == sorted(
        p.name for p in alone.path.rglob("*")
    )


def test_other_data_does_not_get_a_finished_run(tmp_path):
    bl.train(BASE, tmp_path, data=DATA)
    with refused("other samples"):
        bl.train(BASE, tmp_path, data=(images(60, seed=5), np.arange(60) % 3))


def test_the_callers_autocast_does_not_reach_the_gradients(tmp_path, weights):
    recipe = BASE.replace(model="resnet20", width=16, epochs=1)
    with torch.autocast("cpu"):
        run = bl.train(recipe, tmp_path, data=DATA)
    assert run.weights_file().read_bytes() == weights(recipe)


def test_the_command_says_whether_a_run_is_finished(tmp_path, cli, fashion_file):
    flags = "--data", fashion_file, "--subset", 40, "--width", 2, "--record-test", 20
    command = "train", *flags, "--epochs", 2, "--lr-search", 0.1, 0.01, "-o", tmp_path
    _, printed, warned = cli(*command)
    assert "accuracy of 0.1 (" in printed and "At epoch" not in printed and "already" not in warned
    assert "already finished" in cli(*command)[2]
    bl.Run(tmp_path).checkpoint().file(tmp_path, "record").unlink()
    assert "At epoch 1 of 2" in cli("info", f"{tmp_path}@1")[1]


def test_a_recipe_under_a_title_and_the_usual_mistakes(tmp_path):
    (tmp_path / "recipe.toml").write_text("[train]\nepochs = 7")
    assert bl.Recipe.load(tmp_path / "recipe.toml") == bl.Recipe(epochs=7)
    with refused("did you mean 'lr'"):
        bl.Recipe(learning_rate=0.1)
    with refused("shares of the run"):
        bl.Recipe(schedule="multistep", drops=[30, 60])
    with refused("takes a Recipe or a path"):
        bl.train({"epochs": 1}, tmp_path)
    with refused("mynet.py:factory"):
        bl.train(BASE.replace(model="mynet.py"), tmp_path, data=DATA)
