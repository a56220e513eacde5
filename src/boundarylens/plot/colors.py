"""One colour for each class index, the same in every figure and in the report."""

from functools import cache

import numpy as np

from boundarylens.data.arrays import Array

# Found by a search for the ten that stay farthest apart under each kind of colour blindness.
_FIRST_TEN = "770066 ff9900 005500 0072b2 aa88ff d55e00 00aa99 885566 aaddaa ffaaff"
_USUAL, _DISTINCT = 256, 2048  # colours


def oklab(rgb: Array) -> Array:
    """Ottosson's colour space, in which distance follows perceived difference."""
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    cones = linear @ np.array(
        [[0.4122, 0.2119, 0.0883], [0.5363, 0.6807, 0.2817], [0.0514, 0.1074, 0.6300]]
    )
    return np.cbrt(cones) @ np.array(
        [[0.2105, 1.9780, 0.0259], [0.7936, -2.4286, 0.7828], [-0.0041, 0.4506, -0.8087]]
    )


@cache
def _palette(count: int) -> Array:
    """After the first ten, each colour is the one farthest from all before it."""
    colors = [np.array(list(bytes.fromhex(code))) / 255 for code in _FIRST_TEN.split()]
    steps = np.linspace(0, 1, 18)
    candidates = np.stack(np.meshgrid(steps, steps, steps), axis=-1).reshape(-1, 3)
    lab = oklab(candidates)
    visible = (lab[:, 0] > 0.35) & (lab[:, 0] < 0.88)
    candidates, lab = candidates[visible], lab[visible]
    distance = np.linalg.norm(lab[:, None] - oklab(np.array(colors)), axis=2).min(axis=1)
    while len(colors) < count:
        farthest = distance.argmax()
        colors.append(candidates[farthest])
        distance = np.minimum(distance, np.linalg.norm(lab - lab[farthest], axis=1))
    return np.array(colors)


def class_color(index: int | Array) -> Array:
    """RGB from 0 to 1."""
    lap, place = np.divmod(np.asarray(index), _DISTINCT)
    color = _palette(_USUAL if np.all(place < _USUAL) else _DISTINCT)[place]
    # No eye tells more apart. Further laps are nudged by less than the palette's spacing of 15
    # levels, so that even so no two classes have the same value.
    nudge = 2 * (lap[..., None] // np.array([1, 4, 16]) % 4) / 255
    return color + np.where(color > 0.5, -nudge, nudge)
