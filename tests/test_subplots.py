"""Plots on a user's own subplots: nothing collides, and the figure stays the user's."""

import pickle
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from helpers import blob_embedding, blobs, linear_model
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy.spatial import cKDTree
from surface import STORED

import boundarylens as bl
from boundarylens.plot.colors import class_color, oklab

SHORT = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
LONG = tuple(f"a rather long $class name, number {number}" for number in range(36))


@cache
def plots(names):
    """Each plot of one panel, waiting for its axes."""
    embedding = blob_embedding(names, classes=len(names), spread=2.5, count=10)
    inputs, labels, weight, bias = blobs(classes=len(names), width=2, count=4)
    samples = bl.Samples(inputs, labels, names)
    models = {
        name: linear_model(weight + n * np.sign(weight), bias) for n, name in enumerate(names)
    }
    model, three = models[names[0]], {name: models[name] for name in names[:3]}
    plane = bl.Plane([-5, -5], [5, -5], [0, 7])
    drawn = {
        "pair": (bl.plot.map, bl.pair_map(embedding, 0, 1, resolution=20)),
        "plane": (
            bl.plot.map,
            replace(bl.plane_map(model, plane, resolution=40), class_names=names),
        ),
        "matrix": (bl.plot.interference, bl.interference(embedding)),
        "models": (bl.plot.comparison, bl.compare(three, samples, precision=0.2)),
        "spectra": (bl.plot.spectra, {name: bl.spectrum(embedding, 0, 1) for name in three}),
        "forecast": (bl.plot.forecast, bl.forecast(embedding, embedding)),
        "decision": (bl.plot.decision_space, bl.decision_space(embedding, 0, 1)),
        "feature": (bl.plot.map, bl.feature_map(model, samples, resolution=30)),
        "scores": (bl.plot.scores, {n: bl.margin(m, samples, count=9) for n, m in three.items()}),
        "data": (bl.plot.map, bl.data_map(model, samples, resolution=30)),
        "exact": (bl.plot.map, bl.exact_view(embedding, 0, 1, resolution=20)),
    }
    return {name: partial(*each) for name, each in drawn.items()}


def drawn_texts(figure, monkeypatch):
    """What really reaches the picture, with its box."""
    found, draw = {}, Text.draw

    def noting(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            found[text] = text.get_window_extent(renderer).padded(-1)

    monkeypatch.setattr(Text, "draw", noting)
    FigureCanvasAgg(figure).draw()
    return found


def collisions(figure, monkeypatch):
    texts = drawn_texts(figure, monkeypatch)
    legends = {
        ax.get_legend(): ax.get_legend().get_window_extent() for ax in figure.axes if ax.legend_
    }
    found = []
    for text, box in texts.items():
        others = [b for other, b in texts.items() if other is not text]
        others += [b for legend, b in legends.items() if text not in legend.texts]
        others += [ax.bbox for ax in figure.axes if text not in ax.texts]
        if box.count_overlaps(others) or not all(figure.bbox.contains(*c) for c in box.corners()):
            found.append(text.get_text())
    assert len(texts) > 4 * len(figure.axes)
    assert min(min(ax.bbox.size) for ax in figure.axes) > 0.55 * figure.dpi
    return found


GRIDS = [
    (LONG, None, (2, 2), (6.4, 4.8), "pair plane matrix models"),
    (LONG, "constrained", (2, 2), (6.4, 4.8), "exact feature models matrix"),
    (LONG, "tight", (2, 2), (6.4, 4.8), "spectra forecast data scores"),
    (SHORT, "constrained", (2, 2), (6.4, 4.8), "data decision matrix plane"),
    (LONG, None, (1, 3), (6.4, 4.8), "pair plane matrix"),
    (LONG, "constrained", (1, 3), (6.4, 4.8), "scores data decision"),
    (SHORT, None, (1, 3), (9, 2.6), "exact matrix plane"),
    (LONG, "constrained", (1, 3), (12, 3.5), "data plane matrix"),
    (LONG, None, (1, 1), (4, 3), "feature"),
]


def grid(names, layout, shape, size, kinds):
    figure = Figure(figsize=size, layout=layout)
    for kind, ax in zip(kinds.split(), np.ravel(figure.subplots(*shape))):
        assert plots(names)[kind](ax=ax) is ax
    if layout is None:
        assert vars(figure.subplotpars) == vars(Figure().subplotpars)
        figure.tight_layout()
    return figure


@pytest.mark.parametrize(("names", "layout", "shape", "size", "kinds"), GRIDS)
def test_nothing_collides(names, layout, shape, size, kinds, monkeypatch):
    figure = grid(names, layout, shape, size, kinds)
    assert collisions(figure, monkeypatch) == []
    assert tuple(figure.get_size_inches()) == size


@pytest.mark.parametrize("layout", ["tight", "constrained"])
@pytest.mark.parametrize(("kind", "count"), [("components", 2), ("evolution", 3)])
def test_several_panels_keep_to_the_axes_they_are_given(kind, count, layout, monkeypatch):
    figure = Figure(figsize=(8, 3), layout=layout)
    figure.suptitle("My own title")
    followed = bl.evolution(STORED / "run-v1", 0, 1, resolution=10)
    getattr(bl.plot, kind)(followed, axes=figure.subplots(1, count))
    assert collisions(figure, monkeypatch) == []
    assert figure.get_suptitle() == "My own title" and figure.get_figwidth() == 8
    assert figure.axes[-1].get_legend()


def test_a_short_legend_counts_what_it_leaves_out_and_keeps_names_apart():
    ax = grid(LONG, None, (2, 2), (6.4, 4.8), "feature").axes[0]
    *listed, rest = (text.get_text() for text in ax.get_legend().texts)
    assert rest == f"and {36 - len(listed)} more" and len(set(listed)) == len(listed) > 4


def test_a_matrixs_numbers_follow_the_size_of_the_figure(monkeypatch):
    figure = pickle.loads(pickle.dumps(grid(SHORT, None, (1, 1), (7, 6), "matrix")))

    def numbers(*size):
        figure.set_size_inches(size)
        return [t.get_text() for t in drawn_texts(figure, monkeypatch) if t in figure.axes[0].texts]

    large, small, tiny = numbers(7, 6), numbers(2.2, 2), numbers(0.8, 0.8)
    assert large == [f"{text}.0" for text in small] != [] == tiny
    assert numbers(7, 6) == large


def test_thinning_is_stated_however_small_the_subplot():
    pair = bl.pair_map(blob_embedding(count=12_000), 0, 1, resolution=10)
    ax = Figure().subplots(3, 3)[0, 0]
    (caption,) = bl.plot.map(replace(pair, notes=("A note. " * 40,)), ax=ax).texts
    text = " ".join(caption.get_text().split())
    assert "20,000 of the 24,000" in text and "notes say more" in text and "A note" not in text


def test_a_legend_of_ones_own_is_left_alone():
    ax = Figure().subplots()
    legend = ax.legend(ax.plot([0], [0]), ["mine"])
    plots(SHORT)["plane"](ax=ax, legend=False)
    assert ax.get_legend() is legend


def test_a_thousand_classes_look_different_and_no_two_ever_share_a_value():
    lab, just_noticeable = oklab(class_color(np.arange(1000))), 0.02
    assert cKDTree(lab).query(lab, 2)[0][:, 1].min() > just_noticeable
    assert len(np.unique(np.round(255 * class_color(np.arange(30_000))), axis=0)) == 30_000
    assert np.array_equal(class_color(np.array([200, 900]))[0], class_color(200))
