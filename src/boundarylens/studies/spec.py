"""A study file, read at one scale. docs/studies.md describes its keys."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from boundarylens.errors import BoundaryLensError, unknown
from boundarylens.files import PathLike
from boundarylens.measures.definition import Measure
from boundarylens.planes.sampling import KINDS
from boundarylens.studies.vocabulary import group_of
from boundarylens.training.recipe import Seed, Settings, read_toml, tidy_key

PRESET_FOLDER = Path(__file__).parent / "presets"
PRESETS = tuple(sorted(file.stem for file in PRESET_FOLDER.glob("*.toml")))
SCALES = ("laptop", "workstation", "paper")

Level = str | int | float | bool
Where = dict[str, Level | list[Level]]
Count = Annotated[int, Field(ge=10, le=1_000_000)]


class Measuring(Settings):
    """How much each run is measured."""

    model_config = ConfigDict(title="protocol")

    pair: tuple[str, str] | None = None
    predecessor: Annotated[float, Field(gt=0, le=100)] = 99.5
    test_samples: Count | None = None
    agreement_triplets: Count = 2000
    fragmentation_triplets: Count = 100
    uniformity_triplets: Annotated[int, Field(ge=1, le=100_000)] = 30
    margin_samples: Count = 200
    resolution: Annotated[int, Field(ge=2, le=1000)] = 200
    padding: Annotated[float, Field(ge=0, le=10)] = 0.1

    def count(self, measure: Measure) -> int:
        return self.fragmentation_triplets if measure.over == "planes" else self.margin_samples


class Term(Settings):
    """The mean of a measure over the cells that `where` selects.

    Reproducibility is between seeds within each of those cells or, with `against`, between
    them and the cells that it selects.
    """

    measure: str
    where: Where = Field(default_factory=dict)
    against: Where | None = None


class Condition(Settings):
    """That a measure's mean is within bounds in each cell of `where`, or else of the claim."""

    measure: str
    where: Where = Field(default_factory=dict)
    at_least: float | None = None
    at_most: float | None = None

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        if self.at_least is None and self.at_most is None:
            raise BoundaryLensError(f"the condition on {self.measure} needs at_least or at_most")
        return self


class Claim(Settings):
    """That `more` minus `less`, or a rank correlation, is `above` or `below` a number.

    It is tested only if the runs meet what it `requires`. An effect smaller than `negligible`
    counts as none.
    """

    text: str
    published: str
    more: Term | None = None
    less: Term | None = None
    correlate: tuple[str, str] | None = None
    where: Where = Field(default_factory=dict)
    each: str | None = None
    above: float = 0
    below: float | None = None
    negligible: Annotated[float, Field(ge=0)] = 0
    requires: tuple[Condition, ...] = ()

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if (self.more is None) == (self.correlate is None) or (self.less and not self.more):
            raise BoundaryLensError(f"the claim {self.text!r} needs either more or correlate")
        return self

    @property
    def terms(self) -> list[Term]:
        return [term for term in (self.more, self.less) if term]


class Figure(Settings):
    name: Annotated[str, Field(pattern=r"^[\w-]+$")]
    kind: Literal[
        "evolution",
        "class-maps",
        "decision-space",
        "triple",
        "pair-maps",
        "spectra",
        "components",
        "planes",
        "matrix",
        "curves",
    ]
    caption: str = ""
    where: Where = Field(default_factory=dict)
    measures: tuple[str, ...] = ()
    x: str | None = None
    triplets: tuple[str, ...] = ("distinct",)


