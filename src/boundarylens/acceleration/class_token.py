"""A transformer's head reads the class token alone, so its last block can skip the others."""

from typing import Any

from torch import Tensor, nn

_BERT = ("attention.self.query", "attention.output.dense", "intermediate", "output.dense")
# For each kind of model, the layers of a block that treat each token by itself, and whose results
# for the other tokens the class token never reads.
_TEXT_LAYERS = {
    "DistilBertForSequenceClassification": ("attention.q_lin", "attention.out_lin", "ffn"),
    **{
        f"{family}ForSequenceClassification": _BERT
        for family in ("Bert", "Camembert", "Electra", "Roberta", "XLMRoberta")
    },
}
# The norm through which a block's tokens enter its MLP.
_VISION_NORMS = {"VisionTransformer": "norm2", "ViTForImageClassification": "layernorm_after"}
_HEADS = ("head", "classifier", "pre_classifier")


class _OnFirstToken(nn.Module):
    """If it `spreads`, every token gets the result. Otherwise a residual sum sees to that later."""

    def __init__(self, layer: nn.Module, spreads: bool) -> None:
        super().__init__()
        self.layer, self._spreads = layer, spreads

    def forward(self, tokens: Tensor) -> Tensor:
        result = self.layer(tokens[:, :1])
        return result.expand(-1, tokens.shape[1], -1) if self._spreads else result


def skip_unread_tokens(model: Any, keep: str | None) -> None:
    """A subclass, a pooling head or a tap on another layer may read every token, and is spared."""
    library, kind = type(model).__module__.partition(".")[0], type(model).__name__
    pools = getattr(model, "global_pool", "token") != "token" or getattr(model, "attn_pool", None)
    if library not in ("timm", "transformers") or "forward" in vars(model) or pools:
        return
    if keep is not None and keep.partition(".")[0] not in _HEADS:
        return
    names = [name for name, _ in model.named_modules()]
    for part in [_VISION_NORMS[kind]] if kind in _VISION_NORMS else _TEXT_LAYERS.get(kind, ()):
        for name in [each for each in names if each.endswith(f".{part}")][-1:]:
            layer = _OnFirstToken(model.get_submodule(name), spreads=kind in _TEXT_LAYERS)
            model.set_submodule(name, layer)
