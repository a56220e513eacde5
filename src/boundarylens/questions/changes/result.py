"""`diff`, and the Diff that it returns."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import pandas as pd

from boundarylens.arguments import checked
from boundarylens.classifier import Classifier
from boundarylens.classifier.binding import bind_all
from boundarylens.data.classes import ClassRef, class_index
from boundarylens.data.load import load_data
from boundarylens.data.samples import Samples
from boundarylens.data.unlabelled import unlabelled
from boundarylens.errors import BoundaryLensError, listing
from boundarylens.files import (
    PathLike,
    check_suffix,
    json_ready,
    write_bytes,
    write_csv,
    write_json,
)
from boundarylens.limits import check_limit
from boundarylens.models.load import load_model
from boundarylens.planes.columns import for_showing
from boundarylens.questions.changes import findings as say
from boundarylens.questions.changes import group_findings
from boundarylens.questions.changes.answers import ask_all, evidence_rows
from boundarylens.questions.changes.changes import Changes, answers_at
from boundarylens.questions.changes.checkpoints import Moment
from boundarylens.questions.changes.compared import Compared
from boundarylens.questions.changes.gate import (
    Check,
    Gate,
    doubts,
    failed_checks,
    in_points,
    metadata_to_check,
    verdict_of,
)
from boundarylens.questions.changes.group_checks import group_checks
from boundarylens.questions.changes.planes import planes_through_changes, region_agreement
from boundarylens.questions.changes.replacing import answer
from boundarylens.questions.changes.retraining import against_seeds
from boundarylens.questions.changes.view import as_html, as_markdown
from boundarylens.recomputing import recomputed
from boundarylens.report.markup import framed
from boundarylens.results.scores import Score
from boundarylens.results.wording import distinct_names

FORMATS = (".html", ".md", ".csv", ".json")
_CAUSES = {
    "drop": "there is a real drop",
    "at chance": "a model is no better than chance",
    "too few samples": "the samples are too few",
}


@dataclass(frozen=True, eq=False, repr=False)
class Diff(Compared):
    """What changed from an old model to a new one, as `diff` returns it.

    `print` gives its findings, and a notebook shows its whole page. Samples are identified by their
    position in `samples`.

    Attributes:
        old: The old model's name and predictions.
        new: The new model's name and predictions.
        samples: The samples that both models were asked about.
        baseline: What retraining alone changes, if other seeds were given.
        region_agreement: The share of a plane through three samples on which the models agree, as
            in `compare`. It is None for text, and with `planes=False`.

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

    @property
    def answer(self) -> str:
        """Whether the new model may replace the old by usual limits: "yes", "no" or "cannot tell".

        For limits of your own, use `gate`.
        """
        return answer(self).word

    @property
    def findings(self) -> list[str]:
        """The answer and the main changes, as sentences."""
        return say.sentences(self)

    def __repr__(self) -> str:
        return "\n".join(self.findings)

    @checked
    def gate(
        self,
        max_drop: float | None = None,
        max_class_drop: float | None = None,
        max_group_drop: float | None = None,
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
            max_group_drop: The largest acceptable drop in any group's accuracy, and in its recall
                of any class. The groups are the values or bins of each column of the samples'
                metadata, and of each two columns. A group too small to settle the limit fails the
                gate only on a clear drop, and is otherwise listed as unchecked.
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
        check_limit("max_group_drop", max_group_drop)
        if max_drop is None and max_class_drop is None and max_group_drop is None:
            raise BoundaryLensError(
                "a gate needs a limit; pass max_drop, max_class_drop or max_group_drop"
            )
        if classes is not None and (max_class_drop is None or not len(classes)):
            raise BoundaryLensError(
                "--classes (classes=) names the classes that --max-class-drop applies to; "
                "give both, with at least one class"
            )
        chosen = None if classes is None else [class_index(c, self.class_names) for c in classes]
        which = listing(self.class_names[c] for c in chosen) if chosen else "any class"
        limits = {"accuracy": max_drop, f"the recall of {which}": max_class_drop}
        checks, unproven = failed_checks(self, max_drop, max_class_drop, chosen), doubts(self)
        unchecked, total = list[Check](), 0
        if max_group_drop is not None:
            found, total = group_checks(self, metadata_to_check(self.ids), max_group_drop)
            unchecked = [each for each in found if each.verdict == "unchecked"]
            checks += [each for each in found if each.verdict != "unchecked"]
            checks.sort(key=lambda each: each.verdict != "drop")
            if settled := total - len(unchecked):
                limits[f"{settled:,} checks of the groups' accuracy and recall"] = max_group_drop
        ruled_out = " or ".join(
            f"{in_points(v)} in {k}" for k, v in limits.items() if v is not None
        )
        reasons = [f"The gate passes: the samples rule out a drop of more than {ruled_out}."]
        reasons = reasons if ruled_out else ["The gate passes, as no group shows a clear drop."]
        verdict = verdict_of(checks, unproven)
        if verdict != "passed":
            reasons = [f"The gate fails, because {_CAUSES[verdict]}.", *(d.text for d in unproven)]
            reasons += [*say.verdicts(self, checks, self.shifts), *say.copies(self)]
        reasons += group_findings.unchecked(unchecked, total, self.class_names)
        given = max_drop, max_class_drop, max_group_drop
        return Gate(verdict, reasons, checks, *given, unchecked, total)

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each class, with its recall and precision and the change in each."""
        return self.class_table()

    @checked
    def to_dict(self, gate: Gate | None = None) -> dict[str, Any]:
        """Return the numbers as the JSON file has them.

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
                "epochs": [each and each.epoch for each in self.moments],
                "answer": answer(self, gate).word,
                "findings": say.sentences(self, gate),
                "gate": None if gate is None else asdict(gate) | {"passed": gate.passed},
                **{k: numbers(getattr(self, k)) if self.has_labels else None for k in judged},
                "region_agreement": numbers(self.region_agreement),
                "baseline": self.baseline and asdict(self.baseline),
                "classes": self.class_table().to_dict("records"),
                "moves": self.move_table().to_dict("records"),
                "shifts": [
                    {"classes": [self.class_names[c] for c in each.classes]}
                    | {key: getattr(each, key) for key in shown}
                    for each in self.shifts
                ],
                "groups": [each.to_dict() for each in self.groups] if self.has_labels else None,
                "ranking": self.ranking and asdict(self.ranking),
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
            write_json(path, self.to_dict(gate))
        else:
            write_bytes(path, (as_html if suffix == ".html" else as_markdown)(self, gate).encode())

    def _repr_html_(self) -> str:
        return framed(as_html(self, None))


@checked
def diff(old: Any, new: Any, samples: Any, *, baseline: Any = None, planes: bool = True) -> Diff:
    """Find what changed from an old model to a new one on the same samples.

    Args:
        old: The model in use, as anything that `load_model` takes.
        new: The model that may replace it. The two models' classes are matched by name.
        samples: Anything that `load_data` takes, of which the test split is used. Inputs without
            labels work too, but then only the changed predictions are listed.
        baseline: One or more other seeds of the old model. They show how much retraining alone
            changes.
        planes: Whether to ask the models about planes through the samples too, for
            `region_agreement` and the page's pictures. Without them it takes one pass of each.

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
    seeds = baseline if isinstance(baseline, list | tuple) else [baseline] * (baseline is not None)
    models, given = [old, new, *map(load_model, seeds)], bare or load_data(samples).held_out
    return diff_of(models, given, labelled=bare is None, agreement=planes, pictures=planes)


@recomputed
def diff_of(
    loaded: Sequence[Classifier],
    samples: Samples,
    *,
    labelled: bool,
    agreement: bool,
    pictures: bool,
) -> Diff:
    """The old model, the new one, and other seeds of the old."""
    models = bind_all(loaded, samples, labelled=labelled, purpose="replacing")
    samples, names = for_showing(models, samples), [model.name for model in models]
    if names[0] == names[1]:
        names[:2] = f"the old {names[0]}", f"the new {names[0]}"
    first, second, *others = ask_all(models, distinct_names(names), samples, labelled)
    rows, retraining = evidence_rows(models, samples), None
    if others:
        own, rival, *others = (answers_at(each, rows) for each in (first, second, *others))
        retraining = against_seeds(Changes(own, rival), others)
    found = Diff(first, second, rows, ids=samples.ids, samples=samples, baseline=retraining)
    return replace(
        found,
        moments=(Moment.of(loaded[0].origin), Moment.of(loaded[1].origin)),
        region_agreement=region_agreement(models[:2], samples, found) if agreement else None,
        planes=planes_through_changes(models[:2], samples, found) if pictures else (),
    )
