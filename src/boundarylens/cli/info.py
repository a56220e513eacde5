"""boundarylens info"""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

from boundarylens.cli.flags import Json, percent, print_json, print_lines, print_table
from boundarylens.errors import BoundaryLensError


def run(path: Path, /, *, json: Json = False) -> None:
    """Show a run's checkpoints and disk use, or a study's runs and claims.

    Parameters
    ----------
    path
        The folder of a run or of a study.
    """
    from boundarylens.runs.run import names_run, open_reference
    from boundarylens.studies.record import is_study, read_record

    if names_run(path):
        show_run(open_reference(path)[0], json)
    elif is_study(path):
        show_study(read_record(path), json)
    else:
        raise BoundaryLensError(f"{path} is neither a run nor a study; check the path")


def show_run(opened: Any, json: bool, *, last_only: bool = False) -> None:
    from boundarylens.runs.checkpoint import best_of

    kept, size = opened.checkpoints, opened.disk_bytes()
    if json:
        checkpoints = [asdict(each) | {"weights": opened.has_weights(each)} for each in kept]
        print_json(opened.manifest | {"disk_bytes": size, "checkpoints": checkpoints})
        return
    architecture = (opened.manifest["architecture"] or {"name": "your own architecture"})["name"]
    samples = " and ".join(f"{len(opened.indices(split)):,} {split}" for split in opened.splits)
    print_lines(
        f"{opened.path}: {architecture}, {len(kept)} checkpoints of {samples} samples, "
        f"{size / 1e6:,.1f} MB"
    )
    rows = [
        [
            f"{each.epoch:g}",
            *map(percent, (each.train_accuracy, each.reported_accuracy, each.test_accuracy)),
            "yes" if opened.has_weights(each) else "",
            "yes" if each.milestone else "",
        ]
        for each in kept[-1 if last_only else 0 :]
    ]
    print_table(["epoch", "train (clean)", "train (loop)", "test", "weights", "milestone"], rows)
    if (best := best_of(kept)) and best != kept[-1]:
        print_lines(
            f"@best is epoch {best.epoch:g}, with {percent(best.test_accuracy)}. That figure is "
            "optimistic, because the same test samples chose it."
        )
    _show_training(opened)


def _show_training(opened: Any) -> None:
    """What only a run of our own trainer can say."""
    from boundarylens.files import read_json
    from boundarylens.runs.checkpoint import LR_SEARCH

    if (search := opened.path / LR_SEARCH).exists():
        trials = {each["lr"]: percent(each["held_out_accuracy"]) for each in read_json(search)}
        listed = ", ".join(f"{rate:g} ({found or 'NaN'})" for rate, found in trials.items())
        print_lines(f"The lr is the one with the best held-out accuracy of {listed}.")
    recipe = opened.notes.get("recipe")
    reached = max((each.epoch for each in opened.checkpoints), default=0)
    if isinstance(recipe, dict) and "record_every" in recipe and reached < recipe["epochs"]:
        command = shlex.join(["boundarylens", "train", "-o", str(opened.path)])
        print_lines(
            f"At epoch {reached:g} of {recipe['epochs']}. If it was stopped, run: {command}"
        )


def show_study(record: dict[str, Any], json: bool) -> None:
    if json:
        print_json(record)
        return
    done = sum(each["status"] == "done" for each in record["runs"])
    print_lines(
        f"{record['title']}, at {record['scale']} scale: {done} of {len(record['runs'])} runs done"
    )
    for each in record["runs"]:
        if each["reason"]:
            print_lines(f"{each['key']} failed: {each['reason']}")
    if record["claims"]:
        keys = ["claim", "published", "ours", "verdict"]
        print_table(keys, [[claim[key] for key in keys] for claim in record["claims"]])
    for claim in record["claims"]:
        if claim.get("needs"):
            print_lines(f'"{claim["claim"]}" is {claim["verdict"]}. {claim["needs"]}')
