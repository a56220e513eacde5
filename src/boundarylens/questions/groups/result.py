"""`weak_groups`, and the WeakGroups that it returns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, overload

import pandas as pd

from boundarylens.arguments import checked
from boundarylens.data.load import load_data
from boundarylens.data.samples import Dataset
from boundarylens.errors import BoundaryLensError, unknown
from boundarylens.files import PathLike, check_suffix, write_bytes, write_csv, write_json
from boundarylens.inquiry.subjects import bound, embedded, subjects_of
from boundarylens.plot import saving
from boundarylens.questions.groups.figure import whole_figure
from boundarylens.questions.groups.findings import finding
from boundarylens.questions.groups.group import COLUMNS, Searched, WeakGroup, headline, numbers_of
from boundarylens.questions.groups.searching import searched
from boundarylens.questions.groups.view import groups_html
from boundarylens.recomputing import recomputed
from boundarylens.report import markup

FORMATS = (".csv", ".html", ".json", *saving.FORMATS)
_FORMAT_VERSION = 1


class WeakGroups(Sequence[WeakGroup]):
    """A sequence of `WeakGroup`, the failing ones first, as `weak_groups` returns it.

    It is empty if no group is clearly weaker than the rest. `print` gives a line for each group,
    and a notebook shows their page.

    Examples:
        >>> import boundarylens as bl
        >>> import numpy as np
        >>> x = np.random.default_rng(0).integers(10, size=(1000, 2))
        >>> labels = (x[:, 0] > 4) != (x[:, 1] == 9)  # the model below misses the exception
        >>> found = bl.weak_groups(lambda x: np.c_[0 * x[:, 0], x[:, 0] - 4.5], (x, labels))
        >>> found.to_frame()["description"].tolist(), found.to_dict()["sample_count"]
        (['x1 is 9'], 1000)
        >>> found.save("groups.csv")
    """

    def __init__(self, found: Searched) -> None:
        self._found = found

    def __len__(self) -> int:
        return len(self._found.groups)

    @overload
    def __getitem__(self, position: int) -> WeakGroup: ...
    @overload
    def __getitem__(self, position: slice) -> Sequence[WeakGroup]: ...
    def __getitem__(self, position: int | slice) -> WeakGroup | Sequence[WeakGroup]:
        return self._found.groups[position]

    @property
    def findings(self) -> list[str]:
        """Sentences on how many groups there are, and on the first of them."""
        found = self._found
        return [headline(found), *([str(finding(found, 0))] if found.groups else ()), *self._rule]

    @property
    def _rule(self) -> list[str]:
        return [text for each in self._found.bindings for text in each.threshold_sentences()]

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each group, as in the CSV file."""
        return pd.DataFrame([each.to_dict() for each in self], columns=COLUMNS)

    def to_dict(self) -> dict[str, Any]:
        """Return the groups and their members, as the JSON file has them."""
        header = {"format": "boundarylens-groups", "version": _FORMAT_VERSION}
        return header | {"model": self._found.name} | numbers_of(self._found, members=True)

    def save(self, path: PathLike) -> None:
        """Write the groups to a file.

        Args:
            path: The file to write. It ends in .html for a page, in .csv or .json, or in .png,
                .pdf or .svg for a picture.
        """
        suffix = check_suffix(path, FORMATS)
        if suffix == ".csv":
            write_csv(path, COLUMNS, (list(each.to_dict().values()) for each in self))
        elif suffix == ".json":
            write_json(path, self.to_dict())
        elif suffix == ".html":
            write_bytes(path, self._page().encode())
        else:
            with saving.offscreen():
                saving.save(whole_figure(self._found, headline(self._found)), path)

    def _page(self) -> str:
        found = self._found
        body = groups_html(found, {"model": found.name, "split": found.split})
        return markup.page("For whom it fails", found.name, self.findings, body)

    def __repr__(self) -> str:
        groups = (f"{n}. {g}" for n, g in enumerate(self, 1))
        return "\n".join([headline(self._found), *groups, *self._rule])

    def _repr_html_(self) -> str:
        return markup.framed(self._page())


@checked
@recomputed
def weak_groups(model: Any, data: Any = None, *, split: str = "test", seed: int = 0) -> WeakGroups:
    """Find the groups of samples on which a model errs more than on the rest.

    A group is a rule of up to three conditions on a table's columns, on metadata, on the plain
    properties of images or on the words of texts, or else a region of the embedding. It is
    *failing* if the model is confidently wrong there, and *hard* if the model is rightly unsure.

    Args:
        model: The model, as anything that `load_model` takes, or an `Embedding`.
        data: The labelled data, as anything that `load_data` takes. A run or an embedding needs
            none.
        split: Whether to search the "test" or the "train" samples. Data with one split is searched
            as a whole.
        seed: The seed for the regions of the embedding.

    Returns:
        A `WeakGroups`, with the failing groups first.

    Examples:
        >>> import boundarylens as bl
        >>> import numpy as np
        >>> x = np.random.default_rng(0).integers(10, size=(1000, 2))
        >>> labels = (x[:, 0] > 4) != (x[:, 1] == 9)  # the model below misses the exception
        >>> found = bl.weak_groups(lambda x: np.c_[0 * x[:, 0], x[:, 0] - 4.5], (x, labels))
        >>> [(each.description, each.failing) for each in found]
        [('x1 is 9', True)]
    """
    if split not in ("train", "test"):
        raise unknown("split", split, ("train", "test"))
    subject, *more = subjects_of(model)
    if more:
        raise BoundaryLensError("weak_groups takes one model; use analyze or diff for several")
    dataset = None if data is None else load_data(data)
    if dataset and dataset.test and subject.classifier:  # the other split needs no pass
        subject = embedded(bound([subject], dataset)[0], Dataset(getattr(dataset, split)))
        found = replace(searched(subject, "train", seed), split=split)
    else:
        subject = embedded(subject, dataset)
        found = searched(subject, subject.held_out_split if split == "test" else split, seed)
    if not found.sources:
        raise BoundaryLensError(
            f"nothing is known of the samples but the outputs of {subject.name}, so there is "
            "nothing to group them by; pass their inputs or metadata with --data (data=)"
        )
    return WeakGroups(found)
