"""What the page may ask. Anything else is refused before a model is involved."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

from boundarylens.explorer import limits

_Index = Annotated[int, Field(ge=0, lt=2**62)]
_Name = Annotated[str, Field(max_length=1000)]
_Text = Annotated[str, Field(max_length=limits.TEXT_CHARACTERS)]
_Share = Annotated[float, Field(ge=-2 * limits.FARTHEST, le=2 * limits.FARTHEST)]
Which = tuple[Literal["train", "test"], _Index]


class Request(BaseModel):
    """`model` is the position of the model that the reader has chosen."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    model: NonNegativeInt = 0


class OfSample(Request):
    sample: Which


class Edit(OfSample):
    """`cells` are those that changed. `columns` are the axes of the map, or None for a data map."""

    text: _Text | None = None
    cells: dict[_Name, _Text] = Field(default={}, max_length=limits.COLUMNS)
    columns: list[_Name] | None = Field(default=None, min_length=1, max_length=2)


class OfPlane(Request):
    """`window` is the left, the bottom and the side of what is shown, as shares of the plane."""

    anchors: tuple[Which, Which, Which]
    window: tuple[_Share, _Share, float] = (0, 0, 1)

    @model_validator(mode="after")
    def _within_the_zoom(self) -> Self:
        if not limits.CLOSEST <= self.window[2] <= limits.FARTHEST:
            raise ValueError(f"a window's side is from {limits.CLOSEST} to {limits.FARTHEST}")
        return self


class OfPoint(Request):
    """`at` is across and up, as shares of the plane."""

    anchors: tuple[Which, Which, Which]
    at: tuple[_Share, _Share]


class OfColumns(Request):
    columns: tuple[_Name, _Name]


class OfClasses(Request):
    classes: list[_Index] = Field(min_length=2, max_length=3)


class OfShelf(Request):
    shelf: _Name
    query: str = Field("", max_length=limits.QUERY_CHARACTERS)
    page: _Index = 0


class Mark(Request):
    """An empty `mark` takes an earlier one back."""

    shelf: _Name
    position: _Index
    mark: Literal["right", "wrong", ""]
