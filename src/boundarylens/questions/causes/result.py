"""The outcome of the tests that could explain a model's errors."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from boundarylens.embedding.chance import Guessing
from boundarylens.questions.causes.gain import Gain
from boundarylens.questions.causes.renumbering import Renumbering
from boundarylens.questions.causes.second_model import Second
from boundarylens.questions.causes.threshold import Shift

_SKILL_ONCE_SHIFTED = {True: 0.15, False: 0.4}  # by whether the class is rare


@dataclass(frozen=True, eq=False)
class Causes:
    """One model's. `second` is set against its answers after any `shift`.

    `in_training` is what that shift does for the training samples. `constant` is its only answer,
    if any. Other questions say whether its run `got_worse`, whether it `has_wrong_labels`,
    and whether it `takes_shortcut`.
    `setting` says how to give a model of two classes the threshold that makes the shift.
    """

    name: str
    class_names: tuple[str, ...]
    has_scores: bool
    has_training: bool
    leaves_room: bool
    guessing: Guessing
    constant: int | None
    renumbering: Renumbering | None
    shift: Shift | None
    shifted: Guessing | None
    in_training: Gain | None
    has_threshold: bool
    setting: str | None
    second: Second | None = None
    got_worse: bool = False
    has_wrong_labels: bool = False
    takes_shortcut: bool = False

    @property
    def is_renumbered(self) -> bool:
        return self.renumbering is not None and self.renumbering.explains

    @property
    def is_at_chance(self) -> bool:
        """Not where a shift alone brings it level with a second model."""
        if self.shift and self.shifted and not (self.second and self.second.is_better):
            is_mended = self.shifted.skill >= _SKILL_ONCE_SHIFTED[self.shift.is_rare]
            return self.guessing.is_shown and not is_mended
        return self.guessing.is_shown

    @property
    def fault(self) -> str | None:
        """The first that applies, since the later ones would be its symptoms."""
        if self.is_renumbered or self.is_at_chance:
            return "chance"
        if self.got_worse or self.takes_shortcut:
            return None
        # Wrong labels spoil a model, and its fit to them, much as too little capacity does.
        if self.second and self.second.shows_underfitting and not self.has_wrong_labels:
            return "underfits"
        if self.shift:
            return "threshold"
        overlaps = self.second and self.second.shows_overlap and self.guessing.is_beaten()
        return "overlap" if overlaps and not self.has_wrong_labels else None

    @property
    def tested(self) -> set[str]:
        is_settled = self.guessing.is_beaten() or self.guessing.is_shown
        works = (
            is_settled and self.fault != "chance" and not (self.got_worse or self.takes_shortcut)
        )
        is_compared = not self.leaves_room or bool(self.second and self.second.is_telling)
        kinds = {"chance": is_settled, "threshold": works and self.has_scores}
        kinds |= dict.fromkeys(("underfits", "overlap"), works and is_compared)
        kinds["underfits"] &= not (self.has_wrong_labels and self.second and self.second.is_better)
        kinds["overlap"] &= not (self.has_wrong_labels or self.shift)
        kinds["overlap"] &= not (self.second and self.second.may_be_beaten)
        return {kind for kind, is_tested in kinds.items() if is_tested}

    def to_dict(self) -> dict[str, Any]:
        names, shift = self.class_names, self.shift
        moves = self.renumbering.moves if self.renumbering and self.is_renumbered else None
        return {
            "guessing": {"accuracy": self.guessing.chance, "z": self.guessing.z},
            "renumbering": moves and {names[a]: names[b] for a, b in moves.items()},
            "shift": shift
            and {"class": names[shift.index], "logits": shift.logits, "auc": shift.auc}
            | {"gain": asdict(shift.gain)},
            "second_model": self.second and asdict(self.second),
        }


def numbers(models: Sequence[Causes]) -> dict[str, Any]:
    first, *others = ({"causes": each.to_dict()} for each in models)
    return first | {"other_models": others}


def tested(models: Sequence[Causes]) -> set[str]:
    return set.intersection(*(each.tested for each in models))
