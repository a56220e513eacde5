"""The off switch, and the log in which each fallback gives its reason."""

import logging
import os

from boundarylens.environment import ACCELERATE_VARIABLE

LOG = logging.getLogger("boundarylens.acceleration")


def switched_off(wanted: bool) -> str | None:
    unwanted = os.environ.get(ACCELERATE_VARIABLE, "").lower() in ("0", "false", "no", "off")
    return "acceleration is switched off" if unwanted or not wanted else None
