"""The views that `boundarylens map` and studies draw, and what each of them takes."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from boundarylens import plot
from boundarylens.analysis.views import pairs, whole
from boundarylens.analysis.views.request import Drawn, Request
from boundarylens.embedding.chance import warn_at_chance
from boundarylens.errors import BoundaryLensError, listing
from boundarylens.inquiry.subjects import Subject
from boundarylens.plot import animation, saving

PICTURE, ANIMATION, TABLE = saving.FORMATS, animation.FORMATS, (".csv",)
FORMATS = (*PICTURE, *ANIMATION, *TABLE)
ONE, SEVERAL = False, True


class View(NamedTuple):
    name: str
    formats: tuple[str, ...]
    draw: Callable[[Request], Drawn]
    several_models: bool
    classes: int  # which may also be left out
    flags: str


VIEWS = (
    View("neighbors", PICTURE, pairs.neighbors, SEVERAL, 2, "split refit neighbors resolution"),
    View("neighbors", ANIMATION, pairs.frames, ONE, 2, "split resolution"),
    View("exact", PICTURE, pairs.exact, SEVERAL, 2, "split refit resolution"),
    View("exact", ANIMATION, pairs.exact_frames, ONE, 2, "split resolution"),
    View("decision", PICTURE, pairs.decision, SEVERAL, 2, "split"),
    View("triple", PICTURE, pairs.triple, SEVERAL, 3, "split"),
    View("each-class", PICTURE, pairs.each_class, ONE, 1, "split refit resolution count"),
    View("spectrum", PICTURE, pairs.spectra, SEVERAL, 2, "split"),
    View("interference", PICTURE, pairs.confusion, ONE, 0, "split"),
    View("forecast", PICTURE, pairs.confusion_forecast, ONE, 0, ""),
    View("evolution", PICTURE, pairs.predecessors, ONE, 2, "split resolution count"),
    View("evolution", ANIMATION, pairs.frames, ONE, 2, "split resolution"),
    View("components", PICTURE, pairs.components, SEVERAL, 2, ""),
    View("complexity", PICTURE, pairs.complexities, SEVERAL, 2, "resolution"),
    View("hard", TABLE, pairs.hard_samples, ONE, 2, "split count"),
    View("feature", PICTURE, whole.feature, SEVERAL, 0, "split resolution features at exact"),
    View("feature-grid", PICTURE, whole.feature_grid, ONE, 0, "split resolution count at exact"),
    View("data", PICTURE, whole.data, SEVERAL, 0, "split resolution seed"),
    View("data", ANIMATION, whole.data_frames, ONE, 0, "split resolution count seed"),
)


def view_for(
    name: str, suffix: str, models: int = 1, classes: int = 0, flags: Collection[str] = ()
) -> View:
    """The row of the table, if it takes all that was asked for."""
    rows = [each for each in VIEWS if each.name == name]
    view = next((each for each in rows if suffix in each.formats), None)
    if view is None:
        formats = listing(each for row in rows for each in row.formats)
        raise BoundaryLensError(f"the view {name!r} cannot be a {suffix}; -o can end in {formats}")
    which = f"the {'animated ' * (view.formats == ANIMATION)}view {name!r}"
    if models > 1 and not view.several_models:
        raise BoundaryLensError(f"{which} shows one model, not {models}; name one")
    if view.classes and classes not in (0, view.classes):
        raise BoundaryLensError(f"{which} takes {view.classes} of --classes, not {classes}")
    taken = ["classes"] * bool(view.classes) + view.flags.split()
    if unused := [
        f"--{each}" for each in [*["classes"] * bool(classes), *flags] if each not in taken
    ]:
        own = f"only {listing(f'--{each}' for each in taken)}" if taken else "no flags of its own"
        raise BoundaryLensError(
            f"{which} takes {own}; leave out {listing(unused)}, or choose another --view"
        )
    return view


def implied_view(suffix: str, classes: int, flags: Collection[str]) -> str | None:
    """The view that a command without --view asks for, or None if that depends on the models."""
    if "features" in flags or "at" in flags:
        return "feature"
    if suffix in TABLE:
        return "hard"
    return {0: None, 1: "each-class", 3: "triple"}.get(classes, "neighbors")


def opening_view(subjects: Sequence[Subject], suffix: str) -> str:
    """The worst pair's map if every model has an embedding, and otherwise a map that needs none."""
    if all(each.held_out.features is not None for each in subjects):
        return "neighbors"
    tables = all(s.classifier and s.data and s.data.train.quantities is not None for s in subjects)
    return "feature" if tables and suffix in PICTURE else "data"


def write(view: View, request: Request, out: Path) -> dict[str, Any]:
    """Returns the numbers that go with the picture."""
    for subject in request.subjects:
        warn_at_chance(subject.held_out, subject.name)
        request.shown(subject)  # refuses a split that is not there
    with saving.offscreen():
        drawn, numbers = view.draw(request)
    if view.formats == TABLE:
        drawn.save(out)
        return numbers
    (plot.animate if view.formats == ANIMATION else plot.save)(drawn, out)
    if not view.classes:
        return numbers
    first = request.subjects[0].held_out
    return {"classes": [first.class_names[c] for c in first.resolve(*request.classes)]} | numbers
