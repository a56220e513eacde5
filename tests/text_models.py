"""Made-up reviews, and a small network that reads them."""

import numpy as np
import torch
from torch import nn

from boundarylens.data.words import words_of

PRAISE, BLAME = ["good", "great", "fine"], ["bad", "awful", "poor"]
PLAIN = ["the", "food", "was", "and", "room", "staff", "very", "today"]
VOCABULARY = ["", "?", *PRAISE, *BLAME, *PLAIN]


def reviews(count, seed=0):
    rng = np.random.default_rng(seed)
    texts, labels = [], rng.integers(2, size=count)
    for label in labels:
        own, other = (PRAISE, BLAME) if label else (BLAME, PRAISE)
        words = [*rng.choice(own, rng.integers(2, 4)), *rng.choice(other, 1)]
        words += [*rng.choice(PLAIN, rng.integers(2, 6))]
        texts.append(" ".join(rng.permutation(words)))
    return texts, labels


def encode(texts, vocabulary=VOCABULARY):
    rows = [[vocabulary.index(w) if w in vocabulary else 1 for w in words_of(t)] for t in texts]
    ids = nn.utils.rnn.pad_sequence([torch.tensor(row or [1]) for row in rows], batch_first=True)
    return {"input_ids": ids, "attention_mask": (ids > 0).long()}


class BagNet(nn.Module):
    def __init__(self, seed=0):
        super().__init__()
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            self.embedding, self.head = nn.Embedding(len(VOCABULARY), 8), nn.Linear(8, 2)

    def forward(self, input_ids, attention_mask):
        vectors = self.embedding(input_ids) * attention_mask[..., None]
        return self.head(torch.tanh(vectors.sum(1) / attention_mask.sum(1, keepdim=True)))
