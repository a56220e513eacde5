from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from helpers import blob_embedding, blobs, linear_model, refused
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image, ImageSequence

import boundarylens as bl
from boundarylens.plot.colors import class_color, oklab

NAMES = ["$x$", "_hidden", r"$\broken{$", "a name that goes on and on for much too long", *"efghij"]
EMBEDDING = blob_embedding(NAMES, classes=10, spread=2.5)
INPUTS, LABELS, WEIGHT, BIAS = blobs(classes=10)
SAMPLES = bl.Samples(INPUTS, LABELS, NAMES)
MODELS = [linear_model(WEIGHT, BIAS), linear_model(WEIGHT + 0.5 * np.sign(WEIGHT), BIAS)]
MAPS = bl.plane_maps(MODELS, bl.Planes(SAMPLES, [[0, 60, 180]])[0], resolution=40)
MANY = bl.plane_map(
    linear_model(*blobs(classes=100, width=2)[2:]),
    bl.Plane([-5, -5], [5, -5], [0, 7]),
    resolution=60,
)

FIGURES = {
    "pair": lambda _: bl.plot.map(bl.pair_map(EMBEDDING, 0, 3, resolution=30)),
    "exact": lambda _: bl.plot.map(bl.exact_view(EMBEDDING, 2, 3, resolution=30)),
    "plane": lambda _: bl.plot.map(MAPS[0]),
    "plane of 100 classes": lambda _: bl.plot.map(MANY),
    "planes": lambda _: bl.plot.maps([*MAPS, bl.disagreement(*MAPS)]),
    "each class": lambda _: bl.plot.maps(bl.class_maps(EMBEDDING, 3, resolution=20, count=4)),
    "decision space": lambda _: bl.plot.decision_space(bl.decision_space(EMBEDDING, 0, 2)),
    "spectra": lambda _: bl.plot.spectra({name: bl.spectrum(EMBEDDING, 0, 1) for name in NAMES}),
    "interference": lambda _: bl.plot.interference(bl.interference(EMBEDDING)),
    "interference of 100": lambda _: bl.plot.interference(
        bl.interference(blob_embedding(classes=100, count=5))
    ),
    "forecast": lambda _: bl.plot.forecast(bl.forecast(EMBEDDING, EMBEDDING)),
    "comparison": lambda _: bl.plot.comparison(
        bl.compare(dict(zip(NAMES[2:], MODELS)), SAMPLES, precision=0.1)
    ),
    "scores": lambda _: bl.plot.scores([bl.margin(model, SAMPLES, count=30) for model in MODELS]),
    "evolution": lambda followed: bl.plot.evolution(followed, count=3),
    "components": bl.plot.components,
    "complexity": bl.plot.complexity,
}


@pytest.fixture(scope="module")
def followed(runs):
    return bl.evolution(f"{runs[0].path}@3", "T-shirt", "shirt", resolution=20)


def shown_texts(figure):
    for ax in figure.axes:
        yield from (ax.title, ax.xaxis.label, ax.yaxis.label, *ax.texts)
        for axis in (ax.xaxis, ax.yaxis):
            low, high = sorted(axis.get_view_interval())
            ticks = zip(axis.get_majorticklocs(), axis.get_majorticklabels())
            yield from (label for place, label in ticks if low <= place <= high)
    for legend in (*figure.legends, *filter(None, (ax.get_legend() for ax in figure.axes))):
        yield from legend.texts
    yield from figure.texts


@pytest.mark.parametrize("name", FIGURES)
def test_no_label_overlaps_or_is_cut_off(name, followed):
    figure = FIGURES[name](followed).figure
    FigureCanvasAgg(figure).draw()
    texts = [
        text
        for text in shown_texts(figure)
        if text.get_text().strip() and not text.get_text().endswith("\n\n")
    ]
    boxes = [(text.get_text(), text.get_window_extent().padded(-1)) for text in texts]
    assert len(boxes) > 3
    assert not [
        text
        for text, box in boxes
        if not all(figure.bbox.contains(*corner) for corner in box.corners())
    ]
    assert not [
        (a, b) for (a, first), (b, second) in combinations(boxes, 2) if first.overlaps(second)
    ]


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("PDF", b"%PDF"), ("svg", b"<?xml")]
)
def test_formats_and_drawing_on_given_axes(suffix, start, tmp_path):
    figure = Figure()
    ax, ax3 = figure.add_subplot(121), figure.add_subplot(122, projection="3d")
    assert bl.plot.map(MAPS[0], ax=ax) is ax
    assert bl.plot.triple(bl.class_triple(EMBEDDING, 0, 1, 2), ax=ax3) is ax3
    bl.plot.save(ax, tmp_path / f"f.{suffix}")
    assert (tmp_path / f"f.{suffix}").read_bytes().startswith(start)
    with refused(".png, .pdf, .svg"):
        bl.plot.save(ax, tmp_path / "f.doc")


