"""A picture of decision regions as numbers: what both papers produce."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy import special

from boundarylens.data.arrays import Array
from boundarylens.errors import BoundaryLensError, explained
from boundarylens.files import PathLike, check_format, check_suffix, replacing
from boundarylens.results.audit import Audit
from boundarylens.results.binding import Binding
from boundarylens.results.display import png
from boundarylens.results.thresholds import log_odds, threshold_words

_FORMAT_VERSION = 5
_LISTED, _DRAWN = 10, 200


@dataclass(frozen=True, eq=False)
class BoundaryMap:
    """A picture of decision regions as numbers: the predicted class at each point of a grid.

    `plane_map`, `pair_map`, `exact_view`, `feature_map`, `data_map` and `disagreement` return one.
    `plot.map` draws it, and so does a notebook. A field that does not apply to its kind is None.

    Attributes:
        x: The grid's horizontal coordinates, ascending. A long-tailed feature's are uneven.
        y: The grid's vertical coordinates, ascending.
        labels: The class index at each point, as `labels[row of y, column of x]`.
        confidence: The probability of that class, or None if the model gives only labels.
        queries: The number of inputs that the model was asked about.
        class_names: The name of each class index.
        kind: One of "plane", "disagreement", "pair", "exact", "feature" and "data".
        title: The name of the model, the pair or the checkpoint.
        points: The (x, y) of each sample, or of a plane's three anchors.
        point_labels: The given class index of each of those.
        images: A plane's anchors, if they are images.
        mislabeled: Whether each anchor is known to have a wrong label.
        disputed: Where on the grid two models disagree.
        audit: The result of checking the points that were interpolated rather than queried.
        classes: The indices of a pair's two classes.
        point_rows: Each sample's position in the data.
        supported: Whether each grid point is near a sample.
        fidelity: The share of the samples whose prediction the map shows.
        one_color_fidelity: The fidelity that a map of only the commonest prediction would have.
        accuracy: The model's accuracy on the samples.
        recall: The recall of each of a pair's classes.
        engine: Whether the "original" model answered, or a faster, "fused" copy.
        notes: What was held fixed or left out, as sentences.
        point_predictions: The predicted class index of each sample.
        point_nearness: How near each sample is to a feature map's slice, from 0 to 1.
        features: The names of a feature map's axes.
        x_categories: The category at x = 0, 1, 2 and so on, if that axis has categories.
        y_categories: The same for y.
        held: The value at which each other column is held. None stands for a missing value.
        binding: How the model was called and how its answers were read.
        threshold: The probability from which a two-class model predicts `second_class`, if set.
        second_class: The index of the class to which the threshold applies.
        texts: A plane's anchors, if they are texts.
        tokenizer: For such a plane, a digest of how the model cuts the data's texts into tokens.
        agreement: For a plane that was stopped at its budget, and so has no `audit`, the estimated
            share of its points that have the model's class.

    Examples:
        >>> import boundarylens as bl
        >>> plane = bl.Plane([-1, 0], [1, 0], [0, 1])
        >>> found = bl.plane_map(lambda x: x[:, 0] > 0, plane, resolution=9)
        >>> found.classes_at(found.points[:2]).tolist()
        [0, 1]
        >>> found.save("map.npz")
        >>> bl.BoundaryMap.load("map.npz").labels.shape
        (9, 9)
    """

    x: Array
    y: Array
    labels: Array
    confidence: Array | None
    queries: int
    class_names: tuple[str, ...]
    kind: Literal["plane", "disagreement", "pair", "exact", "feature", "data"]
    title: str
    points: Array
    point_labels: Array | None = None
    # Planes
    images: Array | None = None
    mislabeled: Array | None = None
    disputed: Array | None = None
    audit: Audit | None = None
    # Pairs
    classes: tuple[int, ...] | None = None
    point_rows: Array | None = None
    supported: Array | None = None
    fidelity: float | None = None
    accuracy: float | None = None
    recall: tuple[float, ...] | None = None
    engine: str | None = None  # "original" or "fused", where a model was queried
    notes: tuple[str, ...] = ()  # what was held fixed or left out, as sentences
    # Feature maps and data maps
    point_predictions: Array | None = None
    point_nearness: Array | None = None  # to the slice: 1 on it, and toward 0 far from it
    features: tuple[str, ...] | None = None  # the axes' names
    x_categories: tuple[str, ...] | None = None  # the category at x = 0, 1, 2, ...
    y_categories: tuple[str, ...] | None = None
    held: dict[str, Any] | None = None  # each other feature's value; None is a missing one
    _placer: Callable[[Any], Array] | None = None
    binding: Binding | None = None
    one_color_fidelity: float | None = None
    threshold: float | None = None
    second_class: int | None = None
    _slice: Any = None  # the rows that a feature map stands for
    texts: tuple[str, ...] | None = None
    tokenizer: str | None = None
    agreement: float | None = None

    def __repr__(self) -> str:
        return f"<BoundaryMap {self.title!r}: {self.kind}, {len(self.x)} x {len(self.y)}>"

    def _repr_png_(self) -> bytes:
        return png("map", self)

    @property
    def sureness(self) -> Array | None:
        """The confidence, rescaled to be a half on the boundary wherever a threshold puts that."""
        return _shifted(self, -1)

    def classes_at(self, points: Array) -> Array:
        """Return the class index that the map shows at some places, from the nearest grid point.

        Args:
            points: An (n, 2) array of x and y.
        """
        column, row = (
            np.searchsorted((ticks[1:] + ticks[:-1]) / 2, along)
            for ticks, along in zip((self.x, self.y), np.asarray(points).T)
        )
        return self.labels[row, column]

    def place(self, samples: Any) -> Array:
        """Return the (n, 2) coordinates of any samples on a data map or a feature map.

        The map does not change. A map that was loaded from a file cannot do this.

        Args:
            samples: Anything that `load_data` takes, or inputs without labels. Of two splits, the
                test split is used.

        Examples:
            >>> import boundarylens as bl
            >>> from sklearn import datasets, linear_model
            >>> x, y = datasets.load_iris(return_X_y=True)
            >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
            >>> found = bl.feature_map(model, (x, y), [2, 3], resolution=20)
            >>> found.place(x[:1]).round(1).tolist()
            [[1.4, 0.2]]
        """
        if self._placer is None:
            raise BoundaryLensError(
                "only a data map or a feature map can place samples, and not after it was loaded "
                "from a file, which does not hold the model; make the map again"
            )
        return self._placer(samples)

    def save(self, path: PathLike) -> None:
        """Write the map's numbers to a file. For a picture, use `plot.map` and `plot.save`.

        Args:
            path: The file to write, which ends in .npz.
        """
        check_suffix(path, [".npz"])
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        del values["_placer"], values["_slice"]
        arrays: Any = {k: v for k, v in values.items() if isinstance(v, np.ndarray)}
        rest = {key: value for key, value in values.items() if key not in arrays}
        rest |= {"format": "boundarylens-map", "version": _FORMAT_VERSION}
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez_compressed(file, description=json.dumps(rest, default=asdict), **arrays)

    @classmethod
    def load(cls, path: PathLike) -> "BoundaryMap":
        """Read a map from a file.

        Args:
            path: A file that `save` wrote.
        """
        with explained(f"cannot read {path}", "pass a file that BoundaryMap.save wrote"):
            with np.load(Path(path).expanduser()) as file:
                values: dict[str, Any] = dict(file)
            rest = json.loads(str(values.pop("description")))
            check_format(rest, path, "map", _FORMAT_VERSION)
            del rest["format"], rest["version"]
            values |= {k: tuple(v) if isinstance(v, list) else v for k, v in rest.items()}
            values["audit"] = values["audit"] and Audit(**values["audit"])
            values["binding"] = values.get("binding") and Binding.from_dict(values["binding"])
            return cls(**values)


def accuracy_words(found: BoundaryMap) -> str:
    """How far a plane's interpolated points can be trusted."""
    if found.agreement is None:
        return str(found.audit)
    share = min(99.9, 100 * found.agreement)
    return f"an estimated {share:.{1 if share > 99 else 0}f} % of the picture has the model's class"


