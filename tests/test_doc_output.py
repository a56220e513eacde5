"""The comparison of the docs' output bears another processor, and nothing more."""

import pytest
from doc_output import differences

PAGE = """Some prose, with 3 numbers.

```console
$ boundarylens diff old int8.onnx
int8.onnx is less accurate than old on 2,000 samples: 83.5 % against 86.8 %, or -3.20 points.
It gets 77 wrong that were right, and fixes 4. Recall falls for ankle boot.
The gate fails, because there is a real drop.
The exit status is 1.
```

```text
old overfits from epoch 9: test loss rose from 0.62 to 0.82, and accuracy by +0.10 points.
```
"""


def changed(old, new, **options):
    assert PAGE.count(old) == 1
    return differences(PAGE, PAGE.replace(old, new), **options)


@pytest.mark.parametrize("trained", [False, True])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("gate fails", "gate passes"),
        ("less accurate", "more accurate"),
        ("is less", "is not less"),
        ("overfits", "underfits"),
        ("wrong that were right", "right that were wrong"),
        ("status is 1", "status is 0"),
        ("-3.20", "+3.20"),
        ("-3.20", "-6.40"),
        ("83.5 %", "73.5 %"),
        ("83.5 %", "83.5"),
        ("77", "770"),
        ("0.82", "0.41"),
        ("0.82", "nan"),
        ("2,000", "1,000"),
        ("int8.onnx is", "int9.onnx is"),
        ("The exit status is 1.\n", ""),
        ("The exit status is 1.\n", "The exit status is 1.\nWrote diff.html\n"),
    ],
)
def test_a_reversed_verdict_or_a_number_that_is_off_is_rejected(old, new, trained):
    assert len(changed(old, new, trained=trained)) == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("83.5 %", "82.8 %"),
        ("-3.20", "-3.90"),
        ("+0.10", "-0.15"),
        ("77", "87"),
        ("fixes 4", "fixes 7"),
        ("epoch 9", "epoch 13"),
        ("ankle boot", "T-shirt"),
    ],
)
def test_only_a_trained_network_may_come_out_a_little_differently(old, new):
    assert changed(old, new, trained=True) == []
    assert len(changed(old, new)) == 1


def test_rounding_the_width_of_columns_and_prose_do_not_count():
    assert changed("0.62", "0.63") == changed("old on", "old   on") == changed("3 n", "9 n") == []


def test_what_chance_decides_is_left_out_and_the_rest_of_its_line_is_not():
    by_chance = [r"Recall \w+ for .*"]
    assert changed("falls", "rises", by_chance=by_chance) == []
    assert len(changed("fixes", "breaks", by_chance=by_chance)) == 1
