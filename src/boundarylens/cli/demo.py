"""boundarylens demo"""

from pathlib import Path

from boundarylens.cli.flags import Json, Out, print_json


def run(*, out: Out = Path("demo"), device: str = "auto", json: Json = False) -> None:
    """Train two seeds of a small CNN on the bundled Fashion-MNIST sample, and report on them.

    Parameters
    ----------
    out
        The folder for the two runs and report.html.
    device
        auto, cpu, cuda or mps.
    """
    from boundarylens.analysis.analyze import analyze
    from boundarylens.models.load import load_model
    from boundarylens.training.loop import train
    from boundarylens.training.recipe import Recipe

    recipe = Recipe(epochs=16, batch_size=64, record_train=4000, record_test=2000, device=device)
    runs = [train(recipe.replace(seed=seed), out / f"seed-{seed}") for seed in (0, 1)]
    analysis = analyze([load_model(each, device=device) for each in runs])
    analysis.save(out / "report.html")
    if json:
        print_json(analysis.to_dict())
    else:
        print(*analysis.findings, f"Wrote {out / 'report.html'}", sep="\n")
