"""Lightning, the Hugging Face Trainer, TensorBoard and MP4, each with the real library."""

import numpy as np
import pytest
import torch
from helpers import SmallNet, self_labelled, small_net, torch_logits
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset

import boundarylens as bl

SAMPLES = self_labelled(small_net(seed=1))
BATCH = SAMPLES.take(range(48))
DATASET = TensorDataset(torch.tensor(BATCH), torch.tensor(SAMPLES.labels))


def test_lightning(tmp_path):
    import lightning

    class Task(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = small_net().train()

        def training_step(self, batch):
            logits = self.model(batch[0])
            self.log(
                "train_acc",
                (logits.argmax(1) == batch[1]).float().mean(),
                on_epoch=True,
                on_step=False,
            )
            return F.cross_entropy(logits, batch[1])

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.02)

    def fit(callbacks, epochs=3, trial=False, **options):
        task = Task()
        quiet = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": False}
        trainer = lightning.Trainer(
            max_epochs=epochs, callbacks=callbacks, accelerator="cpu", fast_dev_run=trial, **quiet
        )
        trainer.fit(task, DataLoader(DATASET, 16, shuffle=True), **options)
        trainer.save_checkpoint(tmp_path / "last.ckpt")
        return torch_logits(task.model.eval(), BATCH)

    fit([bl.lightning_callback(tmp_path / "run", DATASET)], trial=True)
    logger = lightning.pytorch.loggers.CSVLogger(tmp_path)
    recorded = fit([bl.lightning_callback(tmp_path / "run", DATASET, log=logger)])
    assert [row["step"] for row in logger.experiment.metrics] == [1, 2, 3]
    assert np.array_equal(recorded, fit([]))
    for weights in (tmp_path / "run", tmp_path / "last.ckpt"):
        np.testing.assert_allclose(
            bl.load_model(SmallNet(), weights=weights).scores(BATCH), recorded, atol=1e-5
        )
    fit([bl.lightning_callback(tmp_path / "run", DATASET)], 4, ckpt_path=tmp_path / "last.ckpt")
    checkpoints = bl.Run(tmp_path / "run").checkpoints
    assert [c.epoch for c in checkpoints] == [1, 2, 3, 4] and all(
        c.reported_accuracy for c in checkpoints
    )


def test_the_hugging_face_trainer(tmp_path):
    import transformers

    texts, labels = ["good film", "a bad one", "so good", "bad bad film"] * 4, [1, 0] * 8
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    )
    rows = [{**tokenizer(text), "labels": label} for text, label in zip(texts, labels)]

    def fit(callbacks):
        torch.manual_seed(0)
        config = transformers.DistilBertConfig(dim=16, hidden_dim=16, n_layers=1, n_heads=2)
        net = transformers.DistilBertForSequenceClassification(config)
        arguments = transformers.TrainingArguments(
            tmp_path / "out", num_train_epochs=2, use_cpu=True, report_to=[], disable_tqdm=True
        )
        transformers.Trainer(
            net, arguments, train_dataset=rows, processing_class=tokenizer, callbacks=callbacks
        ).train()
        return (
            net.eval()(**tokenizer(texts, padding=True, return_tensors="pt"))
            .logits.detach()
            .numpy()
        )

    recorded = fit([bl.trainer_callback(tmp_path / "run", (texts, labels))])
    assert np.array_equal(recorded, fit([]))
    run = bl.Run(tmp_path / "run")
    assert [checkpoint.epoch for checkpoint in run.checkpoints] == [0, 1, 2]
    np.testing.assert_allclose(run.embedding().logits, recorded[run.indices()], atol=1e-5)
    assert run.data.train.inputs.tolist() == [texts[index] for index in run.indices()]
    assert len(bl.analyze(run).to_dict()["pairs"][0]["timeline"]) == 3


def test_tensorboard(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(tmp_path / "log") as writer:
        checkpoint = bl.Recorder(tmp_path / "run", SAMPLES, log=writer).record(small_net(), 7)
    (event,) = (
        EventAccumulator(str(tmp_path / "log")).Reload().Scalars("boundarylens/train_accuracy")
    )
    assert (event.step, event.value) == (7, pytest.approx(checkpoint.train_accuracy))


def test_mp4(runs, tmp_path, cli):
    import av

    assert cli("map", runs[0].path, "--resolution", 30, "-o", tmp_path / "a.mp4")[0] == 0
    with av.open(tmp_path / "a.mp4") as video:
        assert sum(1 for _ in video.decode(video=0)) == 7
