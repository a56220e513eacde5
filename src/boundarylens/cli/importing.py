"""boundarylens import"""

from pathlib import Path

from boundarylens.cli.flags import DataFlags, Json, ModelFlags, Out
from boundarylens.cli.info import show_run
from boundarylens.errors import BoundaryLensError


def run(
    folder: Path,
    architecture: str,
    /,
    *,
    out: Out,
    budget: str | None = None,
    json: Json = False,
    model: ModelFlags = ModelFlags(),
    data: DataFlags = DataFlags(),
) -> None:
    """Turn a folder of checkpoints into a run, in order of the epochs in their names.

    Parameters
    ----------
    folder
        The checkpoints.
    architecture
        A zoo name, file.py:factory, timm:name or hf:org/name.
    out
        The run's folder.
    budget
        The most disk that the run may use; by default 1.5 GB.
    """
    from boundarylens.recording.importing import import_checkpoints

    if model.weights:
        raise BoundaryLensError("import takes no --weights: those are in the folder")
    if model.cache:
        raise BoundaryLensError("import takes no --cache: the run itself keeps the answers")
    if data.data is None:
        raise BoundaryLensError("import needs samples to follow; pass --data")
    imported = import_checkpoints(
        folder, out, architecture, data.load(), budget=budget, **model.given()
    )
    show_run(imported, json)