def noting_roughness(found: BoundaryMap) -> BoundaryMap:
    if found.agreement is None:
        return found
    note = f"This is a rough picture from {found.queries:,} queries: {accuracy_words(found)}."
    return replace(found, notes=(*found.notes, note))


def at_threshold(found: BoundaryMap, threshold: float | None, second: int = 1) -> BoundaryMap:
    """For a map made from scores at a threshold: with the model's own probabilities, and a note."""
    if threshold is None:
        return found
    words = threshold_words(threshold, found.class_names[second])
    notes = (*found.notes, f"{words[0].upper()}{words[1:]}.")
    found = replace(found, threshold=threshold, second_class=second, notes=notes)
    return replace(found, confidence=_shifted(found, 1))


def _shifted(found: BoundaryMap, sign: int) -> Array | None:
    if found.threshold is None or found.confidence is None:
        return found.confidence
    shift = sign * log_odds(found.threshold) * np.where(found.labels == found.second_class, 1, -1)
    return special.expit(special.logit(found.confidence.clip(0, 1)) + shift).astype(np.float32)


class Maps(list[BoundaryMap]):
    """A list of maps, which a notebook shows side by side.

    Examples:
        >>> import boundarylens as bl
        >>> models = [lambda x: x[:, 0] > 0, lambda x: x[:, 1] > 0]
        >>> maps = bl.plane_maps(models, bl.Plane([-1, -1], [1, -1], [0, 1]), resolution=9)
        >>> isinstance(maps, list), len(maps)
        (True, 2)
    """

    def __str__(self) -> str:
        more = [f"and {len(self) - _LISTED} more"] * (len(self) > _LISTED)
        return "\n".join([*map(repr, self[:_LISTED]), *more])

    def _repr_png_(self) -> bytes | None:
        return png("maps", self[:_DRAWN]) if self else None
