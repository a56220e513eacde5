"""Samples as points without a map: the decision space and class triples (Yao, Fig. 9, 10)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from boundarylens.arguments import checked
from boundarylens.data.arrays import Array
from boundarylens.data.classes import ClassRef
from boundarylens.embedding.embedding import Embedding
from boundarylens.embedding.projection import principal_projection
from boundarylens.errors import BoundaryLensError
from boundarylens.results.display import Displayed
from boundarylens.results.thresholds import own_probabilities


@dataclass(frozen=True, eq=False)
class Cloud(Displayed):
    """Samples placed as points, as `decision_space` and `class_triple` return them.

    Attributes:
        kind: Either "decision" or "triple".
        points: Each sample's two or three coordinates.
        labels: Each sample's class index.
        rows: Each sample's position in the embedding.
        classes: The indices of the two or three classes.
        class_names: The name of each class index.
        boundary: The two probabilities at which the decision space's boundary ends.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> embedding = bl.embed(model, (x, y))
        >>> list(bl.decision_space(embedding, 1, 2).to_frame())
        ['row', 'label', 'x', 'y']
    """

    kind: Literal["decision", "triple"]
    points: Array
    labels: Array
    rows: Array
    classes: tuple[int, ...]
    class_names: tuple[str, ...]
    boundary: tuple[float, float] = (0.5, 0.5)

    @property
    def title(self) -> str:
        return " / ".join(self.class_names[index] for index in self.classes)

    @property
    def _plotter(self) -> str:
        return "triple" if self.kind == "triple" else "decision_space"

    def __repr__(self) -> str:
        space = "three principal components" if self.kind == "triple" else "their two probabilities"
        return f"{len(self.points):,} samples of {self.title}, placed by {space}"

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each sample, with its label and its coordinates."""
        labels = np.array(self.class_names, dtype=object)[self.labels]
        return pd.DataFrame({"row": self.rows, "label": labels, **dict(zip("xyz", self.points.T))})


@checked
def decision_space(embedding: Embedding, a: ClassRef, b: ClassRef) -> Cloud:
    """Place each sample of two classes by the probabilities that the model gives those classes.

    The softmax is over all the classes, so a sample near (0, 0) is taken for a third class.

    Args:
        embedding: An embedding from `embed(model, samples)` or `Run.embedding`.
        a: The first class, as a name or as a model output index.
        b: The second class.

    Returns:
        A `Cloud` with the points (P(a), P(b)), for `plot.decision_space`.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> embedding = bl.embed(model, (x, y))
        >>> bl.decision_space(embedding, 1, 2).points.shape
        (100, 2)
    """
    if not embedding.has_scores:
        raise BoundaryLensError("the model gives labels only; the decision space needs its scores")
    classes = embedding.resolve(a, b)
    rows = embedding.rows(classes)
    points = own_probabilities(embedding.logits[rows], embedding.threshold)[:, classes]
    second = embedding.threshold or 0.5
    x, y = (second if index == 1 else 1 - second for index in classes)
    labels, names = embedding.labels[rows], embedding.class_names
    return Cloud("decision", points, labels, rows, classes, names, (x, y))


@checked
def class_triple(embedding: Embedding, a: ClassRef, b: ClassRef, c: ClassRef) -> Cloud:
    """Place the samples of three classes on the first three principal components of their features.

    Args:
        embedding: An embedding from `embed(model, samples)` or `Run.embedding`.
        a: The first class, as a name or as a model output index.
        b: The second class.
        c: The third class.

    Returns:
        A `Cloud`, for `plot.triple`.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn import datasets, linear_model
        >>> x, y = datasets.load_iris(return_X_y=True)
        >>> model = linear_model.LogisticRegression(max_iter=500).fit(x, y)
        >>> embedding = bl.embed(model, (x, y))
        >>> bl.class_triple(embedding, 0, 1, 2).points.shape
        (150, 3)
    """
    classes = embedding.resolve(a, b, c)
    rows = embedding.rows(classes)
    points = principal_projection(embedding, classes, 3).scores(embedding, rows)
    return Cloud("triple", points, embedding.labels[rows], rows, classes, embedding.class_names)
