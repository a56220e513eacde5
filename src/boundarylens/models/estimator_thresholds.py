"""The threshold of scikit-learn's FixedThresholdClassifier and TunedThresholdClassifierCV."""

from dataclasses import dataclass
from typing import Any

from scipy import special

from boundarylens.data.arrays import Array
from boundarylens.models.estimator_structure import deciders, is_a

_HAIR = 1e-12  # it also keeps a fitted threshold off 0 and 1, which no shift of a logit reaches


@dataclass(frozen=True)
class Cut:
    """The class at the position `positive` is predicted where its `output` is at least `value`."""

    output: str
    positive: int
    value: float

    @property
    def threshold(self) -> float:
        """The same boundary as a probability of the second class."""
        own = self.value if self.output == "probabilities" else special.expit(self.value)
        second = own if self.positive else 1 - own + _HAIR  # a tie then goes to the first class
        return float(min(max(second, _HAIR), 1 - _HAIR))

    def is_second(self, raw: Array) -> Array:
        if self.output == "probabilities":
            own = raw[:, self.positive]
        else:
            own = raw.reshape(-1) if self.positive else -raw.reshape(-1)
        return (own >= self.value) == bool(self.positive)


def cut_of(estimator: Any) -> Cut | None:
    wrapper = deciders(estimator)[-1]
    if not is_a(wrapper, "BaseThresholdClassifier"):
        return None
    method = wrapper.response_method
    has_probabilities = method == "predict_proba" or (
        method == "auto" and hasattr(wrapper, "predict_proba")
    )
    if hasattr(wrapper, "best_threshold_"):
        scorer = getattr(wrapper, "_curve_scorer", None)  # nothing public has its positive class
        value, label = wrapper.best_threshold_, scorer and scorer._get_pos_label()
    else:
        value, label = wrapper.threshold, wrapper.pos_label
    value = 0.5 * has_probabilities if isinstance(value, str) else value
    positive = int(label is None or label == wrapper.classes_[1])
    return Cut("probabilities" if has_probabilities else "logits", positive, value)
