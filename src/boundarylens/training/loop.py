"""Training a recipe into a run, from the start or from where it stopped."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from boundarylens.arguments import checked
from boundarylens.data.load import load_data
from boundarylens.data.samples import Dataset, Samples, stratified_order
from boundarylens.embedding.embedding import embed
from boundarylens.errors import BoundaryLensError, NotFinite, listing
from boundarylens.files import PathLike, read_json, write_json
from boundarylens.progress import progress_bar
from boundarylens.recording.recorder import Recorder
from boundarylens.recording.stored_samples import StoredSamples
from boundarylens.runs.checkpoint import LR_SEARCH, RESUME
from boundarylens.runs.run import Run, is_run
from boundarylens.training.batches import channel_statistics, training_data
from boundarylens.training.learner import Learner
from boundarylens.training.recipe import Recipe

_HELD_OUT = 0.1


@checked
def train(
    recipe: Recipe | PathLike,
    out: PathLike,
    *,
    data: Any = None,
    teacher: Any = None,
    accelerate: bool = True,
    trace: str = "auto",
) -> Run:
    """Train a network by a recipe, and record it as a run.

    If you call it again with the same folder, it resumes a stopped run or returns a finished one.

    Args:
        recipe: A `Recipe(...)`, or the path of a TOML file with its keys.
        out: The folder of the run.
        data: The data to use in place of the recipe's, if it has no lasting path. It is anything
            that `load_data` takes.
        teacher: The model to use in place of the recipe's teacher, if it has no lasting path.
        accelerate: Whether faster, fused layers may be used on a CPU. `run.notes["engine"]` says
            which ran.
        trace: When to ask the model about every sample, as in `Recorder`.

    Returns:
        The `Run`.

    Examples:
        >>> import boundarylens as bl
        >>> recipe = bl.Recipe(model="cnn", data="fashion-mnist-sample", epochs=2)
        >>> run = bl.train(recipe, "runs/first")  # doctest: +SKIP
        >>> bl.analyze(run).save("report.html")  # doctest: +SKIP
    """
    recipe = recipe if isinstance(recipe, Recipe) else Recipe.load(recipe)
    folder = Path(out).expanduser()
    finished = is_run(folder) and is_finished(Run(folder), recipe)
    if finished and data is None:
        return Run(folder)
    loaded = load_data(recipe.data if data is None else data)
    if loaded.train.kind in ("text", "records"):
        raise BoundaryLensError(
            "the trainer takes images or numbers, but the data holds text; "
            "train in your own loop, with a Recorder"
        )
    prepared = training_data(loaded, recipe)
    mean, std = channel_statistics(prepared.train)
    filled = recipe.replace(mean=recipe.mean or mean, std=recipe.std or std)
    if teacher is not None and not recipe.teacher:
        raise BoundaryLensError("teacher= stands in for the recipe's teacher; name one there too")
    make = partial(Learner, teacher=teacher or recipe.teacher, accelerate=accelerate)
    learner = make(filled, prepared.train)
    with Recorder(
        folder,
        prepared,
        mean=filled.mean,
        std=filled.std,
        budget=recipe.budget,
        train_samples=recipe.record_train,
        test_samples=recipe.record_test,
        notes={"recipe": recipe.model_dump(mode="json"), "engine": learner.engine},
        resume=True,
        trace=trace,
        accelerate=accelerate,
    ) as recorder:
        if finished:  # and the recorder has found that the samples are the same
            return recorder.run
        recorder.check_accuracy = False  # the preprocessing is the loop's own
        if not (folder / RESUME).exists():
            recorder.record(learner.network, 0)
        if recipe.lr_search:
            rate = _search(make, filled, prepared.train, folder / LR_SEARCH)
            filled = filled.replace(lr=rate, lr_search=(), search_epochs=None)
            learner = make(filled, prepared.train)
        try:
            _finish(learner, recorder, folder / RESUME)
        except NotFinite as error:
            raise NotFinite(
                f"{error}; the checkpoints up to epoch {recorder.run.checkpoint().epoch:g} are "
                f"kept in {folder}; try a lower lr in a new folder"
            ) from None
    return Run(folder)


def check_unchanged(run: Run, recipe: Recipe, data: Dataset) -> None:
    """Refuse a run that was trained on other data than its recipe gives now."""
    counts = recipe.record_train, recipe.record_test
    StoredSamples(training_data(data, recipe), counts, 0).check_same(run)


def stored_recipe(run: Run) -> Recipe:
    if "recipe" not in run.notes:
        raise BoundaryLensError(f"{run.path} was recorded from another loop; use a new folder")
    return Recipe(**run.notes["recipe"])


def is_finished(run: Run, recipe: Recipe) -> bool:
    """Also refuses a run of another recipe. Its data may have moved: the recorder checks that."""
    stored, wanted = stored_recipe(run).model_dump(), recipe.model_dump()
    finished = bool(run.checkpoints) and run.checkpoint().epoch >= stored["epochs"]
    free = ("device",) if finished else ("device", "data")
    changed = [key for key in wanted if key not in free and wanted[key] != stored[key]]
    if changed:
        differences = listing(f"{key} = {stored[key]!r}" for key in changed)
        raise BoundaryLensError(
            f"{run.path} holds a run of another recipe ({differences}); use a new folder"
        )
    return finished


def _finish(learner: Learner, recorder: Recorder, resume_file: Path) -> None:
    recipe, steps = learner.recipe, learner.batches.steps
    if resume_file.exists():
        learner.restore(resume_file)
    with progress_bar(
        f"Training {recipe.model}", (recipe.epochs - learner.epoch) * steps, "steps"
    ) as bar:
        while learner.epoch < recipe.epochs:
            running = learner.train_epoch(bar.update)
            bar.set_postfix_str(f"epoch {learner.epoch}, {running:.1%} train", refresh=False)
            if learner.epoch % recipe.record_every and learner.epoch < recipe.epochs:
                continue
            # Recorded first: a kill in between repeats the epoch, which gives the same weights.
            last = learner.epoch == recipe.epochs
            recorder.record(learner.network, learner.epoch, accuracy=running, last=last)
            if not last:
                learner.save(resume_file)
    resume_file.unlink(missing_ok=True)


def _search(make: Callable[..., Learner], recipe: Recipe, samples: Samples, file: Path) -> float:
    """The rate with the best accuracy on held-out training samples. Finished trials are kept."""
    order = stratified_order(samples.labels, recipe.sample_seed)
    count = max(1, round(_HELD_OUT * len(samples)))
    held_out, rest = samples.subset(order[:count]), samples.subset(order[count:])
    trials: list[dict[str, Any]] = read_json(file) if file.exists() else []
    epochs = recipe.search_epochs or recipe.epochs
    for rate in recipe.lr_search[len(trials) :]:
        learner = make(
            recipe.replace(lr=rate, lr_search=(), search_epochs=None, epochs=epochs), rest
        )
        try:
            with progress_bar(
                f"Trying lr {rate:g}", epochs * learner.batches.steps, "steps"
            ) as bar:
                for _ in range(epochs):
                    learner.train_epoch(bar.update)
            accuracy = embed(learner.classifier(), held_out).accuracy
        except NotFinite:
            accuracy = None
        trials.append({"lr": rate, "held_out_accuracy": accuracy})
        write_json(file, trials)
    usable = [trial for trial in trials if trial["held_out_accuracy"] is not None]
    if not usable:
        raise NotFinite("the loss became NaN at every rate of lr_search; try lower ones")
    return float(max(usable, key=lambda trial: trial["held_out_accuracy"])["lr"])
