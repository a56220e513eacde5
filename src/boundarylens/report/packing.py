"""Arrays in one binary block beside the JSON that refers to them."""

import base64
import gzip
import json
from typing import Any

import numpy as np

from boundarylens.characters import printable, with_texts
from boundarylens.data.arrays import Array
from boundarylens.files import json_ready
from boundarylens.report.privacy import without_input_folders
from boundarylens.results.maps import BoundaryMap

_LEVELS = 65535


class Packer:
    def __init__(self) -> None:
        self._block = bytearray()

    def array(self, values: Any, dtype: str) -> dict[str, Any]:
        """`dtype` is "uint8", "uint16", "uint32" or "float32"."""
        self._block += bytes(-len(self._block) % 4)
        reference = {"$array": dtype, "offset": len(self._block), "length": int(np.size(values))}
        self._block += np.asarray(values).astype(np.dtype(dtype).newbyteorder("<")).tobytes()
        return reference

    def quantised(self, values: Array) -> dict[str, Any]:
        """16 bits a value, which the page turns back into floats."""
        low, high = float(values.min()), float(values.max())
        step = (high - low) / _LEVELS or 1.0
        return self.array(np.round((values - low) / step), "uint16") | {"low": low, "step": step}

    def encoded(self, payload: dict[str, Any]) -> str:
        """base64 of gzip of: the JSON's length as four bytes, the JSON, and the block."""
        shown = with_texts(without_input_folders(payload), printable)
        text = json.dumps(json_ready(shown), separators=(",", ":")).encode()
        text += b" " * (-len(text) % 4)
        whole = len(text).to_bytes(4, "little") + text + self._block
        return base64.b64encode(gzip.compress(whole, 6, mtime=0)).decode()


def grid_edges(result: BoundaryMap) -> dict[str, Any]:
    return {"x": result.x[[0, -1]], "y": result.y[[0, -1]], "size": len(result.x)}
