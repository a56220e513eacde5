"""Published models by name, against their own libraries' preprocessing, and Hugging Face data."""

import numpy as np
import pytest
import torch
from helpers import check_contract, images
from PIL import Image

import boundarylens as bl

TEXTS = [
    "a wonderful film",
    "dull and far too long",
    "I loved it",
    "awful",
    "not bad",
    "not good at all",
]


@pytest.fixture(scope="module")
def photos():
    from sklearn.datasets import load_sample_images

    crops = [
        photo[:300, left : left + 340] for photo in load_sample_images().images for left in (0, 280)
    ]
    return np.array(crops)


def check_image_model(source, photos, net, prepare):
    """`net` and `prepare` are the library's own model and preprocessing."""
    classifier = bl.load_model(source)
    with torch.no_grad():
        expected = net(prepare(list(map(Image.fromarray, photos)))).numpy()
    samples = bl.Samples(photos, expected.argmax(1))
    embedding = bl.embed(classifier, samples)
    np.testing.assert_allclose(embedding.logits, expected, atol=1e-3)
    assert embedding.class_names[281].startswith("tabby")
    np.testing.assert_allclose(embedding.head(embedding.features), embedding.logits, atol=1e-3)
    assert "own processor" in str(embedding.binding)
    anchors = samples.take([0, 2, 3])[None]
    at_anchors = classifier.blend_scores(anchors, np.zeros(3, int), np.eye(3))
    np.testing.assert_allclose(at_anchors, expected[[0, 2, 3]], atol=1e-3)
    return classifier


def test_timm(photos):
    import timm

    net = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(net))
    classifier = check_image_model(
        "timm:resnet18.a1_in1k", photos, net, lambda some: torch.stack(list(map(prepare, some)))
    )
    named = bl.Samples(images(3)[:, 0], ["n02123045", "Golden_Retriever", "daisy"])
    assert classifier.match(named).labels.tolist() == [281, 207, 985]


@pytest.mark.parametrize("name", ["google/vit-base-patch16-224", "microsoft/resnet-50"])
def test_hugging_face_images(name, photos):
    from transformers import AutoImageProcessor, AutoModelForImageClassification

    net, prepare = (
        AutoModelForImageClassification.from_pretrained(name),
        AutoImageProcessor.from_pretrained(name),
    )
    check_image_model(
        f"hf:{name}",
        photos,
        lambda x: net(x).logits,
        lambda some: prepare(some, return_tensors="pt").pixel_values,
    )


def test_hugging_face_text(tmp_path):
    from transformers import pipeline

    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    theirs = pipeline("text-classification", name)
    samples = bl.Samples(TEXTS, ["positive", "negative"] * 3)

    def predict(texts):
        return [each["label"] == "POSITIVE" for each in theirs(list(texts))]

    classifier = check_contract(f"hf:{name}", samples, predict, embedding=True, planes=False)
    analysis = bl.analyze(classifier, samples, effort="quick")
    analysis.save(tmp_path / "r.html")
    assert analysis.to_dict()["pairs"][0]["classes"] == ["NEGATIVE", "POSITIVE"]
    assert "has no planes" not in " ".join(analysis.notes)
    plane = bl.plane_map(classifier, bl.Plane(*TEXTS[:3]), resolution=7)
    assert plane.classes_at(plane.points).tolist() == predict(TEXTS[:3])
    flips = bl.nearest_boundary(classifier, ["not a dull film at all", "I loved it."])
    assert predict(flips.counterfactuals) == [False, False] and flips.source.tolist() == [1, 1]
    assert flips.words[0].edits == {0: ""} and flips.gradients
    assert any(flips.words[1].edits.values())  # from the model's own vocabulary


def test_hugging_face_data_sets_and_their_parquet_files(tmp_path):
    import datasets

    pixels, labels = images(6), [2, 0, 1, 1, 0, 2]
    kinds = datasets.Features(
        img=datasets.Image(), label=datasets.ClassLabel(names=["z", "a", "m"])
    )

    def split(own):
        return datasets.Dataset.from_dict(
            {"img": [Image.fromarray(p.transpose(1, 2, 0)) for p in pixels], "label": own}, kinds
        )

    whole = datasets.DatasetDict(
        train=split(labels).select(range(5, -1, -1)), validation=split(labels), test=split([-1] * 6)
    )
    for name, part in whole.items():
        part.to_parquet(tmp_path / "data" / f"{name}-00000-of-00001.parquet")
    for source in (whole, tmp_path):
        data = bl.load_data(source)
        assert (data.train.class_names, data.test.labels.tolist()) == (("z", "a", "m"), labels)
        assert np.array_equal(data.train.take(range(6)), pixels[::-1] / np.float32(255))
    text = bl.load_data(
        datasets.Dataset.from_dict({"idx": range(6), "sentence": TEXTS, "label": labels})
    )
    assert text.train.inputs.tolist() == TEXTS


def test_a_torchvision_folder_is_numbered_as_ours_is(tmp_path):
    from torchvision import datasets, transforms

    for number, name in enumerate(["b10", "b2", "Z", "a"]):
        (tmp_path / name).mkdir()
        Image.fromarray(images()[number].transpose(1, 2, 0)).save(tmp_path / name / "x.png")
    ours, theirs = (
        bl.load_data(s).train
        for s in (tmp_path, datasets.ImageFolder(tmp_path, transforms.ToTensor()))
    )
    assert ours.class_names == theirs.class_names
    np.testing.assert_allclose(ours.take(range(4)), theirs.take(range(4)))
