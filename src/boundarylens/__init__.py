"""Show and measure a classifier's decision boundaries.

Only the names in `__all__` are public. Each is imported on first use, so that importing the
package costs nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

from boundarylens.version import __version__

if TYPE_CHECKING:
    from boundarylens import plot
    from boundarylens.analysis.analyze import Analysis, analyze
    from boundarylens.api import (
        build_network,
        class_maps,
        compare,
        embed,
        evolution,
        fragmentation,
        hard_samples,
        margin,
        plane_evolution,
        plane_map,
        plane_maps,
        reproducibility,
    )
    from boundarylens.classifier import Classifier
    from boundarylens.data.load import load_data
    from boundarylens.data.samples import Dataset, Samples
    from boundarylens.embedding.clouds import class_triple, decision_space
    from boundarylens.embedding.complexity import complexity
    from boundarylens.embedding.embedding import Embedding
    from boundarylens.embedding.exact_view import exact_view
    from boundarylens.embedding.forecast import forecast
    from boundarylens.embedding.interference import interference
    from boundarylens.embedding.pair_map import pair_map
    from boundarylens.embedding.spectrum import Spectrum, spectrum
    from boundarylens.errors import BoundaryLensError, BoundaryLensWarning
    from boundarylens.integrations.callbacks import lightning_callback, trainer_callback
    from boundarylens.maps import BoundaryMap
    from boundarylens.models.load import load_model
    from boundarylens.planes.comparison import Comparison
    from boundarylens.planes.plane import Plane, Planes
    from boundarylens.planes.plane_map import disagreement
    from boundarylens.planes.sampling import sample_planes
    from boundarylens.recording.importing import import_checkpoints
    from boundarylens.recording.recorder import Recorder
    from boundarylens.runs.run import Run
    from boundarylens.scores import Score
    from boundarylens.studies.launchers import Slurm
    from boundarylens.studies.study import run_study
    from boundarylens.training.loop import train
    from boundarylens.training.recipe import Recipe

_HOMES = {
    "analysis.analyze": "Analysis analyze",
    "api": "build_network class_maps compare embed evolution fragmentation hard_samples margin "
    "plane_evolution plane_map plane_maps reproducibility",
    "classifier": "Classifier",
    "data.load": "load_data",
    "data.samples": "Dataset Samples",
    "embedding.clouds": "class_triple decision_space",
    "embedding.complexity": "complexity",
    "embedding.embedding": "Embedding",
    "embedding.exact_view": "exact_view",
    "embedding.forecast": "forecast",
    "embedding.interference": "interference",
    "embedding.pair_map": "pair_map",
    "embedding.spectrum": "Spectrum spectrum",
    "errors": "BoundaryLensError BoundaryLensWarning",
    "integrations.callbacks": "lightning_callback trainer_callback",
    "maps": "BoundaryMap",
    "models.load": "load_model",
    "planes.comparison": "Comparison",
    "planes.plane": "Plane Planes",
    "planes.plane_map": "disagreement",
    "planes.sampling": "sample_planes",
    "recording.importing": "import_checkpoints",
    "recording.recorder": "Recorder",
    "runs.run": "Run",
    "scores": "Score",
    "studies.launchers": "Slurm",
    "studies.study": "run_study",
    "training.loop": "train",
    "training.recipe": "Recipe",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}

__all__ = [
    "Analysis",
    "BoundaryLensError",
    "BoundaryLensWarning",
    "BoundaryMap",
    "Classifier",
    "Comparison",
    "Dataset",
    "Embedding",
    "Plane",
    "Planes",
    "Recipe",
    "Recorder",
    "Run",
    "Samples",
    "Score",
    "Slurm",
    "Spectrum",
    "__version__",
    "analyze",
    "build_network",
    "class_maps",
    "class_triple",
    "compare",
    "complexity",
    "decision_space",
    "disagreement",
    "embed",
    "evolution",
    "exact_view",
    "forecast",
    "fragmentation",
    "hard_samples",
    "import_checkpoints",
    "interference",
    "lightning_callback",
    "load_data",
    "load_model",
    "margin",
    "pair_map",
    "plane_evolution",
    "plane_map",
    "plane_maps",
    "plot",
    "reproducibility",
    "run_study",
    "sample_planes",
    "spectrum",
    "train",
    "trainer_callback",
]


def __getattr__(name: str) -> Any:
    if name == "plot":
        return importlib.import_module("boundarylens.plot")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'boundarylens' has no attribute {name!r}")
    return getattr(importlib.import_module(f"boundarylens.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
