"""Whether planted weak groups are found, none where errors are random, and how quickly.

docs/groups.md has the method. `python -m benchmarks.groups tuning` runs on other seeds and data.
"""

import warnings

from threadpoolctl import threadpool_limits

from benchmarks.groups import figures


def main(half: str = "reporting") -> None:
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore")
        figures.in_tables(half)
        figures.in_images(half)
        figures.in_texts(half)
        figures.at_random(half)
        figures.speed()
