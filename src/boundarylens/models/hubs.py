"""timm and Hugging Face models by name, with their own preprocessing and class names."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from boundarylens.errors import BoundaryLensError, explained
from boundarylens.extras import require
from boundarylens.models.options import ModelOptions
from boundarylens.models.processors import Processor
from boundarylens.models.resizing import Resize
from boundarylens.models.text_batches import TextEncoder

_REMEDY = "check the name, and that this machine can reach the Hugging Face Hub"


@dataclass(frozen=True)
class HubModel:
    module: Any
    options: ModelOptions
    processor: Processor | None = None
    aliases: tuple[str, ...] | None = None

    @classmethod
    def of_images(
        cls, module: Any, options: ModelOptions, processor: Processor, aliases: Any = None
    ) -> "HubModel":
        own = options.with_defaults(mean=processor.mean, std=processor.std)
        return cls(module, own, processor, aliases)


def _by_processor(processor: Any, image: Any) -> Tensor:
    return processor([image], return_tensors="pt").pixel_values[0]


def _timm_resize(config: Mapping[str, Any]) -> Resize:
    channels, height, width = config["input_size"]
    scaled = int(height / config["crop_pct"]), int(width / config["crop_pct"])
    size = scaled if config.get("crop_mode") == "squash" or height != width else scaled[0]
    mode = "bicubic" if config["interpolation"] == "bicubic" else "bilinear"
    return Resize(size, (height, width), mode, channels)


def _timm_classes(timm: Any, name: str, weights: Mapping[str, Tensor]) -> int:
    """The length of the weight that grows with the classes. Configs often misname that layer."""
    with torch.device("meta"):
        two, three = (timm.create_model(name, num_classes=n).state_dict() for n in (2, 3))
    heads = tuple(key for key in two if two[key].shape[:1] == (2,) != three[key].shape[:1])
    return next((len(value) for key, value in weights.items() if key.endswith(heads)), 1000)


def from_timm(name: str, options: ModelOptions, weights: Mapping[str, Tensor] | None) -> HubModel:
    """The user's own `weights` replace the published ones, and may be for other classes."""
    timm, name = require("timm", extra="timm", purpose="a timm model"), name.removeprefix("timm/")
    with explained(f"cannot load timm:{name}", _REMEDY):
        own = {} if weights is None else {"num_classes": _timm_classes(timm, name, weights)}
        module = timm.create_model(name, pretrained=weights is None, **own)
    config = timm.data.resolve_model_data_config(module)
    names, aliases = module.pretrained_cfg.get("label_names"), None
    if names is None and (subset := timm.data.infer_imagenet_subset(module)):
        catalogue = timm.data.ImageNetInfo(subset)
        aliases = tuple(catalogue.label_names())
        names = [catalogue.label_name_to_description(alias) for alias in aliases]
    own, resize = timm.data.create_transform(**config), _timm_resize(config)
    processor = Processor.of(own, resize, resize.channels)
    return HubModel.of_images(module, options.with_defaults(class_names=names), processor, aliases)


def from_hugging_face(name: str, options: ModelOptions) -> HubModel:
    library = require("transformers", extra="hf", purpose="a Hugging Face model")
    with explained(f"cannot load hf:{name}", _REMEDY):
        config = library.AutoConfig.from_pretrained(name, trust_remote_code=False)
        kind = (config.architectures or [""])[0]
        labels = [config.id2label[index] for index in range(len(config.id2label))]
        if labels[0] != "LABEL_0" and len(labels) > 1:
            options = options.with_defaults(class_names=labels)
        _check_problem(name, getattr(config, "problem_type", None), options)
        if "ForImageClassification" in kind:
            # The class that was saved, since a distilled model has two heads and Auto's has one.
            saved = getattr(library, kind, library.AutoModelForImageClassification)
            module = saved.from_pretrained(name)
            processor = image_processor(library.AutoImageProcessor.from_pretrained(name), config)
            return HubModel.of_images(module, options, processor)
        if "ForSequenceClassification" in kind:
            module = library.AutoModelForSequenceClassification.from_pretrained(name)
            tokenizer = library.AutoTokenizer.from_pretrained(name)
            return HubModel(
                module, options.with_defaults(transform=text_encoder(tokenizer, module))
            )
    raise BoundaryLensError(
        f"hf:{name} is a {kind or 'bare model'}, not an image or sequence classifier; "
        "name one that was fine-tuned for classification"
    )


def _check_problem(name: str, problem: str | None, options: ModelOptions) -> None:
    if problem == "regression" and options.output is None:
        raise BoundaryLensError(
            f"hf:{name} is a regression model, which has no classes; if the sign of its output is "
            "a class, pass --output logits (output=)"
        )
    if problem == "multi_label_classification" and options.output is None:
        raise BoundaryLensError(
            f"hf:{name} gives a sample several labels or none, and so has no one class for it; to "
            "take its highest-scoring label as the class, pass --output logits (output=)"
        )


def text_encoder(tokenizer: Any, own_model: Any = None) -> TextEncoder:
    """A tokenizer without a pad token, as GPT-2's is, gets one if it and `own_model` are ours."""
    limit = None
    if own_model is not None:
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token or tokenizer.unk_token
        if own_model.config.pad_token_id is None:
            own_model.config.pad_token_id = tokenizer.pad_token_id
        positions = getattr(own_model.config, "max_position_embeddings", 0)
        limit = positions if 0 < positions < tokenizer.model_max_length else None
    return TextEncoder(tokenizer, limit)


def image_processor(processor: Any, config: Any) -> Processor:
    """From a transformers image processor, and the configuration of its model."""
    if timms := getattr(processor, "data_config", None):  # a timm network inside transformers
        resize: Resize | None = _timm_resize(timms)
    else:
        resize = _affine_resize(processor.to_dict(), getattr(config, "num_channels", 3))
    channels = resize.channels if resize else getattr(config, "num_channels", 3)
    return Processor.of(partial(_by_processor, processor), resize, channels)


def _affine_resize(settings: Mapping[str, Any], channels: int) -> Resize | None:
    size, crop = settings.get("size") or {}, settings.get("crop_size")
    if not (size.get("shortest_edge") or size.get("height")):
        return None
    crop = (crop["height"], crop["width"]) if crop and settings.get("do_center_crop") else None
    target = size.get("shortest_edge") or (size["height"], size["width"])
    if settings.get("crop_pct") and isinstance(target, int):  # the ResNet and ConvNeXt family
        square = target, target
        target, crop = (
            (int(target / settings["crop_pct"]), square) if target < 384 else (square, None)
        )
    return Resize(
        target, crop, "bicubic" if settings.get("resample") == 3 else "bilinear", channels
    )
