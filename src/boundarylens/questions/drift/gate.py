"""Whether a model may be used on new samples: only if too large a drop is ruled out."""

from dataclasses import dataclass

from boundarylens.questions.drift.comparing import Comparison
from boundarylens.results.display import Displayed
from boundarylens.results.wording import points


@dataclass(frozen=True)
class DriftGate(Displayed):
    """Whether a model may be used on new samples, as `Drift.gate` returns it.

    It is true if it passed, and `print` gives its reason.

    Attributes:
        verdict: One of "passed", "drop" and "cannot tell".
        reason: The verdict and its evidence, in words.
        max_drop: The limit on the drop in accuracy.

    Examples:
        >>> import boundarylens as bl
        >>> import numpy as np
        >>> x = np.random.default_rng(0).normal(size=(400, 2))
        >>> found = bl.drift(lambda x: 5 * x[:, :1], (x[:200], x[:200, 0] > 0), x[200:])
        >>> found.gate(max_drop=0.1).verdict
        'passed'
    """

    verdict: str
    reason: str
    max_drop: float

    @property
    def passed(self) -> bool:
        """Whether a larger drop than the limit is ruled out."""
        return self.verdict == "passed"

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self.reason


def gate_of(found: Comparison, max_drop: float) -> DriftGate:
    change, (low, high) = found.estimate.value - found.reference_accuracy, found.estimate.change
    limit = f"a drop of more than {100 * max_drop:g} point{'s' * (max_drop != 0.01)}"
    evidence = f"the estimated change in accuracy is {points(change, low, high)}."
    if low >= -max_drop:
        return DriftGate(
            "passed", f"The gate passes, as {limit} is ruled out: {evidence}", max_drop
        )
    if change < -max_drop and high < 0:
        return DriftGate("drop", f"The gate fails, as {limit} is likely: {evidence}", max_drop)
    remedy = "Label some of the new samples" if found.cause else "Pass more samples"
    reason = f"The gate fails, as {limit} is not ruled out: {evidence} {remedy} to settle it."
    return DriftGate("cannot tell", reason, max_drop)
