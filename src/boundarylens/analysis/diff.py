"""`diff`, and the Diff that it returns."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from boundarylens.arguments import checked
from boundarylens.classifier import Classifier
from boundarylens.classifier.binding import bind_all
from boundarylens.classifier.outputs import COARSE_ROUNDING
from boundarylens.data.arrays import Array
from boundarylens.data.classes import ClassRef, class_index
from boundarylens.data.load import load_data
from boundarylens.data.samples import Samples
from boundarylens.data.unlabelled import unlabelled
from boundarylens.diagnosis import diff_findings as say
from boundarylens.diagnosis.answers import ask_all
from boundarylens.diagnosis.changes import Changes, answers_at
from boundarylens.diagnosis.copies import independent_rows
from boundarylens.diagnosis.diff_planes import are_heavy
from boundarylens.diagnosis.gate import Check, check_limit, doubts, failed_checks, verdict_of
from boundarylens.diagnosis.retraining import Retraining, against_seeds
from boundarylens.diagnosis.shifts import Shift, shifts
from boundarylens.errors import BoundaryLensError, listing
from boundarylens.files import (
    PathLike,
    check_suffix,
    json_ready,
    write_bytes,
    write_csv,
    write_json,
)
from boundarylens.models.load import load_model
from boundarylens.planes.columns import for_blending, for_showing
from boundarylens.planes.comparison import compare
from boundarylens.recomputing import recomputed
from boundarylens.results.binding import Binding
from boundarylens.results.display import Displayed
from boundarylens.results.intervals import Interval, proportion_interval
from boundarylens.results.paired import spanning
from boundarylens.results.scores import Protocol, Score
from boundarylens.results.wording import distinct_names

FORMATS = (".html", ".md", ".csv", ".json")
_CAUSES = {
    "drop": "there is a real drop",
    "at chance": "a model is no better than chance",
    "too few samples": "the samples are too few",
}
_RECHECKED = 64  # samples


@dataclass(frozen=True)
class Gate(Displayed):
    """Whether a new model may replace an old one, as `Diff.gate` returns it.

    It is true if it passed, and `print` gives its reasons.

    Attributes:
        verdict: One of "passed", "drop", "at chance" and "too few samples".
        reasons: The verdict and its evidence, as sentences.
        checks: The limits that were not met, real drops first.
        max_drop: The limit on the drop in accuracy.
        max_class_drop: The limit on the drop in any class's recall.

    Examples:
        >>> import boundarylens as bl
        >>> import numpy as np
        >>> x = np.linspace(-1, 1, 200)[:, None]
        >>> found = bl.diff(lambda x: x > 0, lambda x: x > 0.2, (x, x[:, 0] > 0))
        >>> gate = found.gate(max_drop=0.01)
        >>> bool(gate), gate.to_frame()["change"].tolist()
        (False, [-0.1])
    """

    verdict: str
    reasons: list[str]
    checks: list[Check]
    max_drop: float | None
    max_class_drop: float | None

    @property
    def passed(self) -> bool:
        """Whether both models work, and every limit was met."""
        return self.verdict == "passed"

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n".join(self.reasons)

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each limit that was not met. The row for accuracy has no class index."""
        return pd.DataFrame(map(asdict, self.checks), columns=[each.name for each in fields(Check)])


