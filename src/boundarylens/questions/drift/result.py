"""`drift`, and the Drift that it returns."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundarylens.arguments import checked
from boundarylens.classifier import Classifier
from boundarylens.data.arrays import Array
from boundarylens.data.samples import Samples
from boundarylens.data.unlabelled import samples_for
from boundarylens.errors import BoundaryLensError
from boundarylens.files import (
    PathLike,
    check_suffix,
    json_ready,
    write_bytes,
    write_csv,
    write_json,
)
from boundarylens.limits import check_limit, check_seed
from boundarylens.models.load import load_model
from boundarylens.planes.columns import for_showing
from boundarylens.plot import saving
from boundarylens.questions.drift import figures, tables
from boundarylens.questions.drift.comparing import Comparison, compare
from boundarylens.questions.drift.gate import DriftGate, gate_of
from boundarylens.questions.drift.loading import new_like
from boundarylens.questions.drift.sentences import sentences
from boundarylens.questions.drift.view import as_html
from boundarylens.recomputing import recomputed
from boundarylens.report.markup import framed
from boundarylens.results.binding import Binding
from boundarylens.results.maps import BoundaryMap
from boundarylens.results.scores import Protocol, Score

FORMATS = (".html", ".json", ".csv", *saving.FORMATS)
_FEWEST = 10
_LISTED = 100


@dataclass(frozen=True, eq=False, repr=False)
class Drift:
    """Whether new samples have moved across a model's boundaries, as `drift` returns it.

    `print` gives its findings, and a notebook shows its whole page.

    Examples:
        >>> import boundarylens as bl
        >>> import numpy as np
        >>> x = np.random.default_rng(0).normal(size=(400, 2))
        >>> found = bl.drift(lambda x: 5 * x[:, :1], (x[:200], x[:200, 0] > 0), x[200:] + [2, 0])
        >>> found.cause, found.to_frame()["name"][0]
        ('inputs', 'x0')
        >>> len(found.class_table()), len(found.sample_table()), found.to_dict()["drifted"]
        (2, 200, True)
        >>> found.gate(max_drop=0.05).passed
        False
        >>> found.save("drift.json")
    """

    _found: Comparison
    binding: Binding

    @property
    def drifted(self) -> bool:
        """Whether the samples have moved relative to the boundaries, beyond chance."""
        return bool(self._found.cause)

    @property
    def cause(self) -> str | None:
        """What drifted: "inputs", or "shares" if other shares of the classes explain it all."""
        return self._found.cause or None

    @property
    def accuracy(self) -> Score:
        """The estimate for the new samples. Its `values` are each one's chance of being right."""
        found = self._found.estimate
        return self._score("estimated_accuracy", found.value, found.interval, found.chances)

    @property
    def accuracy_change(self) -> Score:
        """The estimate minus the accuracy on the reference, as a share."""
        found, before = self._found.estimate, self._found.reference_accuracy
        values = found.chances - before
        return self._score("estimated_accuracy_change", found.value - before, found.change, values)

    def _score(self, name: str, value: float, ends: tuple[float, float], values: Array) -> Score:
        found = self._found
        rows, data = np.arange(len(values)), found.samples.fingerprint()
        protocol = Protocol(name, data, found.seed, samples=rows, centre="mean")
        return Score(
            value, *ends, values, len(rows) + len(found.is_right), protocol, (found.model,)
        )

    @property
    def novelty(self) -> NDArray[np.float64]:
        """A number for each new sample, which is higher if it is less like the reference."""
        return self._found.novelty

    @property
    def findings(self) -> list[str]:
        """The verdict, what moved and the accuracy to expect, as sentences."""
        return [*sentences(self._found), *self.binding.threshold_sentences()]

    def __repr__(self) -> str:
        return "\n".join(self.findings)

    @checked
    def gate(self, max_drop: float) -> DriftGate:
        """Decide whether the model may be used on the new samples.

        Args:
            max_drop: The largest acceptable drop in accuracy, as a share. 0.01 is one point.

        Returns:
            A `DriftGate`, which is true only if the interval of `accuracy_change` rules out a
            larger drop.
        """
        check_limit("max_drop", max_drop)
        return gate_of(self._found, max_drop)

    def to_frame(self) -> pd.DataFrame:
        """Return what moved: a row for each column, word, property, class or margin."""
        return tables.moves(self._found.moves)

    def class_table(self) -> pd.DataFrame:
        """Return each class's share in the reference, and among the predictions then and now."""
        return tables.classes(self._found)

    def sample_table(self) -> pd.DataFrame:
        """Return a row for each new sample, the least familiar first."""
        return tables.samples(self._found)

    @checked
    def to_dict(self, gate: DriftGate | None = None) -> dict[str, Any]:
        """Return the numbers as the JSON file has them.

        Args:
            gate: A verdict from the `gate` method, to include.
        """
        found = self._found
        scores = {"accuracy": self.accuracy, "accuracy_change": self.accuracy_change}
        return json_ready(
            {
                **{"format": "boundarylens-drift", "version": 1, "model": found.model},
                **{"reference_count": len(found.is_right), "sample_count": len(found.samples)},
                **{"drifted": self.drifted, "cause": self.cause, "findings": self.findings},
                "reference_accuracy": found.reference_accuracy,
                **{k: {"value": s.value, "low": s.low, "high": s.high} for k, s in scores.items()},
                "accounts": found.estimate.accounts,
                "gate": None if gate is None else asdict(gate) | {"passed": gate.passed},
                "moved": self.to_frame().to_dict("records"),
                "classes": self.class_table().to_dict("records"),
                "unfamiliar_count": found.unfamiliar,
                "least_familiar": self.sample_table()[:_LISTED].to_dict("records"),
            }
        )

    @cached_property
    def _map(self) -> tuple[BoundaryMap, Array]:
        return self._found.scene.mapped(self._found.seed)

    @checked
    def save(self, path: PathLike, *, gate: DriftGate | None = None) -> None:
        """Write the result to a file.

        Args:
            path: The file to write. It ends in .html for a page, .json for the numbers, .csv for
                `sample_table`, or .png, .pdf or .svg for the map and what moved.
            gate: A verdict from the `gate` method, to include.
        """
        suffix = check_suffix(path, FORMATS)
        if suffix == ".csv":
            table = self.sample_table()
            write_csv(path, list(table), table.to_numpy(object).tolist())
        elif suffix == ".json":
            write_json(path, self.to_dict(gate))
        elif suffix == ".html":
            write_bytes(path, as_html(self._found, *self._map, gate).encode())
        else:
            with saving.offscreen():
                saving.save(figures.overview(self._found, *self._map), path)

    def _repr_html_(self) -> str:
        return framed(as_html(self._found, *self._map, None))


