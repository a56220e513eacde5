"""A transformer's faster copy gives each text the answer that the model gives it alone."""

import numpy as np
import pytest
import torch

import boundarylens as bl
from boundarylens.acceleration import fused_layers, inference

WORDS = [f"w{n}" for n in range(60)]
SIZES = {"hidden_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2}
FAMILIES = {
    "DistilBert": {"dim": 128, "n_layers": 2, "n_heads": 2, "hidden_dim": 256},
    **dict.fromkeys(
        ("Bert", "Camembert", "Electra", "Roberta", "XLMRoberta"),
        SIZES | {"intermediate_size": 256},
    ),
}


def tokenizer(hf):
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = Tokenizer(models.WordLevel({w: n for n, w in enumerate(["?", "_", *WORDS])}, "?"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    names = ["input_ids", "attention_mask"]
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="_", model_max_length=64, model_input_names=names
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_only_the_class_token_passes_the_last_block_and_no_answer_changes(family, monkeypatch):
    import transformers as hf

    monkeypatch.setattr(inference, "_WORTH_FUSING", 0)
    torch.manual_seed(0)
    settings = {"vocab_size": 62, "pad_token_id": 1, "num_labels": 3, "initializer_range": 0.1}
    config = getattr(hf, f"{family}Config")(**FAMILIES[family], **settings)
    net, words = getattr(hf, f"{family}ForSequenceClassification")(config).eval(), tokenizer(hf)
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(WORDS, rng.integers(2, 40))) for _ in range(400)]
    with torch.no_grad():
        expected = np.concatenate([net(**words([t], return_tensors="pt")).logits for t in texts])
    tokens, usual = [], fused_layers.PackedLinear.forward
    monkeypatch.setattr(
        fused_layers.PackedLinear,
        "forward",
        lambda layer, x: tokens.extend([x.shape[1]] * (x.ndim == 3)) or usual(layer, x),
    )
    found = bl.embed(bl.load_model(net, transform=words), (texts, expected.argmax(axis=1)))
    assert found.engine == "fused" and found.accuracy == 1
    np.testing.assert_allclose(found.logits, expected, atol=1e-4)
    np.testing.assert_allclose(found.head(found.features), expected, atol=1e-4)
    # Of the twelve linear layers, the last block's query, output and two of its MLP.
    assert 0.3 < np.mean(np.array(tokens) == 1) < 0.34
