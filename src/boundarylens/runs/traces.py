"""A run's traces: what some of its epochs said of the label of every sample."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from safetensors import safe_open
from safetensors.numpy import load

from boundarylens.data.arrays import Array
from boundarylens.data.identities import Identities
from boundarylens.errors import explained
from boundarylens.files import read_json
from boundarylens.runs import checkpoint as layout
from boundarylens.runs.evidence import Evidence


def reading(file: Path) -> Any:
    return explained(f"cannot read {file}", "copy the run's folder again, whole")


def trace_file(run: Path, number: int) -> Path:
    return run / layout.TRACES / f"{number:06d}.trace.safetensors"


def trace_files(run: Path) -> list[Path]:
    return sorted((run / layout.TRACES).glob(f"{'[0-9]' * 6}.trace.safetensors"))


@dataclass(frozen=True)
class Trace:
    """It has its checkpoint's number, and may outlast it. The accuracies are of all samples."""

    number: int
    epoch: float
    train_accuracy: float
    test_accuracy: float | None

    @classmethod
    def of(cls, number: int, epoch: float, evidence: Mapping[str, Evidence]) -> Self:
        test = evidence["test"].accuracy if "test" in evidence else None
        return cls(number, epoch, evidence["train"].accuracy, test)

    def evidence(self, run: Path, split: str) -> Evidence | None:
        """None if the writer has thinned it out since it was listed."""
        file = trace_file(run, self.number)
        with reading(file), suppress(FileNotFoundError), safe_open(file, "np") as stored:
            return Evidence(*(stored.get_tensor(f"{split}.{f.name}") for f in fields(Evidence)))
        return None


def traces_of(run: Path) -> list[Trace]:
    """What is on disk now, in order of epoch."""
    found = []
    for file in trace_files(run):
        with reading(file), suppress(FileNotFoundError), safe_open(file, "np") as stored:
            record = json.loads(stored.metadata()["trace"])
            found.append(Trace(*(record[field.name] for field in fields(Trace))))
    return found


def traced_samples(run: Path, split: str) -> tuple[Array, Identities] | None:
    """Each sample's label, and which sample it is."""
    file, names = run / layout.TRACED_SAMPLES, run / layout.TRACED_FILES
    if not file.exists():
        return None
    with reading(file):
        stored = load(file.read_bytes())
        if f"{split}.labels" not in stored:
            return None
        files = read_json(names).get(split) if names.exists() else None
        labels, rows = (stored[f"{split}.{key}"].astype(int) for key in ("labels", "rows"))
        return labels, replace(Identities.counted(len(rows), files), row=rows)
