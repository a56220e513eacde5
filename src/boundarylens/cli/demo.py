"""boundarylens demo"""

from pathlib import Path

from boundarylens.cli.flags import Json, Out, print_json, print_lines

_WRONG_LABELS = 0.1


def run(*, out: Out = Path("demo"), device: str = "auto", json: Json = False) -> None:
    """Train two small CNNs on the bundled Fashion-MNIST sample, and report on them.

    A tenth of the training labels are made wrong on purpose. The first network memorises them,
    and the second, which sees shifted and mirrored images, does not.

    Parameters
    ----------
    out
        The folder for the two runs and report.html.
    device
        auto, cpu, cuda or mps.
    """
    from boundarylens.analysis.analyze import analyze
    from boundarylens.models.load import load_model
    from boundarylens.runs.run import Run, is_run
    from boundarylens.training.loop import stored_recipe, train
    from boundarylens.training.recipe import Recipe

    plain = Recipe(
        label_noise=_WRONG_LABELS,
        epochs=16,
        batch_size=64,
        record_every=2,
        record_train=4000,
        record_test=2000,
        device=device,
    )
    models = {}
    for wanted in (plain, plain.replace(seed=1, crop=2, flip=True)):
        folder = out / f"seed-{wanted.seed}"
        # The folder of another release's demo keeps its own recipe.
        recipe = stored_recipe(Run(folder)).replace(device=device) if is_run(folder) else wanted
        name = f"{'augmented' if recipe.flip else 'plain'} {folder.name}"
        models[name] = load_model(train(recipe, folder), device=device)
    analysis = analyze(models)
    analysis.save(out / "report.html")
    if json:
        print_json(analysis.to_dict())
        return
    if share := recipe.label_noise:
        print_lines(f"The demo made {100 * share:g} % of the training labels wrong on purpose.")
    print_lines(analysis.summary, *analysis.findings, f"Wrote {out / 'report.html'}")
