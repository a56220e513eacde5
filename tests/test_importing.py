import shutil

import pytest
import torch
from helpers import refused, self_labelled, small_net

import boundarylens as bl
from boundarylens.recording.checkpoint_names import checkpoint_files


def folder_of(root, *patterns):
    for file in (root / pattern.format(epoch) for pattern in patterns for epoch in (10, 2, 1)):
        file.parent.mkdir(exist_ok=True)
        file.touch()
    return root


@pytest.mark.parametrize(
    "pattern",
    [
        "epoch{}.pt",
        "resnet18_{}.pth",
        "Epoch={}-step=500.ckpt",
        "acc9{0}_ep_{0}.pt",
        "lr1e-3_epoch{}.pt",
        "lr1e-3_{}.pt",
    ],
)
def test_checkpoint_names_give_the_natural_order(pattern, tmp_path):
    for epoch in (10, 2, 1):
        (tmp_path / pattern.format(epoch)).touch()
    (tmp_path / "best.pt").touch()
    with pytest.warns(bl.BoundaryLensWarning, match="best.pt"):
        assert [epoch for epoch, _ in checkpoint_files(tmp_path)] == [1, 2, 10]


def test_a_folder_of_checkpoints_becomes_a_run(runs, fashion_file, tmp_path, cli):
    for epoch, name in ((2, 2), (6, 10)):
        shutil.copy(runs[0].weights_file(epoch), tmp_path / f"epoch_{name}.safetensors")
    scaling = "--mean", *runs[0].manifest["mean"], "--std", *runs[0].manifest["std"]
    assert (
        cli(
            "import",
            tmp_path,
            "cnn,width=4",
            "--data",
            fashion_file,
            *scaling,
            "-o",
            tmp_path / "run",
        )[0]
        == 0
    )
    imported = bl.Run(tmp_path / "run").checkpoints
    assert [(c.epoch, c.test_accuracy) for c in imported] == [
        (name, runs[0].checkpoint(epoch).test_accuracy) for epoch, name in ((2, 2), (6, 10))
    ]


@pytest.mark.filterwarnings("ignore:passing over")
@pytest.mark.parametrize(
    "patterns",
    [
        ("model_{}.pt", "optimizer_{}.pt"),
        ("model_epoch_{}.pt", "optim_epoch_{}.pt", "scheduler_epoch_{}.pt"),
        ("epoch_{}.pt", "best_epoch_2.pt"),
        ("epoch_{}/model.pt", "epoch_{}/optimizer.pt"),
        ("optim-sgd_epoch{}.pt",),
    ],
    ids=str,
)
def test_the_weights_are_found_among_other_files(patterns, tmp_path):
    expected = [(epoch, tmp_path / patterns[0].format(epoch)) for epoch in (1, 2, 10)]
    assert checkpoint_files(folder_of(tmp_path, *patterns)) == expected


def test_a_score_in_the_names_is_not_taken_for_the_epoch(tmp_path):
    for name in ("acc71_1.pt", "acc93_2.pt", "acc88_3.pt"):
        (tmp_path / name).touch()
    assert [(n, file.name[-4]) for n, file in checkpoint_files(tmp_path)] == [
        (n, str(n)) for n in (1, 2, 3)
    ]
    (tmp_path / "acc90_7.pt").touch()
    with refused("cannot tell the epochs"):
        checkpoint_files(tmp_path)


def test_two_models_for_each_epoch_are_named(tmp_path):
    with refused("ema_1.pt, model_1.pt all seem to be epoch 1"):
        checkpoint_files(folder_of(tmp_path, "model_{}.pt", "ema_{}.pt"))


def test_importing_again_adds_new_epochs_and_refuses_changed_ones(tmp_path):
    samples = self_labelled(small_net(seed=1), 48)

    def imported(*seeds):
        for epoch, seed in enumerate(seeds):
            torch.save(small_net(seed=seed).state_dict(), tmp_path / f"epoch_{epoch}.pt")
        return bl.import_checkpoints(tmp_path, tmp_path / "run", small_net(), samples).checkpoints

    assert len(imported(0, 1)) == 2 and len(imported(0, 1, 2)) == 3
    with refused("epoch_1.pt is not the model"):
        imported(0, 5, 2, 3)
    assert len(bl.Run(tmp_path / "run").checkpoints) == 3
