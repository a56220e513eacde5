"""Writing a run so that a kill or a full disk at any moment loses nothing recorded.

A checkpoint exists once its JSON record does: that is written last and deleted first.
"""

import itertools
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from safetensors.numpy import save

from boundarylens.data.arrays import Array
from boundarylens.errors import BoundaryLensError, explained
from boundarylens.files import PARTIAL_SUFFIX, write_bytes, write_json
from boundarylens.runs import checkpoint as layout
from boundarylens.runs.checkpoint import Checkpoint
from boundarylens.runs.run import Run, is_run
from boundarylens.runs.traces import Trace, trace_file, trace_files

_LOCK = "writer.lock"


def serialised_arrays(arrays: Mapping[str, Array], header: dict[str, str] | None = None) -> bytes:
    return save({key: np.ascontiguousarray(array) for key, array in arrays.items()}, header)


class RunWriter:
    """The only writer of a run. The system frees its lock when the process ends, however."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if is_run(path):
            Run(path)  # refuses a newer format before anything is touched
        with explained(f"cannot write a run in {path}", "choose a folder that you can write to"):
            path.mkdir(parents=True, exist_ok=True)
            self._check_not_foreign()
            self._lock = FileLock(path / _LOCK, thread_local=False)
            try:
                self._lock.acquire(timeout=0.5)
            except Timeout:
                raise BoundaryLensError(
                    f"another recorder or trainer is writing to {path}; "
                    "stop or close() it (a notebook may hold an earlier one), or use another folder"
                ) from None
        self._sweep()

    def close(self) -> None:
        self._lock.release()

    def _check_not_foreign(self) -> None:
        """The sweep deletes stray files from checkpoints/, so that folder must be ours."""
        if not is_run(self.path) and any((self.path / layout.CHECKPOINTS).glob("*")):
            raise BoundaryLensError(
                f"{self.path} already has a {layout.CHECKPOINTS} folder that is not a run's; "
                "record into a new folder"
            )

    def _sweep(self) -> None:
        """Remove what a killed writer left half done."""
        folder = self.path / layout.CHECKPOINTS
        for place in (self.path, folder, self.path / layout.TRACES):
            for file in place.glob(f".*{PARTIAL_SUFFIX}"):
                file.unlink()
        newest = max((file.stem for file in folder.glob("[0-9]*.json")), default="")
        for file in trace_files(self.path):
            if file.name[:6] > newest:
                file.unlink()
        for part in ("features", "weights"):
            for file in folder.glob(f"{'[0-9]' * 6}.{part}.safetensors"):
                if not (folder / f"{file.name[:6]}.json").exists():
                    file.unlink()

    def create(
        self, manifest: dict[str, Any], samples: Mapping[str, Array], texts: dict[str, Any]
    ) -> None:
        write_bytes(self.path / layout.SAMPLES, serialised_arrays(samples))
        if texts:
            write_json(self.path / layout.TEXTS, texts)
        header = {"format": "boundarylens-run", "version": layout.FORMAT_VERSION}
        write_json(self.path / layout.MANIFEST, header | manifest)

    def add_traced_samples(self, samples: bytes, files: bytes | None) -> None:
        if files is not None:
            write_bytes(self.path / layout.TRACED_FILES, files)
        write_bytes(self.path / layout.TRACED_SAMPLES, samples)

    def add(
        self,
        checkpoint: Checkpoint,
        features: Mapping[str, Array],
        weights: bytes | None,
        trace: bytes | None,
    ) -> None:
        try:
            if trace is not None:
                self.add_trace(checkpoint, trace)
            write_bytes(checkpoint.file(self.path, "features"), serialised_arrays(features))
            if weights is not None:
                write_bytes(checkpoint.file(self.path, "weights"), weights)
            write_json(checkpoint.file(self.path, "record"), asdict(checkpoint))
        except BoundaryLensError:
            self.remove(checkpoint)
            trace_file(self.path, checkpoint.number).unlink(missing_ok=True)
            raise

    def add_trace(self, checkpoint: Checkpoint, trace: bytes) -> None:
        write_bytes(trace_file(self.path, checkpoint.number), trace)

    def set_aside(self, checkpoints: Sequence[Checkpoint], traces: Sequence[Trace]) -> Path:
        """Move them into a run of their own, which is whole before any is deleted here."""
        folder, parts = self.path / layout.ABANDONED, ("record", "features", "weights")
        target = next(folder / str(n) for n in itertools.count(1) if not (folder / str(n)).exists())
        partial = folder / PARTIAL_SUFFIX
        traced = [trace_file(self.path, each.number) for each in traces]
        files = [self.path / name for name in layout.FIXED_FILES] + traced
        files += [each.file(self.path, part) for each in checkpoints for part in parts]
        shutil.rmtree(partial, ignore_errors=True)
        try:
            with explained(f"cannot write {target}", "check the free space"):
                for file in filter(Path.exists, files):
                    write_bytes(partial / file.relative_to(self.path), file.read_bytes())
                partial.rename(target)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        for file in traced:
            file.unlink()
        for checkpoint in reversed(checkpoints):
            self.remove(checkpoint)
        return target

    def size(self, checkpoint: Checkpoint, part: str) -> int:
        file = checkpoint.file(self.path, part)
        return file.stat().st_size if file.exists() else 0

    def fixed_size(self) -> int:
        """What the run takes without its checkpoints. The user's own files do not count."""
        files = (self.path / name for name in layout.FIXED_FILES)
        return sum(file.stat().st_size for file in files if file.exists())

    def remove(self, checkpoint: Checkpoint, *, weights_only: bool = False) -> None:
        for part in ("weights",) if weights_only else ("record", "features", "weights"):
            checkpoint.file(self.path, part).unlink(missing_ok=True)
