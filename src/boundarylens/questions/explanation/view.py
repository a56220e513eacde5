"""The part of a report that explains its worst errors."""

from collections.abc import Mapping

import numpy as np

from boundarylens.questions.explanation.figure import captioned
from boundarylens.questions.explanation.result import Explanation
from boundarylens.questions.explanation.worst_errors import WorstErrors
from boundarylens.report import markup
from boundarylens.report.payload import Payload
from boundarylens.results.wording import rounded


def view(found: Mapping[int, WorstErrors], _: Payload) -> markup.Html:
    scopes: dict[int, markup.Scope] = {
        number: {"models": [number], "split": each.split, "last": True}
        for number, each in found.items()
    }
    explanations = (
        (scopes[number] | {"pair": pair}, _explanation(each))
        for number, own in found.items()
        for pair, each in own.explanations.items()
    )
    tables = ((scopes[number], _by_class(own)) for number, own in found.items() if own.by_class)
    return markup.joined(map(markup.scoped, (explanations, tables)))


def _by_class(found: WorstErrors) -> markup.Html:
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
    return markup.table(header, rows, "The distance to the nearest boundary, by class")


def _explanation(explanation: Explanation) -> markup.Html:
    title = "Why it makes its worst error in a pair"
    which = "Of the errors between these two classes, this is the one whose predicted class is "
    which += "furthest ahead."
    if explanation.evidence.prediction == explanation.evidence.label:
        title, which = "Its closest call", "It makes no error, and is least sure of this sample."
    command = "The command boundarylens explain does the same for any model and sample."
    return markup.joined(
        [
            markup.tag("h3", title, class_="view"),
            markup.note(f"{which} {command}"),
            markup.tag("ul", markup.list_items(explanation.findings), class_="sentences"),
            captioned(explanation.evidence, explanation.title),
        ]
    )
