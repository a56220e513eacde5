"""A threshold's outcome and a suggested one, in words."""

from collections.abc import Iterator, Sequence

from boundarylens.questions.threshold.curve import Curve, Outcome
from boundarylens.questions.threshold.suggestion import Suggestion
from boundarylens.questions.threshold.tradeoffs import Tradeoffs
from boundarylens.report.finding import Finding
from boundarylens.results.thresholds import how_to_set
from boundarylens.results.wording import class_words, percent, rounded


def findings(models: Sequence[Tradeoffs | None]) -> Iterator[Finding]:
    """No fault is named here: the question of causes tests whether a threshold is misplaced."""
    for number, found in enumerate(models):
        if found and found.outputs == 2:
            curve, names = found.curves[0], class_words(found.class_names)
            is_set = found.threshold is not None
            rule = "the likelier of its two classes"
            if found.threshold is not None:
                rule = f"{names[1]} from a probability of {rounded(found.threshold, 6)} up"
            yield Finding(
                *("thresholds", number),
                f"{found.name} predicts {rule}",
                f"for {names[curve.index]}, {outcome_words(curve.outcome(None))}.",
                "Say what a miss costs, or which recall you need, to get a threshold for that.",
                {"at": "thresholds"},
                opens=is_set and number == 0,
            )


def outcome_words(outcome: Outcome) -> str:
    return (
        f"the recall is {outcome.recall} and the precision {outcome.precision}, with "
        f"{outcome.missed:,} missed and {outcome.false:,} wrongly included"
    )


def suggestion_words(found: Tradeoffs, curve: Curve, suggestion: Suggestion) -> list[str]:
    name, checked = class_words(found.class_names)[curve.index], suggestion.checked
    rule = f"predict {name} from a probability of {curve.thresholds[suggestion.position]:g} up"
    whole, rest = curve.outcome(None), checked.members + checked.others
    lines = [
        f"That was chosen on {whole.members + whole.others - rest:,} samples. On the other "
        f"{rest:,}, {outcome_words(checked)}.",
        f"As the model is now, on those, {outcome_words(suggestion.now)}.",
    ]
    if (saving := suggestion.saving) is not None:
        goal = f"If a miss costs {suggestion.cost_ratio:g} and a wrong inclusion 1"
        verdict = "is clearly cheaper" if saving.low > 0 else "is not clearly cheaper"
        lines.append(
            f"The suggestion {verdict}: on those samples it saves {saving.value:z,.0f} "
            f"({saving.low:z,.0f} to {saving.high:z,.0f})."
        )
    else:
        goal = f"For a recall of at least {percent(suggestion.recall or 0)}"
    if suggestion.is_assured is False:
        lines.insert(
            0,
            f"That recall is not assured: no threshold finds enough of the "
            f"{whole.members - checked.members:,} samples of {name} that chose it. This one finds "
            "the most.",
        )
    if (setting := found.setting(curve, suggestion.position)) is not None:
        lines.append(f"To use it, {how_to_set(setting, found.needs_logits)}.")
    return [f"{goal}, {rule}.", *lines]
