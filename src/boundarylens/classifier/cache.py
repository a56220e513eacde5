"""A model's features and scores on disk, found again by the content of the model and each input.

A model has a folder of safetensors files. Each is written once, so processes can share the cache,
and is named by its own checksum.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from boundarylens.classifier import Classifier
from boundarylens.classifier.content import Unkeyable, content_key
from boundarylens.classifier.outputs import COARSE_ROUNDING, same_gaps
from boundarylens.data.arrays import Array
from boundarylens.errors import BoundaryLensError, warn
from boundarylens.files import write_bytes
from boundarylens.recomputing import ATTEMPT, StartAgain
from boundarylens.version import __version__

Answer = tuple[Array | None, Array]
Row = dict[str, Array]

_KEY_BYTES = 16
_FILE_BYTES = 64 << 20
_CHECKED = 4


@contextmanager
def remembering(model: Classifier, *, features: bool) -> Iterator[Callable[[Array], Answer]]:
    """The answers of an active model, through its cache if it was loaded with one."""
    if (folder := _folder(model)) is None:
        yield model.features if features else lambda batch: (None, model.scores(batch))
        return
    with ExitStack() as stack:
        cache = _Cache(model, folder, stack)
        stack.callback(cache.write)  # also after Ctrl-C, so that the next call carries on
        if (attempt := ATTEMPT.get()) and attempt.exact:
            cache.forget()  # it may hold answers of the faster copy that has failed
        try:
            yield cache.features
        except StartAgain:
            cache.forget()
            raise


def _folder(model: Classifier) -> Path | None:
    if model.cache is None:
        return None
    binding = model.binding
    try:
        if model.output == "labels" or binding.random or (content := model._content()) is None:
            raise Unkeyable("that takes a torch or ONNX model's steady scores")
        read = binding.output, binding.scores, len(binding.lacking), binding.alone, model.threshold
        return model.cache / content_key((__version__, read, model.no_embedding, content))
    except Unkeyable as reason:
        warn(f"{model.name} is not cached, as a change to it could go unseen: {reason}")
        return None


def _keys(batch: Array) -> list[bytes]:
    form = repr((batch.shape[1:], batch.dtype.str)).encode()
    rows = (
        map(str.encode, map(repr, batch.tolist())) if batch.dtype == object else map(bytes, batch)
    )
    return [hashlib.sha256(form + row).digest()[:_KEY_BYTES] for row in rows]


def _is_whole(path: Path) -> bool:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == path.stem


class _Cache:
    def __init__(self, model: Classifier, folder: Path, stack: ExitStack) -> None:
        self._model, self._folder, self._is_checked = model, folder, False
        self._stored: dict[bytes, tuple[Any, int]] = {}
        self._new: dict[bytes, Row] = {}
        for path in sorted(folder.glob("*.safetensors")):
            with suppress(OSError, SafetensorError):
                if not _is_whole(path):  # what it held is asked again
                    path.unlink()
                    continue
                file = stack.enter_context(safe_open(path, "numpy"))
                keys = enumerate(file.get_tensor("keys"))
                self._stored |= {key.tobytes(): (file, row) for row, key in keys}

    def features(self, batch: Array) -> Answer:
        keys = _keys(batch)
        hits = [n for n, key in enumerate(keys) if key in self._stored][:_CHECKED]
        if hits and not self._is_checked:
            self._check(batch[hits], [keys[n] for n in hits])
        known = self._stored.keys(), self._new.keys()
        missing = {key: n for n, key in enumerate(keys) if not any(key in each for each in known)}
        if missing:
            self._new |= zip(missing, self._asked(batch[list(missing.values())]))
        rows = [self._new.get(key) or self._read(key) for key in keys]
        if len(self._new) * sum(each.nbytes for each in rows[0].values()) > _FILE_BYTES:
            self.write()
        found = _stacked(rows)
        return found.get("features"), found["scores"]

    def _asked(self, batch: Array) -> list[Row]:
        features, scores = self._model.features(batch)
        columns = {"scores": scores} | ({} if features is None else {"features": features})
        return [dict(zip(columns, row)) for row in zip(*columns.values())]

    def _read(self, key: bytes) -> Row:
        file, row = self._stored[key]
        names = {*file.keys()} - {"keys"}
        return {name: file.get_slice(name)[row : row + 1][0] for name in names}

    def _check(self, batch: Array, keys: list[bytes]) -> None:
        """A few answers are asked again, since another processor may compute them otherwise."""
        fresh, stored = _stacked(self._asked(batch)), _stacked([self._read(key) for key in keys])
        rounding = COARSE_ROUNDING if self._model.half_precision else 1e-4
        self._is_checked = True
        if not same_gaps(stored["scores"], fresh["scores"], self._model.output, rounding):
            self.forget()

    def forget(self) -> None:
        self._stored, self._new = {}, {}
        for path in self._folder.glob("*.safetensors"):
            with suppress(OSError):
                path.unlink()

    def write(self) -> None:
        if not self._new:
            return
        keys = np.frombuffer(b"".join(self._new), np.uint8).reshape(-1, _KEY_BYTES)
        content = save({"keys": keys, **_stacked(list(self._new.values()))})
        self._new = {}
        try:
            write_bytes(
                self._folder / f"{hashlib.sha256(content).hexdigest()}.safetensors", content
            )
        except BoundaryLensError as error:  # the answers are still good
            warn(f"the answers of {self._model.name} are not cached: {error}")


def _stacked(rows: list[Row]) -> Row:
    return {name: np.stack([row[name] for row in rows]) for name in rows[0]}
