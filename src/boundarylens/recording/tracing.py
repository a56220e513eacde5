"""Keeping, for every sample, what `suspect_labels` needs: when, and which traces to give up."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.data.samples import Dataset
from boundarylens.embedding.embedding import Embedding
from boundarylens.errors import BoundaryLensError, unknown, warn
from boundarylens.recording.stored_samples import StoredSamples
from boundarylens.results.wording import rounded
from boundarylens.runs.checkpoint import TRACED_SAMPLES, Checkpoint
from boundarylens.runs.epoch_weights import most_telling
from boundarylens.runs.evidence import Evidence, evidence_of, stored_bytes
from boundarylens.runs.traces import Trace, trace_file, traced_samples, traces_of
from boundarylens.runs.writer import RunWriter, serialised_arrays

_MODES = ("auto", "every", "off")
_FEW_SAMPLES = 20_000
# Each trace's number over the one before. A pass over a large set costs a third of an epoch.
_GROWTH_IF_FEW, _GROWTH = 1.05, 1.5
_HEADER_BYTES = 800


def is_spaced(number: int, samples: int) -> bool:
    """Whether this record is traced, by its number alone, so that resuming does not move it.

    >>> [number for number in range(1, 100) if is_spaced(number, 60_000)]
    [1, 2, 3, 4, 6, 9, 13, 19, 28, 42, 63, 94]
    """
    growth, due = _GROWTH_IF_FEW if samples <= _FEW_SAMPLES else _GROWTH, 1
    while due < number:
        due = max(due + 1, int(growth * due))
    return due == number


@dataclass(frozen=True)
class Plan:
    """The trace to write, those to delete after it, and what the traces then take."""

    new: bytes | None
    dropped: list[Path]
    total_bytes: int


class Tracer:
    """Asks the model about every sample of the splits that the recorder follows."""

    def __init__(self, run: Path, data: Dataset, followed: StoredSamples, mode: str) -> None:
        if mode not in _MODES:
            raise unknown("trace", mode, _MODES)
        self._run, self._followed, self._mode = run, followed, mode
        self._splits = {name: getattr(data, name) for name in followed.splits}
        self._count = sum(map(len, self._splits.values()))
        self._is_checked = False

    def plan(
        self,
        writer: RunWriter,
        model: Classifier,
        checkpoint: Checkpoint,
        embeddings: Mapping[str, Embedding],
        room_for: Callable[[int], float],
        last: bool,
    ) -> Plan:
        """`room_for(size)` is the room for all traces, where that many bytes are the least use."""
        traces = traces_of(self._run)
        size = stored_bytes(self._count, len(embeddings["train"].class_names)) + _HEADER_BYTES
        new, contents = None, None
        is_due = embeddings["train"].has_scores and self._is_due(checkpoint, traces, last)
        is_ready = is_due and self._prepare(writer, model, size, room_for)
        if is_ready and (evidence := self._evidence(model, embeddings)):
            new = Trace.of(checkpoint.number, checkpoint.epoch, evidence)
            arrays = {f"{s}.{k}": v for s, each in evidence.items() for k, v in vars(each).items()}
            contents = serialised_arrays(arrays, {"trace": json.dumps(asdict(new))})
        listed = [*traces, new] if new else traces
        kept = most_telling(listed, int(room_for(size) // size))
        dropped = [trace_file(self._run, each.number) for each in traces if each not in kept]
        return Plan(contents if new in kept else None, dropped, size * len(kept))

    def _is_due(self, checkpoint: Checkpoint, traces: list[Trace], last: bool) -> bool:
        if self._mode != "auto" or last or not traces:
            return self._mode != "off"
        return is_spaced(checkpoint.number, self._count)

    def _prepare(
        self, writer: RunWriter, model: Classifier, size: int, room_for: Callable[[int], float]
    ) -> bool:
        """Store the samples' labels and sources, or check those stored. False without room."""
        if self._is_checked:
            return True
        matched = {name: model.match(part) for name, part in self._splits.items()}
        if (self._run / TRACED_SAMPLES).exists():
            for name, part in matched.items():
                stored = traced_samples(self._run, name)
                if stored is None or not np.array_equal(stored[0], part.labels):
                    raise BoundaryLensError(
                        f"{self._run} has other labels for these samples; use a new folder"
                    )
        else:
            arrays = {
                f"{name}.{key}": values.astype(np.min_scalar_type(values.max()))
                for name, part in matched.items()
                for key, values in (("labels", part.labels), ("rows", part.ids.row))
            }
            names = {
                k: list(map(str, f)) for k, v in matched.items() if (f := v.ids.file) is not None
            }
            samples = serialised_arrays(arrays)
            files = json.dumps(names).encode() if names else None
            if not room_for(needed := size + len(samples) + len(files or b"")):
                self._mode = "off"
                warn(
                    f"the budget has no room to trace every sample ({rounded(needed / 1e6)} MB), "
                    "so suspect_labels will rank only the followed ones; raise budget"
                )
                return False
            writer.add_traced_samples(samples, files)
        self._is_checked = True
        return True

    def _evidence(
        self, model: Classifier, embeddings: Mapping[str, Embedding]
    ) -> dict[str, Evidence] | None:
        followed = {name: (self._followed.indices[name], each) for name, each in embeddings.items()}
        try:
            return evidence_of(model, self._splits, followed)
        except BoundaryLensError as error:  # one bad sample must not end someone's training
            self._mode = "off"
            warn(f"the recorder stops tracing every sample, and records the rest: {error}")
            return None
