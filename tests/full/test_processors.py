"""A hub model sees what its own library would give it."""

import numpy as np
import pytest
import torch
from helpers import refused
from PIL import Image

import boundarylens as bl

pytestmark = pytest.mark.filterwarnings("ignore:.*chance")


def saved(folder, processor=None, **settings):
    import transformers as hf

    torch.manual_seed(0)
    config = hf.ResNetConfig(
        embedding_size=4, hidden_sizes=[8], depths=[1], num_labels=3, **settings
    )
    net = hf.ResNetForImageClassification(config).eval()
    net.classifier[1].weight.data *= 300
    processor = processor or hf.ViTImageProcessor(size={"height": 24, "width": 24})
    net.save_pretrained(folder), processor.save_pretrained(folder)

    def own(images):
        with torch.no_grad():
            return net(processor(list(images), return_tensors="pt").pixel_values).logits.numpy()

    return f"hf:{folder}", own


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Files of several shapes, and their images in the order in which they are read."""
    folder, rng, images = tmp_path_factory.mktemp("photos"), np.random.default_rng(0), []
    for n in range(12):
        coarse = Image.fromarray(rng.integers(0, 256, (3, 5, 3), dtype="u1"))
        images.append(coarse.resize((40 + 9 * n, 90 - 4 * n), Image.Resampling.NEAREST))
        (folder / f"c{n // 4}").mkdir(exist_ok=True)
        images[-1].save(folder / f"c{n // 4}" / f"{n:02}.png")
    return bl.load_data(folder, class_names=["c0", "c1", "c2"]).train, images


@pytest.mark.parametrize("kind", ["ViT", "ConvNext", "MobileViT", "EfficientNet"])
def test_files_reach_the_processor_whole_in_every_view(kind, photos, tmp_path):
    import transformers as hf

    square = kind in ("ViT", "EfficientNet")
    size = {"size": {"height": 24, "width": 24} if square else {"shortest_edge": 24}}
    size |= {"crop_size": {"height": 20, "width": 20}} if kind == "MobileViT" else {}
    source, own = saved(tmp_path, getattr(hf, f"{kind}ImageProcessor")(**size))
    (samples, images), model = photos, bl.load_model(source)
    expected = own(images)
    np.testing.assert_allclose(bl.embed(model, samples).logits, expected, atol=2e-3, rtol=1e-4)
    assert np.array_equal(bl.nearest_boundary(model, samples, steps=3).source, expected.argmax(1))
    corners = bl.plane_map(model, bl.Planes(samples, [[0, 5, 9]], padding=0)[0], resolution=2)
    bound = model.bind(samples)
    anchors = next(bl.Planes(samples, [[0, 5, 9]]).chunks(model=bound))[1]
    at_anchors = bound.blend_scores(anchors, np.zeros(3, int), np.eye(3))
    np.testing.assert_allclose(at_anchors, expected[[0, 5, 9]], atol=2e-3, rtol=1e-4)
    assert corners.binding == bound.binding


def test_bytes_are_exact_and_points_between_them_have_gradients(tmp_path):
    source, own = saved(tmp_path)
    pixels = 255 * np.random.default_rng(0).integers(0, 2, (6, 9, 9), dtype="u1")
    model, batch = bl.load_model(source), pixels[:, None] / np.float32(255)
    expected = own(Image.fromarray(each).convert("RGB") for each in pixels)
    np.testing.assert_allclose(model.scores(batch), expected, atol=2e-3, rtol=1e-4)
    slopes = model.gradients(batch, np.tile([0, 1], (6, 1)))[1]
    step = 1e-3 * np.sign(slopes)
    rise = np.diff((model.scores(batch + step) - model.scores(batch))[:, :2])[:, 0]
    np.testing.assert_allclose(rise, (step * slopes).sum(axis=(1, 2, 3)), rtol=0.2)


@pytest.mark.parametrize("change", [lambda x: 2 * x - 1, lambda x: 255 * x])
def test_images_that_are_scaled_already_are_refused(change, photos, tmp_path):
    model, pixels = bl.load_model(saved(tmp_path)[0]), photos[0].take(range(12))
    bl.embed(model, (pixels, photos[0].labels))
    with refused("normalises its own images"):
        bl.embed(model, (change(pixels), photos[0].labels))


def test_several_labels_a_sample_are_refused_unless_the_highest_is_asked_for(photos, tmp_path):
    source, own = saved(tmp_path, problem_type="multi_label_classification")
    with refused("several labels.*output"):
        bl.load_model(source)
    found = bl.embed(bl.load_model(source, output="logits"), photos[0])
    assert np.array_equal(found.predictions, own(photos[1]).argmax(1))


def test_the_trainers_processor_gets_the_files(photos, tmp_path):
    import transformers as hf

    source, own = saved(tmp_path / "model")
    net = hf.AutoModelForImageClassification.from_pretrained(source[3:])
    processor = hf.AutoImageProcessor.from_pretrained(source[3:])
    rows = [{"pixel_values": torch.zeros(3, 24, 24), "labels": 0}] * 2
    settings = hf.TrainingArguments(
        tmp_path, max_steps=1, report_to=[], use_cpu=True, save_strategy="no"
    )
    callback = bl.trainer_callback(tmp_path / "run", photos[0])
    hf.Trainer(
        net, settings, train_dataset=rows, processing_class=processor, callbacks=[callback]
    ).train()
    run = bl.Run(tmp_path / "run")
    np.testing.assert_allclose(
        run.embedding(0).logits, own(photos[1])[run.indices()], atol=2e-3, rtol=1e-4
    )
