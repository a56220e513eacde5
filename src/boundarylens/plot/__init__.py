"""Figures of results. Nothing here queries a model or measures anything.

A function of one panel draws on `ax=` or a new figure and returns the axes. One of several
panels returns the figure.
"""

from boundarylens.plot.animation import animate
from boundarylens.plot.clouds import decision_space, triple
from boundarylens.plot.curves import complexity, components, forecast, scores, spectra
from boundarylens.plot.matrices import comparison, interference
from boundarylens.plot.panels import evolution, maps
from boundarylens.plot.regions import map
from boundarylens.plot.saving import save

__all__ = [
    "animate",
    "comparison",
    "complexity",
    "components",
    "decision_space",
    "evolution",
    "forecast",
    "interference",
    "map",
    "maps",
    "save",
    "scores",
    "spectra",
    "triple",
]
