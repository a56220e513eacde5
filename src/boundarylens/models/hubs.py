"""timm and Hugging Face models by name, with their own preprocessing and class names."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor
from torch.nn import functional as F

from boundarylens.errors import BoundaryLensError, explained
from boundarylens.extras import require
from boundarylens.models.options import ModelOptions

_REMEDY = "check the name, and that this machine can reach the Hugging Face Hub"


@dataclass(frozen=True)
class Resize:
    """Scale to `size` (one number: the shorter side), crop the centre, and supply the channels.

    Nothing is rounded or clipped, so it is affine and commutes with blending.
    """

    size: int | tuple[int, int]
    crop: tuple[int, int] | None
    mode: str
    channels: int = 3

    def __call__(self, images: Tensor) -> Tensor:
        if images.ndim != 4:
            raise BoundaryLensError(
                f"the model takes images, not inputs of {tuple(images.shape[1:])}"
            )
        height, width = images.shape[2:]
        size = self.size
        if isinstance(size, int):
            size = size * height // min(height, width), size * width // min(height, width)
        if size != (height, width):
            images = F.interpolate(images, size, mode=self.mode, antialias=True)
        if self.crop:
            top, left = (round((whole - part) / 2) for whole, part in zip(size, self.crop))
            images = images[:, :, top : top + self.crop[0], left : left + self.crop[1]]
        return images[:, : self.channels].expand(-1, self.channels, -1, -1)


@dataclass(frozen=True)
class HubModel:
    module: Any
    options: ModelOptions
    resize: Callable[[Tensor], Tensor] | None = None
    aliases: tuple[str, ...] | None = None


def from_timm(name: str, options: ModelOptions, classes: int | None) -> HubModel:
    """`classes` is given with the user's own weights, which then replace the published ones."""
    timm = require("timm", extra="timm", purpose="a timm model")
    with explained(f"cannot load timm:{name}", _REMEDY):
        own = {} if classes is None else {"num_classes": classes}
        module = timm.create_model(name.removeprefix("timm/"), pretrained=classes is None, **own)
    config = timm.data.resolve_model_data_config(module)
    channels, height, width = config["input_size"]
    scaled = int(height / config["crop_pct"]), int(width / config["crop_pct"])
    size = scaled if config.get("crop_mode") == "squash" or height != width else scaled[0]
    mode = "bicubic" if config["interpolation"] == "bicubic" else "bilinear"
    names, aliases = module.pretrained_cfg.get("label_names"), None
    if names is None and (subset := timm.data.infer_imagenet_subset(module)):
        catalogue = timm.data.ImageNetInfo(subset)
        aliases = tuple(catalogue.label_names())
        names = [catalogue.label_name_to_description(alias) for alias in aliases]
    options = options.with_defaults(mean=config["mean"], std=config["std"], class_names=names)
    return HubModel(module, options, Resize(size, (height, width), mode, channels), aliases)


def from_hugging_face(name: str, options: ModelOptions) -> HubModel:
    library = require("transformers", extra="hf", purpose="a Hugging Face model")
    with explained(f"cannot load hf:{name}", _REMEDY):
        config = library.AutoConfig.from_pretrained(name, trust_remote_code=False)
        kind = (config.architectures or [""])[0]
        labels = [config.id2label[index] for index in range(len(config.id2label))]
        if labels[0] != "LABEL_0" and len(labels) > 1:
            options = options.with_defaults(class_names=labels)
        if "ForImageClassification" in kind:
            module = library.AutoModelForImageClassification.from_pretrained(name)
            return _image_model(module, library.AutoImageProcessor.from_pretrained(name), options)
        if "ForSequenceClassification" in kind:
            module = library.AutoModelForSequenceClassification.from_pretrained(name)
            tokenizer = library.AutoTokenizer.from_pretrained(name)
            return HubModel(module, options.with_defaults(transform=text_encoder(tokenizer)))
    raise BoundaryLensError(
        f"hf:{name} is a {kind or 'bare model'}, not an image or sequence classifier; "
        "name one that was fine-tuned for classification"
    )


def text_encoder(tokenizer: Any) -> Callable[[Any], Any]:
    def encode(texts: Any) -> Any:
        if isinstance(texts, Tensor):
            return {"input_ids": texts, "attention_mask": texts != tokenizer.pad_token_id}
        return tokenizer(texts, padding=True, truncation=True, return_tensors="pt")

    return encode


def _image_model(module: Any, processor: Any, options: ModelOptions) -> HubModel:
    settings = processor.to_dict()
    size, crop = settings["size"], settings.get("crop_size")
    crop = (crop["height"], crop["width"]) if crop and settings.get("do_center_crop") else None
    target = size.get("shortest_edge") or (size["height"], size["width"])
    if settings.get("crop_pct") and isinstance(target, int):  # the ResNet and ConvNeXt family
        square = target, target
        target, crop = (
            (int(target / settings["crop_pct"]), square) if target < 384 else (square, None)
        )
    if settings.get("do_normalize"):
        options = options.with_defaults(mean=settings["image_mean"], std=settings["image_std"])
    mode = "bicubic" if settings.get("resample") == 3 else "bilinear"
    channels = getattr(module.config, "num_channels", 3)
    return HubModel(module, options, Resize(target, crop, mode, channels))
