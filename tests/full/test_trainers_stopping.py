"""What Lightning and the Hugging Face Trainer leave in a run when they stop early or resume."""

import lightning
import numpy as np
import pytest
import torch
import transformers
from helpers import blobs
from lightning.pytorch import callbacks as provided
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import boundarylens as bl
from boundarylens.recording import tracing
from boundarylens.runs.traces import traces_of

X, Y, *_ = blobs(count=20)
INPUTS, LABELS = torch.tensor(X, dtype=torch.float32), torch.tensor(Y)


@pytest.fixture(autouse=True)
def as_a_large_set(monkeypatch):
    """Records 5 and 7 are then traced only if they are the last."""
    monkeypatch.setattr(tracing, "_FEW_SAMPLES", 10)


def assert_ends_with(folder, net, epoch):
    stored = bl.Run(folder).embedding()
    with torch.no_grad():
        np.testing.assert_allclose(stored.logits, net.eval()(INPUTS)[stored.indices], atol=1e-5)
    assert bl.Run(folder).checkpoint().epoch == traces_of(folder)[-1].epoch == epoch


class Task(lightning.LightningModule):
    def __init__(self, rate=0.05):
        super().__init__()
        torch.manual_seed(0)
        self.net, self.rate = nn.Sequential(nn.BatchNorm1d(6), nn.Linear(6, 3)), rate
        self.logits = {}

    def training_step(self, batch):
        return self.rate * nn.functional.cross_entropy(self.net(batch[0]), batch[1])

    def on_train_epoch_end(self):
        self.log("train_accuracy", (self.current_epoch + 1) / 100)
        self.log("stalls", float(min(self.current_epoch, 3)))
        self.logits[self.current_epoch + 1] = self.net.eval()(INPUTS).detach().numpy()
        self.net.train()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 1.0)


def fit(task, folder, others=(), start=None, **limits):
    trainer = lightning.Trainer(
        accelerator="cpu",
        callbacks=[*others, bl.lightning_callback(folder, (X, Y))],
        enable_checkpointing=any(isinstance(each, provided.Checkpoint) for each in others),
        **dict.fromkeys(("logger", "enable_progress_bar", "enable_model_summary"), False),
        **limits,
    )
    trainer.fit(task, DataLoader(TensorDataset(INPUTS, LABELS), 20), ckpt_path=start)
    return task


class Clock(provided.Timer):
    """Its time runs out in the fifth epoch."""

    def setup(self, trainer, *_, **__):
        self.time_elapsed = lambda *_: trainer.global_step


@pytest.mark.parametrize(
    "limit",
    [
        lambda: {"max_steps": 14},
        lambda: {"max_steps": 15},
        lambda: {"others": [provided.EarlyStopping("stalls", patience=1, mode="max")]},
        lambda: {"others": [Clock({"seconds": 14})]},
        lambda: {"others": [Clock({"seconds": 14}, "epoch")]},
    ],
    ids=["steps within an epoch", "steps", "early stopping", "time", "time by epoch"],
)
def test_lightning_traces_the_last_epoch_and_stores_each_ones_accuracy(limit, tmp_path):
    task = fit(Task(), tmp_path, max_epochs=20, **limit())
    assert_ends_with(tmp_path, task.net, 5)
    reported = [each.reported_accuracy for each in bl.Run(tmp_path).checkpoints]
    assert reported == pytest.approx([0.01, 0.02, 0.03, 0.04, 0.05])


def test_lightning_records_each_epoch_before_weight_averaging_steps_in(tmp_path):
    task = fit(Task(), tmp_path, [provided.StochasticWeightAveraging(0.5, 2)], max_epochs=4)
    assert len(bl.Run(tmp_path).checkpoints) == 5
    for epoch, stored in bl.Run(tmp_path).timeline(None, "train"):
        np.testing.assert_allclose(stored.logits, task.logits[epoch][stored.indices], atol=1e-5)


def test_lightning_keeps_the_epoch_after_which_another_callback_fails(tmp_path):
    with pytest.raises(RuntimeError, match="misspelt"):
        fit(task := Task(), tmp_path, [provided.EarlyStopping("misspelt")], max_epochs=3)
    assert_ends_with(tmp_path, task.net, 1)


@pytest.mark.filterwarnings("ignore:You're resuming")
@pytest.mark.parametrize(("step", "rate"), [(6, 0.2), (7, 0.2), (6, 0.05)])
def test_lightning_resumed_from_an_older_checkpoint_ends_the_run(step, rate, tmp_path):
    when = {"every_n_train_steps": step} if step % 3 else {}
    saving = provided.ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, **when)
    first = fit(Task(), run := tmp_path / "run", [saving], max_epochs=7)
    with pytest.warns(bl.BoundaryLensWarning, match="abandoned"):
        second = fit(Task(rate), run, start=tmp_path / f"step={step}.ckpt", max_epochs=5)
    assert_ends_with(run, second.net, 5)
    assert [each.epoch for each in bl.Run(run).checkpoints] == [1, 2, 3, 4, 5]
    assert_ends_with(run / "abandoned/1", first.net, 7)


class WithLoss(nn.Linear):
    weight_of_loss = 1

    def forward(self, x, labels=None):
        logits = super().forward(x)
        if labels is None:
            return logits
        loss = self.weight_of_loss * nn.functional.cross_entropy(logits, labels)
        return {"loss": loss, "logits": logits}


def train(folder, epochs, others=(), start=None, weight_of_loss=1, **options):
    torch.manual_seed(0)
    net, rows = WithLoss(6, 3), [{"x": x, "labels": y} for x, y in zip(INPUTS, LABELS)]
    net.weight_of_loss = weight_of_loss
    options = {"learning_rate": 0.05, "save_strategy": "epoch", "report_to": []} | options
    arguments = transformers.TrainingArguments(
        folder / "out", num_train_epochs=epochs, use_cpu=True, disable_tqdm=True, **options
    )
    callbacks = [bl.trainer_callback(folder / "run", (X, Y)), *others]
    transformers.Trainer(
        net, arguments, train_dataset=rows, eval_dataset=rows, callbacks=callbacks
    ).train(start)
    return net


def test_the_trainer_resumed_from_an_older_checkpoint_ends_the_run(tmp_path):
    first = train(tmp_path, 7, eval_strategy="steps", eval_steps=20)
    with pytest.warns(bl.BoundaryLensWarning, match="abandoned"):
        second = train(tmp_path, 5, start=str(tmp_path / "out/checkpoint-16"), weight_of_loss=-1)
    assert_ends_with(tmp_path / "run", second, 5)
    assert [each.epoch for each in bl.Run(tmp_path / "run").checkpoints] == [0, 1, 2, 3, 4, 5]
    assert_ends_with(tmp_path / "run/abandoned/1", first, 7)


@pytest.mark.parametrize(
    ("back_to_best", "saving"), [(False, "no"), (True, "epoch"), (True, "best")]
)
def test_the_trainer_traces_the_epoch_at_which_it_stops_early(back_to_best, saving, tmp_path):
    options = {"eval_strategy": "epoch", "metric_for_best_model": "loss", "greater_is_better": True}
    options |= {"load_best_model_at_end": back_to_best, "save_strategy": saving}
    net = train(tmp_path, 20, [transformers.EarlyStoppingCallback(4)], **options)
    run = bl.Run(tmp_path / "run")
    assert run.checkpoint().epoch == traces_of(run.path)[-1].epoch == 5
    stored = run.embedding(1 if back_to_best else 5)
    np.testing.assert_allclose(stored.logits, net(INPUTS).detach()[stored.indices], atol=1e-5)
