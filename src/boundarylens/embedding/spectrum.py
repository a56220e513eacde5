"""The spectrum of a pair's features, and the strength of their first component (Yao, Fig. 4, 7)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from boundarylens.arguments import checked
from boundarylens.data.arrays import Array
from boundarylens.data.classes import ClassRef
from boundarylens.embedding.embedding import Embedding
from boundarylens.errors import BoundaryLensError
from boundarylens.results.display import Displayed

TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False)
class Spectrum(Displayed):
    """How many directions two classes' features use, as `spectrum` returns it.

    Attributes:
        eigenvalues: The eigenvalues of F'F in descending order, where F holds the pair's uncentred
            features with one row for each sample.
        explained_variance: The variance along each principal component of the centred features.
        first_component_accuracy: The accuracy of the best threshold on the first principal
            component.
        rank: The number of singular values above `tolerance` times the largest. It cannot exceed
            the number of samples. It is None for half-precision features, whose rounding would pass
            for rank.
        tolerance: The tolerance that the rank was counted with.
        title: The names of the two classes.
        accuracy: The model's accuracy on all the embedded samples.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> embedding = bl.embed(model, (x, y))
        >>> found = bl.spectrum(embedding, 0, 1)
        >>> found.first_component_accuracy, found.to_frame().shape
        (1.0, (4, 3))
    """

    eigenvalues: Array
    explained_variance: Array
    first_component_accuracy: float
    rank: int | None
    tolerance: float
    title: str
    accuracy: float

    _plotter = "spectra"

    @property
    def effective_rank(self) -> float:
        """The exponential of the entropy of the eigenvalues' shares. It needs no tolerance."""
        total = self.eigenvalues.sum()
        return float(np.exp(special.entr(self.eigenvalues / total).sum())) if total else 0.0

    @property
    def condition_number(self) -> float:
        """The first eigenvalue over the last; infinite unless the rank is full."""
        singular = self.rank not in (None, len(self.eigenvalues)) or not self.eigenvalues[-1]
        return float("inf") if singular else float(self.eigenvalues[0] / self.eigenvalues[-1])

    def __repr__(self) -> str:
        first = ", ".join(f"{value:.6g}" for value in self.eigenvalues[:2])
        return (
            f"<Spectrum {self.title!r}: rank {self.rank} of {len(self.eigenvalues)}, "
            f"eigenvalues {first}, ..., condition number {self.condition_number:.3g}>"
        )

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each component, with its eigenvalue and its explained variance."""
        columns = {"eigenvalue": self.eigenvalues, "explained_variance": self.explained_variance}
        table = pd.DataFrame({name: pd.Series(values) for name, values in columns.items()})
        table.insert(0, "component", table.index + 1)
        return table


@checked
def spectrum(
    embedding: Embedding,
    a: ClassRef,
    b: ClassRef,
    *,
    tolerance: float | Literal["paper"] = TOLERANCE,
) -> Spectrum:
    """Measure how many directions the features of two classes use, and how much the first tells.

    Args:
        embedding: An embedding from `embed(model, samples)` or `Run.embedding`.
        a: The first class, as a name or as a model output index.
        b: The second class.
        tolerance: The share of the largest singular value above which one counts toward the rank.
            "paper" is NumPy's default for float64, about 2e-12, which counts float32 rounding as
            rank. A tolerance below 1e-6 needs a slower decomposition.

    Returns:
        A `Spectrum`, for `plot.spectra`.

    Examples:
        >>> import boundarylens as bl
        >>> import numpy as np
        >>> rng = np.random.default_rng(0)
        >>> features = rng.normal(size=(100, 3)) @ rng.normal(size=(3, 8))
        >>> bl.spectrum(bl.Embedding(features, features[:, :2], np.arange(100) % 2), 0, 1).rank
        3
    """
    classes = embedding.resolve(a, b)
    rows, features = embedding.rows(classes), embedding.require_features()
    if tolerance == "paper":
        tolerance = max(len(rows), features.shape[1]) * float(np.finfo(np.float64).eps)
    if isinstance(tolerance, str) or not 0 <= tolerance < 1:
        raise BoundaryLensError(f"tolerance must be 'paper' or from 0 to 1, not {tolerance!r}")
    eigenvalues, variances, axis = embedding.moments.spectra(classes)
    if tolerance < 1e-6:
        singular = np.linalg.svd(features[rows].astype(np.float64), compute_uv=False)
        eigenvalues = np.pad(singular**2, (0, len(eigenvalues) - len(singular)))
    rank = int(np.sum(eigenvalues > tolerance**2 * eigenvalues[0]))
    far_from_zero = eigenvalues[0] > 1e6 * len(rows) * variances[0]  # float32 would blur them
    first = embedding.moments.along(classes, axis if far_from_zero else axis.astype(np.float32))
    return Spectrum(
        eigenvalues=eigenvalues,
        explained_variance=variances,
        first_component_accuracy=threshold_accuracy(first, embedding.labels[rows] == classes[1]),
        rank=None if embedding.half_precision else rank,
        tolerance=tolerance,
        title=" / ".join(embedding.class_names[index] for index in classes),
        accuracy=embedding.accuracy,
    )


def threshold_accuracy(values: Array, second: Array) -> float:
    """The accuracy of the best threshold, in either direction.

    >>> threshold_accuracy(np.array([1, 2, 3, 4]), np.array([False, True, False, True]))
    0.75
    """
    order = np.argsort(values)
    correct = second.sum() + np.append(0, np.cumsum(np.where(second[order], -1, 1)))
    between_values = np.concatenate([[True], np.diff(values[order]) > 0, [True]])
    correct = correct[between_values]
    return float(max(correct.max(), len(values) - correct.min()) / len(values))
