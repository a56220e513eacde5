"""The part of a report that explains its worst errors."""

import numpy as np

from boundarylens.questions.explanation.figure import captioned
from boundarylens.questions.explanation.result import Explanation
from boundarylens.questions.explanation.worst_errors import WorstErrors
from boundarylens.report import markup
from boundarylens.report.payload import Payload
from boundarylens.results.wording import rounded


def view(found: WorstErrors, _: Payload) -> markup.Html:
    scope: markup.Scope = {"models": [0], "split": found.split, "last": True}
    explanations = (
        (scope | {"pair": pair}, _explanation(each)) for pair, each in found.explanations.items()
    )
    rows = [
        [
            name,
            row["count"],
            rounded(row["median"]),
            f"{rounded(row['low'])} to {rounded(row['high'])}"
            if np.isfinite(row["low"])
            else "too few samples",
        ]
        for name, row in sorted(found.by_class.items(), key=lambda item: item[1]["median"])
    ]
    header = ["Class", "Samples measured", "Median distance, at most", "95 % interval"]
    table = markup.table(header, rows, "The distance to the nearest boundary, by class")
    return markup.joined(map(markup.scoped, (explanations, [(scope, table)] if rows else [])))


def _explanation(explanation: Explanation) -> markup.Html:
    return markup.joined(
        [
            markup.tag("h3", "Why it makes its worst error in a pair", class_="view"),
            markup.note(
                "Of the errors between these two classes, this is the one whose predicted class is "
                "furthest ahead. The command boundarylens explain "
                "does the same for any model and sample."
            ),
            markup.tag("ul", markup.list_items(explanation.findings), class_="sentences"),
            captioned(explanation.evidence, explanation.title),
        ]
    )