@dataclass(frozen=True, eq=False, repr=False)
class Diff(Changes):
    """What changed from an old model to a new one, as `diff` returns it.

    `print` gives its findings, and a notebook shows its whole page. Samples are identified by their
    position in `samples`.

    Attributes:
        old: The old model's name and predictions.
        new: The new model's name and predictions.
        samples: The samples that both models were asked about.
        baseline: What retraining alone changes, if other seeds were given.
        models: The two loaded models.

    Examples:
        >>> import boundarylens as bl
        >>> import numpy as np
        >>> x = np.linspace(-1, 1, 200)[:, None]
        >>> found = bl.diff(lambda x: x > 0, lambda x: x > 0.2, (x, x[:, 0] > 0))
        >>> found.changed[:3].tolist(), found.to_frame()["regressed"].tolist()
        ([100, 101, 102], [0, 20])
        >>> found.sample_table()["change"].unique().tolist(), found.to_dict()["sample_count"]
        (['regressed'], 200)
        >>> len(found.move_table()), len(found.class_table()), found.looks_reordered()
        (1, 2, False)
    """

    samples: Samples | None = None
    baseline: Retraining | None = None
    models: Sequence[Classifier] = field(default=())

    def _independent_rows(self) -> Array | None:
        return None if self.samples is None else independent_rows(self.samples)

    def _score(self, measure: str, values: Any, interval: Interval) -> Score:
        data = self.samples.fingerprint() if self.samples else ""
        protocol = Protocol(measure, data, samples=np.arange(len(self)), centre="mean")
        names, engines = zip(*((each.name, each.engine) for each in (self.old, self.new)))
        low, high = map(float, interval)
        return Score(
            float(values.mean()), low, high, values, 2 * len(self), protocol, names, engines=engines
        )

    @property
    def bindings(self) -> tuple[Binding, ...]:
        """For the old and the new model, how it was called and how its answers were read."""
        return tuple(each.binding for each in (self.old, self.new) if each.binding)

    @cached_property
    def accuracy_change(self) -> Score:
        """New minus old, as a share, with a paired interval."""
        before, after = (each.predictions == self.labels for each in (self.old, self.new))
        return self._score("accuracy change", after.astype(int) - before, self.accuracy.interval)  # type: ignore[arg-type]

    @cached_property
    def negative_flip_rate(self) -> Score:
        """The share of all the samples that regressed (Yan et al., 2021)."""
        flips = np.isin(np.arange(len(self)), self.regressed).astype(int)
        own = self._originals or self
        ends = (proportion_interval(len(each.regressed), len(each)) for each in (self, own))
        return self._score("negative flip rate", flips, spanning(*ends))  # type: ignore[arg-type]

    @cached_property
    def shifts(self) -> list[Shift]:
        """For the pairs between which most samples moved: a one-way shift, or jitter."""
        return shifts(self)

    def _can_ask_again(self) -> bool:
        """Whether the models are at hand, and still answer as they did."""
        if not (self.models and self.samples):
            return False
        rows = np.unique(np.linspace(0, len(self) - 1, _RECHECKED).astype(int))
        names = self.old.name, self.new.name
        loaded = [each.unbound for each in self.models]
        again = ask_all(
            bind_all(loaded, self.samples, labelled=self.has_labels),
            names,
            self.samples.subset(rows),
            self.has_labels,
        )
        for before, now in zip((self.old, self.new), again):
            if before.logits is None or now.logits is None:
                is_same = np.array_equal(before.predictions[rows], now.predictions)
            else:
                own, theirs = before.logits[rows], now.logits[:, : before.logits.shape[1]]
                own, theirs = (np.nan_to_num(each) for each in (own[:, : theirs.shape[1]], theirs))
                is_same = np.abs(own - theirs).mean() <= COARSE_ROUNDING * np.abs(own).mean()
            if not is_same:
                return False
        return True

    @cached_property
    def region_agreement(self) -> Score | None:
        """The share of a plane through three samples on which the models agree, as in `compare`.

        It queries the models when it is first read. It is None where there are no planes, or if a
        model has been trained further since the diff.
        """
        if not (self.samples and self._can_ask_again()):
            return None
        precision = 0.03 if are_heavy(self.models) else 0.01
        groups = {each.name: [model] for each, model in zip((self.old, self.new), self.models)}
        try:
            samples = for_blending(self.models, self.samples)
            return compare(groups, samples, precision, "any", 0, self.has_labels).score(0, 1)
        except BoundaryLensError:  # text, or a model that takes only valid inputs
            return None

    @property
    def findings(self) -> list[str]:
        """The main changes, as sentences."""
        seeds = [say.against_retraining(self, self.baseline)] if self.baseline else []
        guesses = [d.text for d in doubts(self) if not d.lacks_samples] if self.has_labels else []
        return [say.headline(self), *guesses, *say.details(self, self.shifts), *seeds]

    def __repr__(self) -> str:
        return "\n".join(self.findings)

    @checked
    def gate(
        self,
        max_drop: float | None = None,
        max_class_drop: float | None = None,
        *,
        classes: Sequence[ClassRef] | None = None,
    ) -> Gate:
        """Decide whether the new model may replace the old one.

        The gate passes only if both models beat chance, and the 95 % intervals rule out a drop
        larger than each limit. It can therefore also fail because there are too few samples to
        tell.

        Args:
            max_drop: The largest acceptable drop in accuracy, as a share. 0.01 is one percentage
                point.
            max_class_drop: The largest acceptable drop in the recall of any one class, as a share.
            classes: The classes that `max_class_drop` applies to, as names or indices. By default
                it applies to all, and a class without samples fails it.

        Returns:
            A `Gate`, which is true if it passed.

        Examples:
            >>> import boundarylens as bl
            >>> import numpy as np
            >>> x = np.linspace(-1, 1, 200)[:, None]
            >>> found = bl.diff(lambda x: x > 0, lambda x: x > 0.2, (x, x[:, 0] > 0))
            >>> found.gate(max_drop=0.01).verdict, found.gate(max_drop=0.2).verdict
            ('drop', 'passed')
        """
        check_limit("max_drop", max_drop)
        check_limit("max_class_drop", max_class_drop)
        if max_drop is None and max_class_drop is None:
            raise BoundaryLensError("a gate needs a limit; pass max_drop, max_class_drop or both")
        if classes is not None and (max_class_drop is None or not len(classes)):
            raise BoundaryLensError(
                "--classes (classes=) names the classes that --max-class-drop applies to; "
                "give both, with at least one class"
            )
        chosen = None if classes is None else [class_index(c, self.class_names) for c in classes]
        which = listing(self.class_names[c] for c in chosen) if chosen else "any class"
        limits = {"accuracy": max_drop, f"the recall of {which}": max_class_drop}
        checks, unproven = failed_checks(self, max_drop, max_class_drop, chosen), doubts(self)
        ruled_out = " or ".join(
            f"{100 * v:g} point{'s' * (v != 0.01)} in {k}"
            for k, v in limits.items()
            if v is not None
        )
        reasons = [f"The gate passes: the samples rule out a drop of more than {ruled_out}."]
        verdict = verdict_of(checks, unproven)
        if verdict != "passed":
            reasons = [f"The gate fails, because {_CAUSES[verdict]}.", *(d.text for d in unproven)]
            reasons += [*say.verdicts(self, checks, self.shifts), *say.copies(self)]
        return Gate(verdict, reasons, checks, max_drop, max_class_drop)

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each class, with its recall and precision and the change in each."""
        return self.class_table()

    def sample_table(self) -> pd.DataFrame:
        """Return a row for each changed prediction, with the sample's source row and its file."""
        table, samples = super().sample_table(), self.samples
        rows = table["index"] if samples is None else samples.rows[self.changed]
        files = None if samples is None or samples.files is None else samples.files[self.changed]
        return table.assign(row=rows, file=files)

    @checked
    def to_dict(self, gate: Gate | None = None) -> dict[str, Any]:
        """Return the numbers as the JSON file has them.

        The region agreement is included only after `region_agreement` has been read.

        Args:
            gate: A verdict from the `gate` method, to include.
        """

        def numbers(score: Score | None) -> Any:
            return score and {key: getattr(score, key) for key in ("value", "low", "high")}

        judged = ("accuracy_change", "negative_flip_rate")
        shown = ("kind", "crossed", "returned", "size", "interval", "jitter")
        return json_ready(
            {
                **{"format": "boundarylens-diff", "version": 1},
                **{"old": self.old.name, "new": self.new.name, "sample_count": len(self)},
                "engines": [self.old.engine, self.new.engine],
                "bindings": list(map(str, self.bindings)),
                "findings": self.findings,
                "gate": None if gate is None else asdict(gate) | {"passed": gate.passed},
                **{k: numbers(getattr(self, k)) if self.has_labels else None for k in judged},
                "region_agreement": numbers(vars(self).get("region_agreement")),
                "baseline": self.baseline and asdict(self.baseline),
                "classes": self.class_table().to_dict("records"),
                "moves": self.move_table().to_dict("records"),
                "shifts": [
                    {"classes": [self.class_names[c] for c in each.classes]}
                    | {key: getattr(each, key) for key in shown}
                    for each in self.shifts
                ],
                "samples": self.sample_table().to_dict("records"),
            }
        )

    @checked
    def save(self, path: PathLike, *, gate: Gate | None = None) -> None:
        """Write the diff to a file.

        Args:
            path: The file to write. It ends in .html for a page, .md for a pull request, .csv for
                the changed samples, or .json for the numbers.
            gate: A verdict from the `gate` method, to include.

        Examples:
            >>> import boundarylens as bl
            >>> import numpy as np
            >>> x = np.linspace(-1, 1, 200)[:, None]
            >>> found = bl.diff(lambda x: x > 0, lambda x: x > 0.2, (x, x[:, 0] > 0))
            >>> found.save("diff.md", gate=found.gate(max_drop=0.01))
        """
        suffix = check_suffix(path, FORMATS)
        if suffix == ".csv":
            table = self.sample_table()
            write_csv(path, list(table), table.to_numpy(object).tolist())
        elif suffix == ".json":
            _ = self.region_agreement
            write_json(path, self.to_dict(gate))
        else:
            from boundarylens.analysis.diff_pages import (  # they need matplotlib
                as_html,
                as_markdown,
            )

            write_bytes(path, (as_html if suffix == ".html" else as_markdown)(self, gate).encode())

    def _repr_html_(self) -> str:
        from boundarylens.analysis.diff_pages import as_html
        from boundarylens.report.markup import framed

        return framed(as_html(self, None))


