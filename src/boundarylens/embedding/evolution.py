"""One pair followed through the checkpoints of a run, on axes that do not flip."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from boundarylens.data.classes import ClassRef
from boundarylens.embedding.complexity import Complexity, complexity
from boundarylens.embedding.embedding import Embedding
from boundarylens.embedding.exact_view import exact_view
from boundarylens.embedding.pair_map import pair_map
from boundarylens.embedding.spectrum import Spectrum, spectrum
from boundarylens.results.display import Displayed
from boundarylens.results.maps import BoundaryMap

VIEWS = {"neighbors": pair_map, "exact": exact_view}

MapKey = tuple[str, str]  # view, split


@dataclass(frozen=True, eq=False)
class PairSnapshot:
    """A pair at one checkpoint. The spectrum and the complexity are of its training samples."""

    maps: Mapping[MapKey, BoundaryMap]
    spectrum: Spectrum
    complexity: Complexity


@dataclass(frozen=True, eq=False)
class Evolution(Displayed):
    """Two classes over the checkpoints of a run, as `evolution` returns it.

    Attributes:
        epochs: The epoch of each checkpoint.
        train_accuracy: The training accuracy at each checkpoint.
        milestones: The positions of the last checkpoint and of those that first passed one of the
            recorder's accuracy milestones.
        maps: The pair's `BoundaryMap` at each checkpoint.
        spectra: The `Spectrum` of the pair's training samples at each checkpoint.
        complexity: The `Complexity` of the pair's training samples at each checkpoint.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn.datasets import load_iris
        >>> data = load_iris(return_X_y=True)
        >>> net = bl.build_network("fc", (4,), classes=3, width=64)
        >>> recorder = bl.Recorder("runs/iris", data, train_samples=30)
        >>> for epoch in (1, 2):  # a real loop would train the network here
        ...     checkpoint = recorder.record(net, epoch)
        >>> bl.evolution("runs/iris", 1, 2, resolution=20).to_frame()["epoch"].tolist()
        [1, 2]
    """

    epochs: Sequence[float]
    train_accuracy: Sequence[float]
    milestones: Sequence[int]
    maps: Sequence[BoundaryMap]
    spectra: Sequence[Spectrum]
    complexity: Sequence[Complexity]

    _plotter = "evolution"

    def __repr__(self) -> str:
        return f"<Evolution of {self.spectra[0].title!r} over {len(self.epochs)} checkpoints>"

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each checkpoint. Its cluster size is the mean of the two classes'."""
        table = pd.DataFrame({"epoch": self.epochs, "train_accuracy": self.train_accuracy})
        table = table.join(pd.DataFrame(map(asdict, self.complexity)))
        table["cluster_size"] = [np.mean(each.cluster_size) for each in self.complexity]
        for name in ("rank", "effective_rank", "first_component_accuracy"):
            table[name] = [getattr(each, name) for each in self.spectra]
        return table


def snapshot(
    splits: Mapping[str, Embedding],
    a: ClassRef,
    b: ClassRef,
    keys: Iterable[MapKey],
    resolution: int,
) -> PairSnapshot:
    """The wanted maps, all on the training axes, and each view's training map to align by."""
    train = splits["train"]
    wanted = {("neighbors", "train")}
    wanted |= {(view, each) for view, split in keys for each in ("train", split)}
    maps = {
        (view, split): VIEWS[view](splits[split], a, b, resolution=resolution, axes=train)
        for view, split in sorted(wanted)
    }
    return PairSnapshot(maps, spectrum(train, a, b), complexity(maps["neighbors", "train"]))


def aligned(snapshots: Sequence[PairSnapshot]) -> list[PairSnapshot]:
    """Turn each map the way up that best matches the next one's. The last is left as it is.

    The first axis needs no help: the first class is always on the left.
    """
    result = [snapshots[-1]]
    for earlier in reversed(snapshots[:-1]):
        later, maps = result[-1].maps, dict(earlier.maps)
        for view, split in maps:
            key = view, "train"
            if key in later and earlier.maps[key].points[:, 1] @ later[key].points[:, 1] < 0:
                maps[view, split] = _upside_down(maps[view, split])
        result.append(replace(earlier, maps=maps))
    return result[::-1]


def _upside_down(pair: BoundaryMap) -> BoundaryMap:
    grids = {name: getattr(pair, name)[::-1] for name in ("labels", "confidence", "supported")}
    return replace(pair, y=-pair.y[::-1], points=pair.points * np.array([1, -1]), **grids)