def test_a_class_keeps_its_colour_and_the_legend_lists_only_what_is_seen():
    lacking = replace(MAPS[0], labels=np.full((40, 40), 7), confidence=None, point_labels=None)
    other = replace(lacking, labels=np.where(np.eye(40), 1, 7))
    figure = bl.plot.maps([lacking, other])
    first, second = (ax.images[0].get_array() for ax in figure.axes)
    assert np.array_equal(first[0, 1], second[0, 1])
    np.testing.assert_allclose(first[0, 1] / 255, 1 + 0.92 * (class_color(7) - 1), atol=0.01)
    legend = figure.legends[0]
    assert [text.get_text() for text in legend.texts] == ["_hidden", "h"]
    np.testing.assert_allclose(legend.legend_handles[1].get_facecolor()[:3], class_color(7))


def test_a_mislabeled_anchor_is_marked():
    ax = bl.plot.map(replace(MAPS[0], mislabeled=np.array([False, False, True])))
    assert ax.get_legend().texts[-1].get_text() == "mislabeled anchor"
    assert len({len(marks.get_paths()[0]) for marks in ax.collections}) == 2


# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISION = {
    "normal": np.eye(3),
    "protanopia": [[0.1523, 1.0526, -0.2049], [0.1145, 0.7863, 0.0992], [-0.0039, -0.0481, 1.052]],
    "deuteranopia": [[0.3673, 0.8606, -0.228], [0.2801, 0.6725, 0.0474], [-0.0118, 0.0429, 0.9689]],
    "tritanopia": [[1.2555, -0.0767, -0.1788], [-0.0784, 0.9308, 0.1476], [0.0047, 0.6914, 0.3039]],
}


def least_difference(count, vision):
    seen = np.clip(class_color(np.arange(count)) ** 2.2 @ np.transpose(VISION[vision]), 0, 1) ** (
        1 / 2.2
    )
    return min(np.linalg.norm(a - b) for a, b in combinations(oklab(seen), 2))


def test_ten_colours_survive_colour_blindness_and_a_hundred_are_distinct():
    just_noticeable = 0.02
    assert min(least_difference(10, vision) for vision in VISION) > 3 * just_noticeable
    assert least_difference(100, "normal") > 3 * just_noticeable


def test_a_gif_has_a_frame_for_each_checkpoint(followed, tmp_path):
    bl.plot.animate(followed, tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames == 4


def test_an_untrained_frame_neither_shrinks_to_a_dot_nor_sets_the_others_axes(followed, tmp_path):
    def painted(scale):
        first = followed.maps[0]
        first = replace(first, x=scale * first.x, y=scale * first.y, points=scale * first.points)
        run = replace(followed, epochs=range(4), maps=[first, *followed.maps[1:]])
        bl.plot.animate(run, tmp_path / "a.gif")
        with Image.open(tmp_path / "a.gif") as gif:
            frames = np.array([frame.convert("HSV") for frame in ImageSequence.Iterator(gif)])
        return (frames[..., 1] > 40).mean(axis=(1, 2))

    for scale in (0.01, 100):
        assert painted(scale) == pytest.approx(painted(1), rel=0.2)


def test_a_map_shows_itself_in_a_notebook():
    assert MAPS[0]._repr_png_().startswith(b"\x89PNG")


def test_an_early_spike_does_not_flatten_the_components(runs):
    steady = bl.evolution(runs[0], 0, 6, resolution=8)
    spike = replace(steady.spectra[0], explained_variance=np.array([1e6, 1, 1]))
    spiked = replace(steady, spectra=[spike, *steady.spectra[1:]])
    scales = [bl.plot.components(each).axes[0].get_yscale() for each in (steady, spiked)]
    assert scales == ["linear", "log"]


def test_no_two_of_a_thousand_classes_share_a_colour():
    assert len(np.unique(np.round(255 * class_color(np.arange(1000))), axis=0)) == 1000


def test_a_title_of_ones_own_covers_nothing_and_thinning_is_stated():
    ax = bl.plot.map(bl.pair_map(blob_embedding(count=12_000), 0, 1, resolution=10))
    ax.set_title("My own title")
    ax.figure.draw_without_rendering()
    (caption,) = ax.texts
    assert "20,000 of the 24,000 samples" in " ".join(caption.get_text().split())
    others = ax.title, ax.xaxis.label
    assert not any(caption.get_window_extent().overlaps(o.get_window_extent()) for o in others)


def test_scores_of_models_with_one_name_are_all_drawn():
    scores = [bl.fragmentation(model, bl.sample_planes(SAMPLES, 3)) for model in MODELS]
    assert scores[0].models == scores[1].models
    assert len(bl.plot.scores(scores).get_legend().get_texts()) == 2
