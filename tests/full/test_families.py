"""Tiny, randomly initialised models of many families, against their own library's call."""

import warnings

import numpy as np
import pytest
import torch
from helpers import refused
from PIL import Image

import boundarylens as bl
from boundarylens.acceleration.fusion import fused_copy

TRANSFORMER = {
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 32,
}
SQUARE, STAGES = {"height": 32, "width": 32}, {"hidden_sizes": [8, 8], "depths": [1, 1]}
PATCHES = TRANSFORMER | {"image_size": 32, "patch_size": 8}
# The model's class, its settings, its processor's class, and that one's settings.
IMAGE_FAMILIES = {
    "ViT": ("ViTForImageClassification", PATCHES, "ViT", {"size": SQUARE}),
    "a crop larger than the resize": (
        "BeitForImageClassification",
        PATCHES,
        "Beit",
        {"size": {"height": 24, "width": 24}, "crop_size": SQUARE, "do_center_crop": True},
    ),
    "distilled DeiT": (
        "DeiTForImageClassificationWithTeacher",
        PATCHES,
        "DeiT",
        {"size": {"height": 37, "width": 37}, "crop_size": SQUARE},
    ),
    "ResNet": (
        "ResNetForImageClassification",
        STAGES | {"embedding_size": 8},
        "ConvNext",
        {"size": {"shortest_edge": 32}},
    ),
    "ConvNeXt": (
        "ConvNextForImageClassification",
        STAGES | {"num_stages": 2},
        "ConvNext",
        {"size": {"shortest_edge": 32}},
    ),
    "MobileViT": (
        "MobileViTForImageClassification",
        {"image_size": 64, "hidden_sizes": [8] * 3, "neck_hidden_sizes": [8] * 7},
        "MobileViT",
        {"size": {"shortest_edge": 64}, "crop_size": {"height": 64, "width": 64}},
    ),
    "EfficientNet": (
        "EfficientNetForImageClassification",
        {"width_coefficient": 0.25, "depth_coefficient": 0.1, "hidden_dim": 320, "image_size": 32},
        "EfficientNet",
        {"size": SQUARE, "include_top": True},
    ),
    "LeViT": (
        "LevitForImageClassification",
        {
            "image_size": 64,
            "hidden_sizes": [16, 32, 32],
            "depths": [1] * 3,
            "num_attention_heads": [1] * 3,
        },
        "Levit",
        {"size": {"shortest_edge": 64}, "crop_size": {"height": 64, "width": 64}},
    ),
    "MobileNetV2": (
        "MobileNetV2ForImageClassification",
        {"depth_multiplier": 0.25, "image_size": 32},
        "MobileNetV2",
        {"size": {"shortest_edge": 36}, "crop_size": SQUARE},
    ),
    "Swin": (
        "SwinForImageClassification",
        {"image_size": 32, "embed_dim": 8, "depths": [1, 1], "num_heads": [1, 1], "window_size": 4},
        "ViT",
        {"size": SQUARE},
    ),
    "DINOv2": (
        "Dinov2ForImageClassification",
        PATCHES,
        "Bit",
        {"size": {"shortest_edge": 36}, "crop_size": SQUARE},
    ),
}
TEXT_FAMILIES = {
    "Bert": TRANSFORMER,
    "Roberta": TRANSFORMER,
    "DistilBert": {"dim": 32, "n_layers": 1, "n_heads": 2, "hidden_dim": 32},
    "GPT2": {"n_embd": 32, "n_layer": 1, "n_head": 2, "n_positions": 12},
    "Llama": TRANSFORMER | {"num_key_value_heads": 2},
}
TIMM_FAMILIES = """
    test_resnet test_efficientnet test_convnext test_vit test_byobnet test_nfnet test_mambaout
    lcnet_035 mobilenetv3_small_050 mobilenetv4_conv_small_035 mnasnet_small regnetx_002
    dla46_c deit_tiny_distilled_patch16_224 levit_128s mobilevit_xxs edgenext_xx_small repvit_m0_9
    efficientvit_b0 starnet_s050 xcit_nano_12_p16_224 ghostnet_050
"""
TEXTS = ["good", "not good at all", "a dull film", "good " * 30, "film", "not dull"]


@pytest.fixture(scope="module")
def photos():
    from sklearn.datasets import load_sample_images

    corners = [(0, 0), (120, 250), (300, 400)]
    return np.array(
        [p[y : y + 75, x : x + 90] for p in load_sample_images().images for y, x in corners]
    )


def lively(net, call):
    """Weights and batch statistics with which the logits depend on the input."""
    torch.manual_seed(0)
    with torch.no_grad():
        for weight in (each for each in net.parameters() if each.ndim > 1):
            weight.normal_(0, weight[0].numel() ** -0.5)
        for layer in net.modules():
            if hasattr(layer, "running_mean"):
                layer.momentum = 1.0
        call(net.train())
    return net.eval()


def assert_same_answers(model, inputs, expected):
    found = bl.embed(model, bl.Samples(inputs, np.zeros(len(inputs), int)))
    assert np.abs(found.logits - expected).max() < 0.02 * expected.std(axis=0).mean()
    np.testing.assert_allclose(found.head(found.features), found.logits, atol=2e-3)


