"""Samples as points without a map: the decision space and class triples (Yao, Fig. 9, 10)."""

from dataclasses import dataclass
from typing import Literal

from scipy import special

from boundarylens.data.arrays import Array
from boundarylens.data.classes import ClassRef
from boundarylens.embedding.embedding import Embedding
from boundarylens.embedding.projection import principal_projection
from boundarylens.errors import BoundaryLensError


@dataclass(frozen=True, eq=False)
class Cloud:
    """`points[i]` is the sample at position `rows[i]` of the embedding, of class `labels[i]`."""

    kind: Literal["decision", "triple"]
    points: Array
    labels: Array
    rows: Array
    classes: tuple[int, ...]
    class_names: tuple[str, ...]

    @property
    def title(self) -> str:
        return " / ".join(self.class_names[index] for index in self.classes)


def decision_space(embedding: Embedding, a: ClassRef, b: ClassRef) -> Cloud:
    """Each sample of the pair at (P(a), P(b)), with the softmax over all classes."""
    if not embedding.has_scores:
        raise BoundaryLensError("the model gives labels only; the decision space needs its scores")
    classes = embedding.resolve(a, b)
    rows = embedding.rows(classes)
    points = special.softmax(embedding.logits[rows].astype(float), axis=1)[:, classes]
    return Cloud("decision", points, embedding.labels[rows], rows, classes, embedding.class_names)


def class_triple(embedding: Embedding, a: ClassRef, b: ClassRef, c: ClassRef) -> Cloud:
    """Three classes on the first three principal components of their joint features."""
    classes = embedding.resolve(a, b, c)
    rows = embedding.rows(classes)
    points = principal_projection(embedding, classes, 3).scores(embedding, rows)
    return Cloud("triple", points, embedding.labels[rows], rows, classes, embedding.class_names)