class Study(Settings):
    title: str
    description: str = ""
    seeds: Annotated[tuple[Seed, ...], Field(min_length=1)] = (0, 1, 2)
    recipe: dict[str, Any] = Field(default_factory=dict)
    axes: dict[str, dict[str, dict[str, Any]]] = Field(default_factory=dict)
    leave_out: tuple[Where, ...] = ()
    protocol: Measuring = Measuring()
    measures: tuple[str, ...] = ()
    figures: tuple[Figure, ...] = ()
    claims: tuple[Claim, ...] = ()

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        if len(set(self.seeds)) < len(self.seeds):
            raise BoundaryLensError("the study lists a seed twice; list each once")
        for measure in self.all_measures:
            if measure not in group_of():
                raise unknown("measure", measure, group_of())
        terms = [term for claim in self.claims for term in claim.terms]
        conditions = [each for claim in self.claims for each in claim.requires]
        selecting: list[Any] = [*self.figures, *self.claims, *terms, *conditions]
        selections = [*self.leave_out, *(each.where for each in selecting)]
        for where in (*selections, *(term.against or {} for term in terms)):
            for axis, levels in where.items():
                self._check_axis(axis)
                for level in as_labels(levels) - self.axes[axis].keys():
                    raise unknown(f"level of {axis}", level, self.axes[axis])
        for named in (*(claim.each for claim in self.claims), *(f.x for f in self.figures)):
            self._check_axis(named)
        for figure in self.figures:
            for kind in set(figure.triplets) - set(KINDS):
                raise unknown("kind of triplet", kind, KINDS)
            if figure.kind == "curves" and not (figure.x and figure.measures):
                raise BoundaryLensError(f"the figure {figure.name} needs x and measures")
        return self

    def _check_axis(self, axis: str | None) -> None:
        if axis is not None and axis not in self.axes:
            raise unknown("axis", axis, self.axes)

    @property
    def all_measures(self) -> list[str]:
        """Those listed, and those that a claim or a figure uses."""
        used = ["test_accuracy", "train_accuracy", *self.measures]
        for claim in self.claims:
            used += [*(claim.correlate or ()), *(term.measure for term in claim.terms)]
            used += [condition.measure for condition in claim.requires]
        for figure in self.figures:
            used += [*figure.measures, *(["reproducibility"] if figure.kind == "matrix" else [])]
        return list(dict.fromkeys(used))


def label_of(level: Level) -> str:
    return f"{level:g}" if isinstance(level, float) else str(level)


def as_labels(levels: Level | list[Level]) -> set[str]:
    return set(map(label_of, levels if isinstance(levels, list) else [levels]))


def study_file(source: PathLike) -> Path:
    path = Path(source).expanduser()
    if str(source) in PRESETS and not path.is_file():
        return PRESET_FOLDER / f"{source}.toml"
    if not path.is_file() and path.suffix != ".toml":
        raise unknown("study", str(source), PRESETS)
    return path


def load_study(source: PathLike, scale: str) -> Study:
    """The file's common part, with the table named `scale` laid over it."""
    if scale not in SCALES:
        raise unknown("scale", scale, SCALES)
    common = {tidy_key(key): value for key, value in read_toml(study_file(source)).items()}
    if scale == "workstation" and scale not in common:
        raise BoundaryLensError(
            f"the study {source} has no workstation scale; choose laptop or paper, or add a "
            "[workstation] table to a copy of it"
        )
    scaled = {name: common.pop(name, {}) for name in SCALES}[scale]
    merged = _merged(common, scaled)
    merged = _substituted(merged, merged.pop("names", {}))
    if isinstance(axes := merged.get("axes"), dict):
        # A list is short for levels that set the recipe key of the axis's name.
        merged["axes"] = {
            axis: {label_of(v): {axis: v} for v in levels} if isinstance(levels, list) else levels
            for axis, levels in axes.items()
        }
    return Study(**merged)


def _merged(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {key: _merged(under.get(key), value) for key, value in over.items()}


def _substituted(value: Any, names: dict[str, Any]) -> Any:
    """ "$name" stands for an entry of the names table, which each scale may set."""
    if isinstance(value, dict):
        return {key: _substituted(each, names) for key, each in value.items()}
    if isinstance(value, list):
        return [_substituted(each, names) for each in value]
    if isinstance(value, str) and re.fullmatch(r"\$\w+", value):
        if value[1:] not in names:
            raise unknown("name", value[1:], names)
        return _substituted(names[value[1:]], {k: v for k, v in names.items() if k != value[1:]})
    return value
