"""Numbers as the findings write them."""


def percent(share: float) -> str:
    """Enough digits that a share short of 0 or 100 % does not read as it.

    >>> percent(0.9173), percent(0.9992)
    ('91.7 %', '99.92 %')
    """
    digits = 2 if 0 < min(share, 1 - share) < 0.01 else 1
    return f"{100 * share:.{digits}f} %"


def between(low: float, high: float) -> str:
    return f"{percent(low)[:-2]} to {percent(high)}"


def points(change: float, low: float, high: float) -> str:
    """A change of a share, in percentage points, with its interval.

    >>> points(-0.0123, -0.02, 0.001)
    '-1.23 points (-2.00 to +0.10)'
    """
    return f"{100 * change:+.2f} points ({100 * low:+.2f} to {100 * high:+.2f})"
