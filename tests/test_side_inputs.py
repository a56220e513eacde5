"""What a data set gives beside its input is left out only if it cannot decide the answer."""

import pandas as pd
import pytest
import torch
from helpers import refused
from torch.utils.data import DataLoader, Dataset, TensorDataset

import boundarylens as bl

IDS, LABELS = torch.arange(1, 25).reshape(6, 4), torch.arange(6) % 2
ONES = torch.ones_like(IDS)
LAST_PADDED = (IDS < 24).long()


class Dicts(Dataset):
    def __init__(self, **columns):
        self.columns = columns | {"labels": LABELS}

    def __len__(self):
        return len(LABELS)

    def __getitem__(self, index):
        return {key: values[index] for key, values in self.columns.items()}


def forms(**columns):
    dataset = Dicts(**columns)
    frame = pd.DataFrame({key: values.tolist() for key, values in dataset.columns.items()})
    return dataset, DataLoader(dataset, batch_size=4, sampler=range(6)), frame


def test_what_a_model_assumes_anyway_is_left_out():
    positions = torch.arange(4).expand(6, 4)
    spare = {"attention_mask": ONES, "token_type_ids": 0 * ONES, "position_ids": positions}
    for source in (*forms(**spare, input_ids=IDS), Dicts(number=LABELS + 7, tokens=IDS)):
        assert bl.load_data(source).train.take(range(6)).tolist() == IDS.tolist()


@pytest.mark.parametrize("key", ["attention_mask", "token_type_ids", "position_ids", "mask"])
def test_what_may_decide_the_answer_is_refused(key):
    for source in forms(input_ids=IDS, **{key: LAST_PADDED}):
        with refused(key):
            bl.load_data(source)


def test_two_inputs_are_not_narrowed_to_the_first():
    with refused("left, right"):
        bl.load_data(Dicts(left=IDS, right=IDS))
    with refused("second is no label"):
        bl.load_data(TensorDataset(IDS, torch.eye(4)[LABELS], LABELS))