def assert_same_images(model, photos, pixels, net):
    assert_same_answers(model, photos, net(pixels).detach().numpy())


@pytest.fixture(autouse=True)
def untrained_models_are_at_chance():
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*than chance")
        yield


@pytest.mark.parametrize("family", IMAGE_FAMILIES)
def test_hugging_face_images(family, photos, tmp_path):
    import transformers

    name, settings, processor_name, steps = IMAGE_FAMILIES[family]
    kind, processor = (
        getattr(transformers, name),
        getattr(transformers, f"{processor_name}ImageProcessor")(**steps),
    )
    pixels = processor(list(map(Image.fromarray, photos)), return_tensors="pt").pixel_values
    net = lively(kind(kind.config_class(num_labels=3, **settings)), lambda net: net(pixels))
    for part in (net, processor):
        part.save_pretrained(tmp_path)
    model = bl.load_model(f"hf:{tmp_path}")
    assert_same_images(model, photos, pixels, lambda x: net(x).logits)
    plane = bl.Planes(bl.Samples(photos, [0, 1, 2] * 2), [[0, 2, 4]])[0]
    assert bl.plane_map(model, plane, resolution=3).queries == 9


@pytest.mark.parametrize(
    ("pool", "keep", "tokens"),
    [("token", "head", 1), ("token", "norm", 17), ("avg", "head", 17), (None, "classifier", 1)],
)
@torch.no_grad()
def test_a_vits_last_mlp_skips_only_tokens_that_nothing_reads(pool, keep, tokens):
    import timm
    import transformers

    if pool:
        net = timm.create_model("test_vit", img_size=64, global_pool=pool)
    else:
        net = transformers.ViTForImageClassification(transformers.ViTConfig(**PATCHES))
    fused, seen = fused_copy(lively(net, bool), keep), []
    for name, layer in fused.named_modules():
        if name.endswith(".mlp"):
            layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].shape[1]))
    images = torch.randn(3, 3, *[64 if pool else 32] * 2)
    torch.testing.assert_close(fused(images), net(images), atol=1e-4, rtol=0)
    assert seen == [17] * (len(seen) - 1) + [tokens]


def saved_text_model(folder, family, side="right", **settings):
    import tokenizers
    import transformers

    words = {
        word: n for n, word in enumerate(["[END]", "[PAD]", "good", "not", "dull", "film", "?"])
    }
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "?"))
    core.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    pad = {} if family in ("GPT2", "Llama") else {"pad_token": "[PAD]"}
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="[END]", padding_side=side, **pad
    )
    kind = getattr(transformers, f"{family}ForSequenceClassification")
    settings = {"num_labels": 3, "vocab_size": 7, "pad_token_id": tokenizer.pad_token_id} | settings
    net = lively(kind(kind.config_class(**TEXT_FAMILIES[family], **settings)), bool)
    for part in (net, tokenizer):
        part.save_pretrained(folder)
    return net, tokenizer


@pytest.mark.parametrize(
    ("family", "side"), [*((name, "right") for name in TEXT_FAMILIES), ("GPT2", "left")]
)
def test_hugging_face_texts_get_the_answers_that_they_get_alone(family, side, tmp_path):
    net, tokenizer = saved_text_model(tmp_path, family, side)
    limit = net.config.max_position_embeddings
    alone = [net(torch.tensor([tokenizer(text).input_ids[:limit]])).logits for text in TEXTS]
    assert_same_answers(f"hf:{tmp_path}", TEXTS, torch.cat(alone).detach().numpy())
    # So do they as the anchors of a plane, which starts from there without a jump.
    model = bl.load_model(f"hf:{tmp_path}").bind(bl.Samples(TEXTS, [0, 1, 2] * 2))
    anchors, groups = np.array(TEXTS, object).reshape(2, 3), np.arange(6) // 3
    for away, tolerance in ((0, 1e-4), (1e-6, 1e-2)):
        weights = np.tile(np.eye(3) * (1 - 3 * away) + away, (2, 1))
        blended = model.blend_scores(anchors, groups, weights)
        np.testing.assert_allclose(blended, torch.cat(alone).detach(), atol=tolerance)
    with model.active(anchors[0]):
        gains = model._text_space(anchors[0]).foreseen("not good", (0, 1), ["good", "not dull"])
    assert np.isfinite(gains).all() and gains.all()


def test_a_regression_model_and_one_of_several_labels_are_refused(tmp_path):
    saved_text_model(tmp_path, "Bert", problem_type="regression")
    with refused("regression model"):
        bl.load_model(f"hf:{tmp_path}")
    saved_text_model(tmp_path, "Bert", problem_type="multi_label_classification")
    with refused("several labels"):
        bl.load_model(f"hf:{tmp_path}")


@pytest.mark.parametrize("name", TIMM_FAMILIES.split())
def test_timm_with_the_users_own_classes(name, photos):
    import timm

    net = timm.create_model(name, num_classes=7)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(net))
    pixels = torch.stack([prepare(Image.fromarray(photo)) for photo in photos])
    net = lively(net, lambda net: net(pixels))
    model = bl.load_model(f"timm:{name}", weights=net.state_dict())
    assert_same_images(model, photos, pixels, net)
