"""One pair followed through the checkpoints of a run, on axes that do not flip."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from boundarylens.data.classes import ClassRef
from boundarylens.embedding.complexity import Complexity, complexity
from boundarylens.embedding.embedding import Embedding
from boundarylens.embedding.exact_view import exact_view
from boundarylens.embedding.pair_map import pair_map
from boundarylens.embedding.spectrum import Spectrum, spectrum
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
class Evolution:
    """One entry a checkpoint in each list. `milestones` are the positions of the predecessors."""

    epochs: Sequence[float]
    train_accuracy: Sequence[float]
    milestones: Sequence[int]
    maps: Sequence[BoundaryMap]
    spectra: Sequence[Spectrum]
    complexity: Sequence[Complexity]

    def __repr__(self) -> str:
        return f"<Evolution of {self.spectra[0].title!r} over {len(self.epochs)} checkpoints>"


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
