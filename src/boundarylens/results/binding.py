"""What was settled when a model met its data, as every result carries it."""

from dataclasses import dataclass
from typing import Any

from boundarylens.errors import listing
from boundarylens.results.thresholds import threshold_words

_CLASSES = {
    "name": "outputs matched to classes by name",
    "index": "labels taken as output indices",
    "order": "outputs matched to the classes in their sorted order",
    "other": "outputs taken in the other model's order",
}


@dataclass(frozen=True)
class Binding:
    """How a model was called and how its answers were read. `print` says it in one line.

    It is settled once, before any work, and a result's `binding` or `bindings` holds it.

    Attributes:
        output: Whether the model gives "logits", "probabilities" or "labels".
        single_column: Whether one column of output stands for two classes.
        scores: Which of the model's several outputs holds the class scores.
        classes: Whether labels were matched to outputs by "name", by "index", by the classes'
            sorted "order", or as for the "other" model of a comparison.
            It is None for samples without labels.
        lacking: The data's classes that the model does not have. Their samples count as wrong.
        inputs: What the model receives, in words.
        columns: The columns that the model takes by name, in its own order.
        alone: Whether each sample is sent on its own, because a batch would change its answer.
        random: Whether the model answers the same input differently each time.
        threshold: The probability from which the second class is predicted, if one is set.
        second_class: The name of the class to which the threshold applies.

    Examples:
        >>> import boundarylens as bl
        >>> print(bl.embed(lambda x: 3 * x, ([-0.5, 2.5], [0, 1])).binding)
        labels taken as output indices; one logit, that of the second class
    """

    output: str
    single_column: bool = False
    scores: str | None = None
    classes: str | None = None
    lacking: tuple[str, ...] = ()
    inputs: str | None = None
    columns: tuple[str, ...] | None = None
    alone: bool = False
    random: bool = False
    threshold: float | None = None
    second_class: str | None = None

    def __str__(self) -> str:
        one = {"logits": "one logit", "probabilities": "one probability"}.get(self.output)
        output = f"{one}, that of the second class" if one and self.single_column else self.output
        parts = (
            self.classes and _CLASSES[self.classes],
            self.lacking and f"no output for {listing(self.lacking)}, which counts as wrong",
            output + (f" from the output {self.scores!r}" if self.scores else ""),
            self.threshold is not None and threshold_words(self.threshold, self.second_class),
            self.columns and f"{len(self.columns):,} column(s) taken by name",
            self.inputs,
            self.alone and "one sample at a time, since a batch changes its answers",
            self.random and "answers that vary from call to call",
        )
        return "; ".join(part for part in parts if part)

    def threshold_sentences(self) -> list[str]:
        """For a result's findings: one that names the threshold and its class, if there is one."""
        if self.threshold is None:
            return []
        return [f"Here {threshold_words(self.threshold, self.second_class)}."]

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Binding":
        typed: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in values.items()}
        return cls(**typed)
