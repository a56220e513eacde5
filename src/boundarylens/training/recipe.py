"""Everything that decides a training run."""

import difflib
import inspect
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from boundarylens.errors import BoundaryLensError, explained
from boundarylens.files import PathLike

Optimizer = Literal[
    "sgd", "adam", "adamw", "adamax", "nadam", "radam", "adadelta", "adagrad", "asgd", "rmsprop"
]
Positive = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
_USUAL_NAMES = {"dataset": "data", "learning_rate": "lr", "arch": "model", "wd": "weight_decay"}


def tidy_key(key: str) -> str:
    """ "Batch-Size" and "batch size" are batch_size."""
    return re.sub(r"[-\s]+", "_", key.strip().lower())


class Settings(BaseModel):
    """A frozen table of settings, in which an unknown key is an error of one line."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    def __init__(self, /, **values: Any) -> None:
        tidy = {tidy_key(key): value for key, value in values.items()}
        what = self.model_config.get("title") or type(self).__name__.lower()
        if len(tidy) < len(values):
            raise BoundaryLensError(f"the {what} gives one key in two spellings; keep one")
        for key in tidy.keys() - type(self).model_fields:
            close = difflib.get_close_matches(
                _USUAL_NAMES.get(key, key), type(self).model_fields, n=1
            )
            hint = f"did you mean {close[0]!r}?" if close else f"the {what}'s keys are "
            hint += "" if close else ", ".join(type(self).model_fields)
            raise BoundaryLensError(f"unknown {what} key {key!r}; {hint}")
        try:
            super().__init__(**tidy)
        except ValidationError as error:
            first = error.errors()[0]
            if isinstance(cause := first.get("ctx", {}).get("error"), BoundaryLensError):
                raise cause from None
            given = "" if first["type"] == "missing" else f" = {first['input']!r}"
            place = ".".join(map(str, first["loc"]))
            raise BoundaryLensError(f"the {what}'s {place}{given}: {first['msg']}") from None


def read_toml(path: PathLike) -> dict[str, Any]:
    file = Path(path).expanduser()
    if not file.is_file():
        raise BoundaryLensError(f"there is no file {file}; check the path")
    remedy = 'it must be UTF-8 TOML, with lines such as lr = 0.1, flip = true and model = "cnn"'
    with explained(f"cannot read {file}", remedy):
        values = tomllib.loads(file.read_text("utf-8-sig"))
    if not values:
        raise BoundaryLensError(f"{file} is empty; {remedy}")
    return values


class Recipe(Settings):
    """The settings of a training run: the network, the data and the optimizer. `train` runs it.

    Examples:
        >>> import boundarylens as bl
        >>> recipe = bl.Recipe(model="resnet20", data="cifar10", optimizer="Adam")
        >>> recipe.optimizer, recipe.replace(seed=1).seed
        ('adam', 1)
    """

    model: str = "cnn"
    """A zoo name, or file.py:factory."""
    width: Positive | None = None
    """The zoo network's width; by default the published one."""
    data: str = "fashion-mnist-sample"
    """A data set's name or path."""
    subset: Annotated[int, Field(ge=2)] | None = None
    """Train on this many class-balanced samples."""
    image_size: Annotated[int, Field(ge=2, le=1024)] | None = None
    """Scale and crop the images to a square of this many pixels a side."""
    label_noise: Fraction = 0
    """The share of training labels replaced by a wrong class."""
    mean: tuple[float, ...] | None = None
    """Normalisation by channel; by default measured on the training data."""
    std: tuple[Positive, ...] | None = None
    """Normalisation by channel; by default measured on the training data."""

    epochs: Annotated[int, Field(ge=1)] = 30
    """Passes over the training data."""
    batch_size: Annotated[int, Field(ge=2)] = 128
    """Samples in a step."""
    steps_per_epoch: Annotated[int, Field(ge=1)] | None = None
    """End each epoch after this many steps."""
    optimizer: Optimizer = "sgd"
    """One of torch's optimizers."""
    lr: Positive | None = None
    """The learning rate; by default 0.1 for SGD and torch's own for the others."""
    momentum: Annotated[float, Field(ge=0, lt=1)] | None = None
    """For SGD (by default 0.9) and RMSprop (by default 0)."""
    weight_decay: Annotated[float, Field(ge=0)] | None = None
    """By default 0.0005 for SGD and torch's own for the others."""
    schedule: Literal["constant", "cosine", "multistep"] = "cosine"
    """How the rate changes from epoch to epoch."""
    drops: tuple[Fraction, ...] = (0.375, 0.625, 0.875)
    """Where in the run the multistep schedule divides the rate by ten."""
    sam: Annotated[float, Field(ge=0)] = 0
    """The radius of sharpness-aware minimisation; 0 turns it off."""
    lr_search: tuple[Positive, ...] = ()
    """Rates to try, choosing on a held-out tenth of the training data."""
    search_epochs: Annotated[int, Field(ge=1)] | None = None
    """The length of each trial; by default the whole run's."""

    crop: Annotated[int, Field(ge=0, le=256)] = 0
    """Pad images by this many pixels and crop them at random."""
    flip: bool = False
    """Mirror half of the images."""
    mixup: Annotated[float, Field(ge=0)] = 0
    """Mixup's alpha; 0 turns it off."""
    teacher: str | None = None
    """A MODEL to distil from, in place of the labels."""
    temperature: Positive = 30
    """The softening of the teacher's and the student's outputs."""

    seed: Seed = 0
    """Decides the initial weights."""
    data_seed: Seed | None = None
    """Decides the order and the augmentation; by default the same as seed."""
    sample_seed: Seed = 0
    """Decides the subset, the noisy labels and the held-out samples."""

    device: str = "auto"
    """auto, cpu, cuda, cuda:N or mps."""
    mixed_precision: bool = True
    """Train in bfloat16 on CUDA devices that have it."""
    record_every: Annotated[int, Field(ge=1)] = 1
    """Epochs between checkpoints."""
    record_train: Annotated[int, Field(ge=2)] = 3000
    """Training samples whose features are stored."""
    record_test: Annotated[int, Field(ge=0)] = 1000
    """Test samples whose features are stored."""
    budget: str = "1.5 GB"
    """The most disk that the checkpoints may use."""

    @field_validator("optimizer", "schedule", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return re.sub(r"[-_\s]", "", value.lower()) if isinstance(value, str) else value

    @field_validator("mean", "std", "lr_search", "drops", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return (value,) if isinstance(value, int | float) else value

    @field_validator("drops", mode="before")
    @classmethod
    def _not_epochs(cls, value: Any) -> Any:
        drops = value if isinstance(value, list | tuple) else [value]
        if any(isinstance(each, int | float) and each > 1 for each in drops):
            raise BoundaryLensError("drops are shares of the run, such as 0.5 for half-way")
        return value

    @model_validator(mode="after")
    def _every_key_has_an_effect(self) -> Self:
        idle = {
            "momentum applies to sgd and rmsprop only": self.momentum is not None
            and self.optimizer not in ("sgd", "rmsprop"),
            "lr and lr_search both set the rate": self.lr is not None and bool(self.lr_search),
            "search_epochs needs lr_search": self.search_epochs is not None and not self.lr_search,
            "drops needs schedule = 'multistep'": self._changed("drops")
            and self.schedule != "multistep",
            "temperature needs a teacher": self._changed("temperature") and not self.teacher,
            "width applies to zoo networks only": self.width is not None and ":" in self.model,
        }
        for problem in (text for text, found in idle.items() if found):
            raise BoundaryLensError(f"in the recipe, {problem}; remove one or the other")
        return self

    def _changed(self, key: str) -> bool:
        return getattr(self, key) != type(self).model_fields[key].default

    def replace(self, **changes: Any) -> "Recipe":
        """Return a copy of the recipe with some keys changed.

        Args:
            **changes: The keys to change, with their new values.
        """
        return Recipe(**(self.model_dump() | {tidy_key(k): v for k, v in changes.items()}))

    @classmethod
    def load(cls, path: PathLike) -> "Recipe":
        """Read a recipe from a file. Relative paths in it are tried beside the file first.

        Args:
            path: A TOML file of the recipe's keys.
        """
        values = read_toml(path)
        if [type(value) for value in values.values()] == [dict]:  # under a title, as [train]
            (values,) = values.values()
        return cls(**values).beside(Path(path).parent)

    def beside(self, folder: Path) -> "Recipe":
        """Return a copy in which the relative paths that exist in a folder are made absolute.

        Args:
            folder: The folder to look in.
        """
        paths = {key: getattr(self, key) for key in ("model", "data", "teacher")}
        return self.replace(
            **{
                key: str(folder.resolve() / text)
                for key, text in paths.items()
                if text and (key != "model" or ":" in text)
                if (folder / re.split("[:@,]", text)[0]).exists()
            }
        )


# help() does not show the docstrings of attributes, so the class's own repeats them.
Recipe.__doc__ = "\n".join(
    [
        inspect.cleandoc(Recipe.__doc__ or ""),
        "\nArgs:",
        *(f"    {key}: {field.description}" for key, field in Recipe.model_fields.items()),
    ]
)
