"""The public functions that take any model, run or data, and call the mathematics below."""

from boundarylens.api.networks import build_network
from boundarylens.api.pairs import class_maps, embed, evolution, hard_samples
from boundarylens.api.planes import plane_evolution, plane_map, plane_maps
from boundarylens.api.scores import compare, fragmentation, margin, reproducibility
from boundarylens.api.whole_maps import (
    data_evolution,
    data_map,
    feature_grid,
    feature_map,
    feature_maps,
)

__all__ = [
    "build_network",
    "class_maps",
    "compare",
    "data_evolution",
    "data_map",
    "embed",
    "evolution",
    "feature_grid",
    "feature_map",
    "feature_maps",
    "fragmentation",
    "hard_samples",
    "margin",
    "plane_evolution",
    "plane_map",
    "plane_maps",
    "reproducibility",
]
