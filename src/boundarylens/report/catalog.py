"""What the reader sees of a sample: its picture on one sprite sheet, or its text or row."""

import base64
import io
import math
from typing import Any

import numpy as np
from PIL import Image

from boundarylens.data.arrays import Array
from boundarylens.data.samples import Samples
from boundarylens.plot.regions import displayable
from boundarylens.report.captions import captions

_SHEET_PIXELS = 11_000_000
_LARGEST_SIDE = 64
_MOST_TEXTS = 12_000
_RESTS = 4_000_000  # characters, of the texts and rows that a card does not show at once
NO_ENTRY = 2**32 - 1


def thumbnail(image: Array, side: int) -> Image.Image:
    """From one of `displayable`'s images."""
    picture = Image.fromarray(np.round(255 * image).astype(np.uint8))
    return picture if picture.size == (side, side) else picture.resize((side, side))


def _thumbnails(images: Array, side: int) -> list[Array]:
    is_plain = images.shape[1] in (1, 3) and images.shape[2:] == (side, side)
    if is_plain and 0 <= images.min() <= images.max() <= 1:
        return list(np.round(255 * images).astype(np.uint8).transpose(0, 2, 3, 1))
    return [np.asarray(thumbnail(displayable(each[None])[0], side)) for each in images]


class Catalog:
    """Gives out entries in the order asked, until its budget is spent."""

    def __init__(self) -> None:
        self._entries: dict[tuple[str, int], int] = {}
        self._fingerprints: dict[int, str] = {}
        self._pictures: list[Array] = []
        self._texts: list[str] = []
        self._rests: dict[int, tuple[str, str]] = {}
        self._room_for_rests = _RESTS
        self._side = 0
        self._asked: set[tuple[str, int]] = set()

    @property
    def left_out(self) -> int:
        return len(self._asked) - len(self._entries)

    def entries(self, samples: Samples | None, rows: Array, share: float = 1) -> Array:
        """An entry for each row, or NO_ENTRY. New ones take at most a `share` of the room left."""
        if samples is None:
            return np.full(len(rows), NO_ENTRY)
        if id(samples) not in self._fingerprints:  # two runs often store the same samples
            self._fingerprints[id(samples)] = samples.fingerprint()
        source = self._fingerprints[id(samples)]
        is_image = samples.kind == "image"
        if is_image and not self._side:
            self._side = min(max(samples.shape[1:]), _LARGEST_SIDE)
        room = (_SHEET_PIXELS // self._side**2 if is_image else _MOST_TEXTS) - len(self._texts)
        room = int(share * room)
        new = [
            row
            for row in rows.tolist()
            if (source, row) not in self._entries and row < len(samples)
        ]
        self._asked.update((source, row) for row in new)
        new = new[: max(0, room)]
        for start in range(0, len(new), 64):
            self._add(samples, source, new[start : start + 64])
        return np.array([self._entries.get((source, row), NO_ENTRY) for row in rows.tolist()])

    def _add(self, samples: Samples, source: str, rows: list[int]) -> None:
        values = samples.take(rows)
        if samples.kind == "image":
            self._pictures += _thumbnails(values, self._side)
        for row, caption in zip(rows, captions(samples, rows, values)):
            self._entries[source, row] = len(self._texts)
            self._room_for_rests -= len(caption.rest)
            if caption.more:
                absent = f" ... and {caption.more}, which boundarylens explore shows"
                rest = caption.rest if self._room_for_rests >= 0 else absent
                self._rests[len(self._texts)] = caption.more, rest
            self._texts.append(caption.start)

    def description(self) -> dict[str, Any]:
        columns = math.isqrt(len(self._pictures)) + 1
        return {
            "side": self._side,
            "columns": columns,
            "pictures": len(self._pictures),
            "texts": self._texts,
            "rests": self._rests,
        }

    def sheet(self) -> str:
        """The pictures as one WebP in base64."""
        if not self._pictures:
            return ""
        columns, side = self.description()["columns"], self._side
        sheet = np.zeros((columns, side, columns, side, 3), np.uint8)
        for number, picture in enumerate(self._pictures):
            sheet[number // columns, :, number % columns] = picture
        whole = Image.fromarray(sheet.reshape(columns * side, columns * side, 3))
        whole.save(buffer := io.BytesIO(), "WEBP", quality=80, method=1)
        return base64.b64encode(buffer.getvalue()).decode()
