"""The numbers that a model makes of texts, in which something lies between two of them."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence

from boundarylens.data.arrays import Array


class TextSpace(ABC):
    """An adapter makes one of an active model. `description` ends "Each point is a blend of"."""

    description: str

    @abstractmethod
    def blends(self, anchors: Array, groups: Array, weights: Array) -> Array:
        """The model's own output for blends of texts, given as `Classifier.blend_scores` is."""

    @abstractmethod
    def tokens(self, text: str) -> Hashable:
        """The same for two models that cut the text into the same tokens."""

    def vocabulary(self) -> Sequence[str]:
        """The words that the model knows, if it cannot tell itself which of them are close."""
        return ()

    def close_words(self, words: Sequence[str], count: int) -> list[list[str]] | None:
        """For each word, those that the model itself keeps nearest to it, the nearest first."""
        return None

    def foreseen(self, text: str, pair: tuple[int, int], others: Sequence[str]) -> Array | None:
        """From one gradient at `text`, about how much each of some texts that differ from it in a
        word would move the model from the first class of `pair` to the second."""
        return None