@checked
def drift(model: Any, reference: Any, new: Any, *, seed: int = 0) -> Drift:
    """Find whether new samples have moved in a way that matters to a model, and what that costs.

    Args:
        model: The model, as anything that `load_model` takes.
        reference: Labelled samples that the model was not trained on, as anything that `load_data`
            takes. Of two splits, the test split is used.
        new: The new samples. They need no labels, and any that they have are ignored.
        seed: The seed of the random choices.

    Returns:
        A `Drift`, with the verdict, what moved, the accuracy to expect and each sample's novelty.

    Examples:
        >>> import boundarylens as bl
        >>> import numpy as np
        >>> x = np.random.default_rng(0).normal(size=(400, 2))
        >>> model, reference = lambda x: 5 * x[:, :1], (x[:200], x[:200, 0] > 0)
        >>> bl.drift(model, reference, x[200:] + [2, 0]).drifted
        True
        >>> bl.drift(model, reference, x[200:] + [0, 2]).drifted  # the model ignores that column
        False
    """
    classifier = load_model(model)
    known, is_labelled = samples_for(classifier.fitted_columns, reference)
    if not is_labelled:
        raise BoundaryLensError(
            "the reference needs labels, from which the accuracy is estimated; pass it as "
            "(inputs, labels), or name its label column with load_data(..., label=)"
        )
    return drift_of(classifier, known, new, seed)


@recomputed
def drift_of(model: Classifier, reference: Samples, new: Any, seed: int, **options: Any) -> Drift:
    """`options` are `load_data`'s, for the new samples."""
    if len(reference) < _FEWEST or np.ptp(reference.labels) == 0:
        raise BoundaryLensError(
            f"the reference needs at least {_FEWEST} samples and two classes, but it has "
            f"{len(reference):,} and {len(np.unique(reference.labels))}; pass more labelled samples"
        )
    model = model.bind(reference)
    reference = for_showing([model], model.complete(reference))
    samples = new_like(reference, new, **options)
    return Drift(compare(model, reference, samples, check_seed(seed)), model.binding)
