"""A vision transformer's head reads the class token alone, so its last MLP can skip the others."""

from typing import Any

from torch import Tensor, nn

# For each kind of model: its head, and the norm through which a block's tokens enter its MLP.
_LAYERS = {
    ("timm", "VisionTransformer"): ("head", "norm2"),
    ("transformers", "ViTForImageClassification"): ("classifier", "layernorm_after"),
}


class _FirstToken(nn.Module):
    def forward(self, tokens: Tensor) -> Tensor:
        return tokens[:, :1]


def skip_unread_tokens(model: Any, keep: str | None) -> None:
    """The residual sum spreads the one result over all the tokens, so no shape changes after it.

    A subclass, a pooling head or a tap on another layer may read every token, and is left alone.
    """
    kind = type(model).__module__.partition(".")[0], type(model).__name__
    if kind not in _LAYERS or "forward" in vars(model):
        return
    head, norm = _LAYERS[kind]
    pools = getattr(model, "global_pool", "token") != "token" or getattr(model, "attn_pool", None)
    names = [name for name, _ in model.named_modules() if name.endswith(f".{norm}")]
    if names and not pools and keep in (None, head):
        model.set_submodule(names[-1], nn.Sequential(_FirstToken(), model.get_submodule(names[-1])))
