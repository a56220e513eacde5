"""Long names, wide rows and large numbers, as a terminal and a figure show them."""

import numpy as np
import pytest

import boundarylens as bl
from boundarylens.cli.flags import print_table
from boundarylens.report.captions import caption_of

NAMES = [f"balance_not_updated_after_deposit_{n}" for n in range(77)]
HEADER = ["row", "label", "suggested", "score"]
ROWS = [[str(n), name, NAMES[n - 1], "0.5"] for n, name in enumerate(NAMES)]


@pytest.mark.parametrize(("width", "lines"), [(100, 78), (70, 4 * 77)])
def test_a_table_of_many_classes_breaks_no_name_in_a_terminal(width, lines, capsys, monkeypatch):
    for key, value in {"COLUMNS": str(width), "FORCE_COLOR": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(key, value)
    print_table(HEADER, ROWS)
    printed = capsys.readouterr().out
    assert len(printed.splitlines()) == lines
    assert max(map(len, printed.splitlines()[1:])) <= width
    assert all(printed.split().count(name) == 2 for name in NAMES)


def test_a_wide_row_counts_the_columns_that_it_does_not_show():
    samples = bl.Samples(np.arange(600.0).reshape(2, 300), [0, 1])
    caption = caption_of(samples, 1, samples.take([1])[0])
    assert str(caption).endswith("x11 = 311 ... and 288 more columns")
    assert "x199 = 499 ... and 100 more columns" in caption.whole


def test_a_figure_writes_large_numbers_out():
    inputs = np.random.default_rng(0).uniform(1e6, 9e6, (60, 2))
    found = bl.feature_map(lambda x: x[:, 0] > 5e6, (inputs, inputs[:, 0] > 5e6), resolution=8)
    ax = bl.plot.map(found)
    ax.figure.draw_without_rendering()
    assert not ax.xaxis.get_offset_text().get_text()
    assert "4000000" in [each.get_text() for each in ax.get_xticklabels()]


def test_the_decision_space_of_two_classes_is_no_line():
    labels = np.arange(200) % 2
    gaps = np.random.default_rng(0).normal(4 * labels - 2)
    outputs = bl.Embedding(None, np.column_stack([0 * gaps, gaps]), labels)
    ax = bl.plot.decision_space(bl.decision_space(outputs, 0, 1))
    x, y = np.concatenate([np.asarray(each.get_offsets()) for each in ax.collections]).T
    assert np.sort(x) == pytest.approx(np.sort(1 / (1 + np.exp(-gaps))), abs=1e-5)
    assert np.sum(y > 0.5) == 100 and np.ptp(y[x > 0.9]) > 0.3
