"""Draw the results with matplotlib. Nothing here queries a model or measures anything.

A function of one panel draws on `ax=` or a new figure, and returns the axes. A function of several
panels takes `axes=`, and returns the figure. A class has the same colour in every figure.

On your own axes, a plot shortens its names, legend and caption to fit its subplot. It changes
neither the figure's size nor its spacing, so make the figure with `layout="constrained"`.

Examples:
    >>> import boundarylens as bl
    >>> from matplotlib.figure import Figure
    >>> left, right = Figure(figsize=(8, 3), layout="constrained").subplots(1, 2)
    >>> plane = bl.Plane([-1, -1], [1, -1], [0, 1])
    >>> ax = bl.plot.map(bl.plane_map(lambda x: x[:, 0] > 0, plane, resolution=20), ax=left)
    >>> ax = bl.plot.map(bl.plane_map(lambda x: x[:, 1] > 0, plane, resolution=20), ax=right)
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
