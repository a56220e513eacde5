"""Progress bars: on stderr, and only for work that turns out to be long."""

import os
import sys
from typing import Any

QUIET_VARIABLE = "BOUNDARYLENS_QUIET"


def progress_bar(description: str, total: int | None, unit: str) -> Any:
    from tqdm.auto import tqdm

    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(
        desc=description,
        total=total,
        unit=f" {unit}",
        leave=False,
        # A log file wants a line now and then, not ten a second.
        delay=0.5 if watched else 5,
        mininterval=0.1 if watched else 10,
        disable=bool(os.environ.get(QUIET_VARIABLE)),
    )
