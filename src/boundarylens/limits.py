"""The sizes past which input is refused before anything is allocated."""

import math
from numbers import Integral, Real

from boundarylens.errors import BoundaryLensError

MAX_RESOLUTION = 4096
MAX_IMAGE_SIDE = 2048
MAX_FILE_PIXELS = 80_000_000
MAX_TABLE_BYTES = 512 * 1024**2
MAX_TABLE_COLUMNS = 50_000
MAX_ARRAY_BYTES = 16 * 1024**3
MAX_STREAMED_SAMPLES = 2_000_000
MAX_CLASSES = 30_000
MAX_TRIPLETS = 1_000_000
MAX_DIRECTIONS = 1000


def check_count(name: str, value: object, low: int, high: int) -> int:
    """Return `value` if it is a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise BoundaryLensError(
            f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}"
        )
    return int(value)


def check_resolution(resolution: object) -> int:
    return check_count("resolution", resolution, 2, MAX_RESOLUTION)


def check_seed(seed: object) -> int:
    return check_count("seed", seed, 0, 2**63 - 1)


def check_limit(name: str, limit: float | None) -> None:
    if limit is not None and not 0 <= limit < 1:
        raise BoundaryLensError(
            f"{name} is a share from 0 to 1, such as 0.01 for one point, not {limit}"
        )


def check_budget(seconds: float) -> float:
    if isinstance(seconds, bool) or not (isinstance(seconds, Real) and 0 < seconds < math.inf):
        raise BoundaryLensError(
            f"the budget must be a number of seconds above zero, not {seconds!r}"
        )
    return seconds
