"""Weights load as people save them, and a MODEL names its source and its options."""

import argparse

import numpy as np
import pytest
import torch
from helpers import SmallNet, check_contract, refused, self_labelled, small_net, torch_logits
from safetensors.torch import save_file

import boundarylens as bl

NET = small_net()
SAMPLES = self_labelled(NET)
BATCH = SAMPLES.take(range(48))
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def predict(batch):
    return torch_logits(NET, batch).argmax(1)


STATE = NET.state_dict()
SAVED = {
    "bare": STATE,
    "nested": {
        "epoch": 3,
        "state_dict": STATE,
        "best": np.float64(0.9),
        "args": argparse.Namespace(lr=1),
    },
    "any key": {"snapshot": STATE, "optimizer": torch.optim.Adam(NET.parameters()).state_dict()},
    "data parallel": {"net": {f"module.{key}": value for key, value in STATE.items()}},
    "compiled": {f"_orig_mod.module.{key}": value for key, value in STATE.items()},
    "an attribute": {
        "state_dict": {f"model.{k}": v for k, v in STATE.items()} | {"loss.weight": torch.ones(4)}
    },
    "no batch counters": {key: value for key, value in STATE.items() if "num_batches" not in key},
}


class TestWeights:
    def check(self, path):
        assert np.array_equal(
            bl.load_model(SmallNet(), weights=path).scores(BATCH), torch_logits(NET, BATCH)
        )

    @pytest.mark.parametrize("form", SAVED)
    def test_as_people_save_them(self, form, tmp_path):
        torch.save(SAVED[form], tmp_path / "w.pt")
        self.check(tmp_path / "w.pt")

    def test_safetensors(self, tmp_path):
        save_file(STATE, tmp_path / "w.safetensors")
        self.check(tmp_path / "w.safetensors")

    def test_saved_from_a_gpu_in_the_old_format(self, tmp_path, monkeypatch):
        with monkeypatch.context() as patch:
            patch.setattr(torch.serialization, "location_tag", lambda _: "cuda:0")
            torch.save(STATE, tmp_path / "w.th", _use_new_zipfile_serialization=False)
        self.check(tmp_path / "w.th")

    def test_those_that_do_not_fit_or_are_cut_short(self, tmp_path):
        torch.save(STATE, tmp_path / "w.pt")
        with refused(r"fc.weight is \(4, 12\) in the file but \(7, 12\)"):
            bl.load_model(SmallNet(7), weights=tmp_path / "w.pt")
        with refused("weights but no architecture"):
            bl.load_model(tmp_path / "w.pt")
        (tmp_path / "w.pt").write_bytes((tmp_path / "w.pt").read_bytes()[:999])
        with refused("whole"):
            bl.load_model(SmallNet(), weights=tmp_path / "w.pt")

    def test_a_pickled_module_loads_only_on_request(self, tmp_path):
        torch.save(NET, tmp_path / "whole.pt")
        with refused("could run any code.*--allow-pickle"):
            bl.load_model(tmp_path / "whole.pt")
        check_contract(
            bl.load_model(tmp_path / "whole.pt", allow_pickle=True),
            SAMPLES,
            predict,
            embedding=True,
        )


def test_the_grammar_names_a_factory_with_its_own_options(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from helpers import SmallNet\ndef build(): return SmallNet()"
    )
    torch.save(STATE, tmp_path / "w.pt")
    expected = torch_logits(NET, BATCH - np.float32([0.1, 0.2, 0.3])[:, None, None])
    for source in (f"{tmp_path}/mine.py:build", "helpers:SmallNet"):
        model = bl.load_model(f"{source},weights={tmp_path}/w.pt,mean=0.1/0.2/0.3", mean=9)
        np.testing.assert_allclose(model.scores(BATCH), expected, atol=1e-5)
    with refused("unknown model option 'wieghts'"):
        bl.load_model("resnet20,wieghts=w.pt")
