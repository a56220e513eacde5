"""boundarylens demo"""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any

from boundarylens.cli.flags import Json, Out, print_json, print_lines

_WRONG_LABELS = 0.1
_LEAKED = 100


def run(*, out: Out = Path("demo"), device: str = "auto", json: Json = False) -> None:
    """Train two small CNNs on the bundled Fashion-MNIST sample, and report on them.

    A tenth of the training labels are made wrong on purpose. The first network memorises them,
    and the second, which sees shifted and mirrored images, does not. A hundred test images are
    copies of training images. The report finds both faults.

    Parameters
    ----------
    out
        The folder for the data, the two runs and report.html.
    device
        auto, cpu, cuda or mps.
    """
    from boundarylens.analysis.analyze import analyze
    from boundarylens.models.load import load_model
    from boundarylens.runs.run import Run, is_run
    from boundarylens.training.loop import stored_recipe, train
    from boundarylens.training.recipe import Recipe

    file = out / "fashion.npz"
    plain = Recipe(
        data=str(file),
        label_noise=_WRONG_LABELS,
        epochs=15,
        batch_size=64,
        record_every=3,
        record_train=4000,
        record_test=2000,
        device=device,
    )
    models = {}
    for wanted in (plain, plain.replace(seed=1, crop=2, flip=True, epochs=9)):
        folder = out / f"seed-{wanted.seed}"
        # The folder of another release's demo keeps its own recipe.
        recipe = stored_recipe(Run(folder)).replace(device=device) if is_run(folder) else wanted
        has_leak = Path(recipe.data).name == file.name
        if has_leak and not file.exists():
            _write_data(file, recipe)
        name = f"{'augmented' if recipe.flip else 'plain'} {folder.name}"
        run = train(recipe, folder, data=file if has_leak else None)
        models[name] = load_model(run, device=device)
    planted = [f"{100 * recipe.label_noise:g} % of the training labels are wrong"]
    planted *= bool(recipe.label_noise)
    if has_leak:
        planted.append(f"{_LEAKED} test images are copies of training images")
    preface = f"The demo planted these faults on purpose: {', and '.join(planted)}."
    analysis = replace(analyze(models), _preface=preface * bool(planted))
    analysis.save(out / "report.html")
    if json:
        print_json(analysis.to_dict())
        return
    if planted:
        print_lines(preface)
    print_lines(analysis.summary, *analysis.findings, f"Wrote {out / 'report.html'}")


def _write_data(path: Path, recipe: Any) -> None:
    """The bundled sample, with some training images in place of test images of their class."""
    import numpy as np

    from boundarylens.data.load import load_data
    from boundarylens.files import write_bytes
    from boundarylens.training.batches import training_data

    data = load_data("fashion-mnist-sample")
    train, test = data.train, data.held_out
    images, each = np.array(test.inputs), _LEAKED // len(train.label_set)
    keeps_label = ~training_data(data, recipe).train.mislabeled
    for label in train.label_set:
        copies = np.flatnonzero((train.labels == label) & keeps_label)[-each:]
        places = np.flatnonzero(test.labels == label)[-each:]
        images[places] = train.inputs[copies]
    arrays: dict[str, Any] = {"x_train": train.inputs, "y_train": train.labels}
    arrays |= {"x_test": images, "y_test": test.labels, "class_names": train.class_names}
    np.savez_compressed(content := io.BytesIO(), **arrays)
    write_bytes(path, content.getvalue())
