import numpy as np
import pytest
import torch
from helpers import refused

import boundarylens as bl
from boundarylens import zoo

# He et al. (2016) table 6; Zagoruyko and Komodakis (2016) table 4; for the others, the counts
# that are commonly reported for their CIFAR-10 forms.
MILLIONS = {
    "resnet20": "0.27",
    "resnet32": "0.46",
    "resnet44": "0.66",
    "resnet56": "0.85",
    "wrn28": "36.5",
    "resnet18": "11.17",
    "preact-resnet18": "11.17",
    "vgg11": "9.23",
    "vgg16": "14.73",
    "vgg19": "20.04",
    "densenet121": "6.96",
    "dla": "15.14",
}
NARROW = {"fc": 128, "wrn28": 0.25, "densenet121": 2, "vit": 16, "mixer": 16, "dla": 8}


@pytest.mark.parametrize("name", MILLIONS)
def test_full_sizes_have_the_published_parameter_counts(name):
    with torch.device("meta"):
        count = sum(weight.numel() for weight in bl.build_network(name).parameters())
    assert f"{count / 1e6:.{len(MILLIONS[name].partition('.')[2])}f}" == MILLIONS[name]


@pytest.mark.parametrize("name", zoo.NAMES)
def test_every_architecture_learns_and_passes_the_head_check(name, tmp_path):
    rng = np.random.default_rng(0)
    labels = np.arange(96) % 3
    inputs = rng.random((96, 1, 8, 8), np.float32) + np.float32([0, 1, 2])[labels, None, None, None]
    width = NARROW.get(name, 4)
    epochs = 30 if name.startswith(("vgg", "dla")) else 10  # deep batch norms settle slowly
    recipe = bl.Recipe(
        model=name,
        width=width,
        epochs=epochs,
        batch_size=18,
        optimizer="adam",
        lr=0.004,
        record_every=epochs,
    )
    data = ((inputs[:72], labels[:72]), (inputs[72:], labels[72:]))
    run = bl.train(recipe, tmp_path / "run", data=data)
    assert run.checkpoint().test_accuracy >= 0.9
    model = bl.load_model(
        name,
        weights=run.weights_file(),
        width=width,
        mean=run.manifest["mean"],
        std=run.manifest["std"],
    )
    features, logits = model.features(inputs)
    np.testing.assert_allclose(
        bl.embed(model, (inputs[:8], labels[:8])).head(features), logits, atol=1e-3
    )
    assert np.mean(logits.argmax(1) == labels) >= 0.9


def test_a_network_takes_any_shape_that_suits_it():
    assert bl.build_network("vgg19", (4, 20, 37), 7, width=2).eval()(
        torch.zeros(1, 4, 20, 37)
    ).shape == (1, 7)
    with refused("patches of 4"):
        bl.build_network("vit", (3, 30, 30))
    with refused("did you mean 'resnet20'"):
        bl.build_network("resnet-20")
