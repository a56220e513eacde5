"""The picture of the cues: transplants for images, and bars for words and columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import ndimage

from boundarylens.data.arrays import Array
from boundarylens.plot import canvas
from boundarylens.plot.curves import series_color
from boundarylens.plot.regions import displayable
from boundarylens.plot.strips import Strip, strips
from boundarylens.questions.cues.evidence import Cue, Evidence
from boundarylens.questions.cues.findings import class_of
from boundarylens.results.wording import percent

_STRIPS, _BARS = 4, 18
_LEAST_SIDE, _OUTLINE = 96, (1.0, 0.55, 0.0)


def pictured(found: Evidence) -> list[Cue]:
    if found.kind == "image" or not found.cues[0].effect:
        return found.leading[:_STRIPS]
    labels = [each.label for each in found.leading[: _BARS // 3]]
    own = ([each for each in found.cues if each.label == label] for label in labels)
    return [each for cues in own for each in cues[: _BARS // len(labels)]]


def caption(found: Evidence) -> str:
    if not found.cues[0].effect:
        text = "The shortcuts, in the samples that have them."
    elif found.kind == "image":
        text = (
            "Each class's first cue. A sample of the class gives its cue to one of another class, "
            "and under each image stands the model's answer."
        )
    else:
        text = (
            "How many samples of other classes each cue carries into its class. The lines are 95 % "
            "intervals."
        )
    hidden = len({each.label for each in found.cues} - {each.label for each in pictured(found)})
    return text + f" The table has {hidden:,} more {'classes' if hidden > 1 else 'class'}." * bool(
        hidden
    )


def cues_figure(found: Evidence) -> Any:
    cues = pictured(found)
    if found.kind == "image":
        return strips([_strip(found, each) for each in cues])
    return _bars(found, cues)


def _strip(found: Evidence, cue: Cue) -> Strip:
    shown, names = cue.examples, found.class_names
    title = f"{class_of(found, cue)}: {cue.phrase}" + " (a shortcut)" * bool(cue.fails_in)
    if cue.effect is None:
        return Strip(title, _outlined(displayable(shown.donors), shown.masks))
    images = np.stack([shown.donors, shown.hosts, shown.results], axis=1)
    images = displayable(images.reshape(-1, *images.shape[2:]))
    pictures = _outlined(images, None)
    pictures[::3] = _outlined(images[::3], shown.masks)
    captions = [
        text
        for before, after in zip(shown.before, shown.after)
        for text in ("the cue", f"before:\n{names[before]}", f"after:\n{names[after]}")
    ]
    return Strip(f"{title} carries {percent(cue.effect.value)} across", pictures, captions)


def _outlined(images: Array, masks: Array | None) -> Array:
    """From `displayable` images, channels first again, and large enough for a thin line."""
    scale = -(-_LEAST_SIDE // max(images.shape[1:3]))
    images = images.repeat(scale, 1).repeat(scale, 2)
    width = max(2, max(images.shape[1:3]) // 64)
    for image, mask in zip(
        images, () if masks is None else masks.repeat(scale, 1).repeat(scale, 2)
    ):
        image[~mask] = (image[~mask] + 0.5) / 2  # the rest fades to grey
        image[ndimage.binary_dilation(mask, iterations=width) & ~mask] = _OUTLINE
    return images.transpose(0, 3, 1, 2)


def _bars(found: Evidence, cues: Sequence[Cue]) -> Any:
    """Without a transplant, a bar is the share of the class that has the cue in training."""
    names = [
        f"{canvas.plain(class_of(found, each))}: {canvas.plain(each.name)}"
        + " (a shortcut)" * bool(each.fails_in)
        for each in cues
    ]
    ax = canvas.axes_or_new(None, 4.2 + canvas.inches(names, 2.2), 0.8 + 0.24 * len(cues))
    shares = [each.effect or each.presence["train"].own for each in cues]
    values = 100 * np.array([each.value for each in shares])
    errors = np.abs(100 * np.array([each.interval for each in shares]).T - values)
    places = np.arange(len(cues)) + np.cumsum(np.diff([e.label for e in cues], prepend=0) != 0) / 2
    colors = [series_color(int(bool(each.fails_in))) for each in cues]
    ax.barh(places, values, 0.75, xerr=errors, color=colors, error_kw={"lw": 0.8})
    measure = "of other classes' samples cross" if cues[0].effect else "of the class has it"
    canvas.label_axes(ax, f"% {measure}", "")
    ax.set_yticks(places, names, **canvas.font())
    ax.set(xlim=(0, 100), ylim=(places[-1] + 0.7, places[0] - 0.7))
    return ax.figure