@checked
def diff(old: Any, new: Any, samples: Any, *, baseline: Any = None) -> Diff:
    """Find what changed from an old model to a new one on the same samples.

    Args:
        old: The model in use, as anything that `load_model` takes.
        new: The model that may replace it. The two models' classes are matched by name.
        samples: Anything that `load_data` takes, of which the test split is used. Inputs without
            labels work too, but then only the changed predictions are listed.
        baseline: One or more other seeds of the old model. They show how much retraining alone
            changes.

    Returns:
        A `Diff`. Its `gate` method says whether the new model may replace the old.

    Examples:
        >>> import boundarylens as bl
        >>> import numpy as np
        >>> x = np.linspace(-1, 1, 200)[:, None]
        >>> found = bl.diff(lambda x: x > 0, lambda x: x > 0.2, (x, x[:, 0] > 0))
        >>> len(found.regressed), found.accuracy_change.value
        (20, -0.1)
    """
    old, new = load_model(old), load_model(new)
    bare = unlabelled(samples, inputs=[*(old.fitted_columns or ()), *(new.fitted_columns or ())])
    return diff_of(old, new, bare or load_data(samples).held_out, bare is None, baseline)


@recomputed
def diff_of(old: Any, new: Any, samples: Samples, labelled: bool, baseline: Any) -> Diff:
    seeds = (
        baseline if isinstance(baseline, list | tuple) else [] if baseline is None else [baseline]
    )
    models = bind_all(
        [load_model(each) for each in (old, new, *seeds)],
        samples,
        labelled=labelled,
        purpose="replacing",
    )
    samples = for_showing(models, samples)
    names = [model.name for model in models]
    if names[0] == names[1]:
        names[:2] = f"the old {names[0]}", f"the new {names[0]}"
    first, second, *others = ask_all(models, distinct_names(names), samples, labelled)
    retraining = None
    if others:
        rows = independent_rows(samples)
        own, rival, *others = (answers_at(each, rows) for each in (first, second, *others))
        retraining = against_seeds(Changes(own, rival), others)
    return Diff(first, second, samples, retraining, models[:2])
