"""Each model's tests in a table, and a picture of what a shift would do."""

from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib.axes import Axes

from boundarylens.plot import canvas
from boundarylens.plot.curves import series_color
from boundarylens.questions.causes.findings import comparison, findings, rise
from boundarylens.questions.causes.result import Causes
from boundarylens.questions.causes.threshold import Shift
from boundarylens.report import markup
from boundarylens.report.payload import Payload
from boundarylens.results.wording import class_words, percent


def view(models: Sequence[Causes], page: Payload) -> markup.Html:
    return markup.scoped(({"models": [n]}, _html(each, page)) for n, each in enumerate(models))


def gist(models: Sequence[Causes]) -> dict[int, str]:
    """For those that have no finding here."""
    spoken = {each.model for each in findings(models)}
    return {
        number: f"None of the tests here explains the errors of {each.name}."
        for number, each in enumerate(models)
        if number not in spoken
    }


def _accuracies(found: Causes) -> markup.Html:
    shares = {"guessing": found.guessing.chance, "the model": found.guessing.accuracy}
    if found.renumbering and found.renumbering.gain.is_clear:
        shares["with its classes reordered"] = found.renumbering.gain.plain.after
    if found.shift:
        shares["with its threshold moved"] = found.shift.gain.plain.after
    if found.second:
        part = f", on {found.second.tested:,}" * (found.second.tested != found.guessing.count)
        shares[f"a quick second model{part}"] = found.second.gain.plain.after
    rows = ((name, share, percent(share)) for name, share in shares.items())
    return markup.bars(f"Accuracy on {found.guessing.count:,} held-out samples", rows)


def _html(found: Causes, page: Payload) -> markup.Html:
    outcomes = (
        markup.tag("li", markup.tag("strong", test), " ", outcome)
        for test, outcome in _tests(found)
    )
    title = markup.tag("h3", f"The tests of {found.name}, on the held-out samples")
    parts = [
        _accuracies(found),
        page.shortened(markup.tag("div", title, markup.tag("ul", *outcomes), class_="card")),
    ]
    if found.shift and found.fault == "threshold":
        name = class_words(found.class_names)[found.shift.index]
        caption = (
            f"This is how {found.name} would do with its boundary around {name} moved. The "
            "balanced accuracy counts every class alike."
        )
        parts.insert(0, markup.figure(partial(_curves, found.shift, name), caption))
    return markup.joined(parts)


def _tests(found: Causes) -> Iterator[tuple[str, str]]:
    yield "Does it beat guessing?", f"{found.guessing.fact('It')}."
    order = "No other order of its outputs is clearly better."
    if found.renumbering and found.renumbering.gain.is_clear:
        order = f"With the best order, {rise(found.renumbering.gain)}."
    yield "Are its classes in another order?", order
    shift = "No shift of one class's logit is clearly better, and no rare class is neglected."
    if found.shift:
        name = class_words(found.class_names)[found.shift.index]
        shift = f"With {found.shift.logits:+g} added to {name}, {rise(found.shift.gain)}."
    yield "Is a threshold misplaced?", shift if found.has_scores else "That test needs scores."
    second = "That test was not made. It needs the inputs, 50 samples a split, and time."
    if found.second:
        shared = f"That model makes {percent(found.second.shared)} of its errors too."
        second = f"W{comparison(found, found.second)[1:]}. {shared}"
    elif not found.leaves_room:
        second = "It errs too seldom for underfitting or overlap to show, so none was fitted."
    yield "Does a quick second model do better?", second


def _curves(shift: Shift, name: str) -> Axes:
    ax, shifts = canvas.axes_or_new(None, 6.4, 3.2), sorted(shift.tried)
    for number, (key, label) in enumerate({"plain": "", "balanced": "balanced "}.items()):
        values = [100 * getattr(shift.tried[each], key).after for each in shifts]
        color = series_color(number)
        ax.plot(shifts, values, ("-", "--")[number], color=color, label=f"{label}accuracy")
        ax.plot(0, 100 * getattr(shift.gain, key).before, "o", color=color)
    ax.axvline(0, color="0.4", lw=1, ls=":", label="now")
    ax.axvline(shift.logits, color="0.4", lw=1, label=f"suggested: {shift.logits:+g}")
    canvas.label_axes(ax, f"added to the logit of {canvas.plain(name)}", "%")
    canvas.side_legend(ax.figure, ax.get_legend_handles_labels()[0])
    return ax
