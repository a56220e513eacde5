"""The part of a report that explains its worst errors."""

import numpy as np

from boundarylens.analysis.effort import Effort
from boundarylens.analysis.explain import Explanation, explained
from boundarylens.analysis.subjects import Subject
from boundarylens.embedding.interference import Pair
from boundarylens.embedding.pair_map import logit_gap
from boundarylens.errors import BoundaryLensError
from boundarylens.measures.boundary_distance import STEPS
from boundarylens.report import markup
from boundarylens.report.content import InputContent, ModelContent, Section
from boundarylens.report.privacy import shown_files
from boundarylens.results.intervals import median_interval

PEERS = 10


def sections(
    subject: Subject, content: ModelContent, inputs: InputContent, effort: Effort
) -> list[Section]:
    """For the first model: the worst error of each leading pair, and its distances by class."""
    model, samples, data = subject.classifier, subject.held_out_samples, subject.data
    if model is None or samples is None or data is None:
        return []
    held_out, explanations = subject.held_out, dict[Pair, Explanation]()
    train = data.train if data.test else None
    known = subject.measured["train"] if len(subject.measured["train"]) == len(data.train) else None
    for a, b in content.ranked[: effort.followed_pairs]:
        rows = held_out.rows((a, b))
        rows = rows[held_out.predictions[rows] == a + b - held_out.labels[rows]]
        if len(rows):
            row = int(rows[np.abs(logit_gap(held_out, (a, b), rows)).argmax()])
            title = f"{'Test sample' if train else 'Sample'} {held_out.indices[row]}"
            try:
                explanations[a, b] = explained(
                    model, samples, row, train, known, title, peers=PEERS, steps=STEPS
                )
            except BoundaryLensError as error:
                subject.notes.append(f"{title} is not explained: {error}.")
    by_class = {}
    if score := inputs.scores.get("boundary_distance", {}).get(subject.name):
        labels = held_out.labels[score.protocol.samples]
        for index in np.unique(labels):
            values = score.values[labels == index]
            low, high = median_interval(values)
            by_class[held_out.class_names[index]] = {
                "count": len(values),
                "median": np.median(values),
                "low": low,
                "high": high,
            }

    scope: markup.Scope = {"models": [0], "split": subject.held_out_split, "last": True}

    def explanations_view() -> markup.Html:
        return markup.scoped(
            (scope | {"pair": pair}, _explanation(each)) for pair, each in explanations.items()
        )

    def distances_view() -> markup.Html:
        rows = [
            [
                name,
                row["count"],
                f"{row['median']:.3g}",
                f"{row['low']:.3g} to {row['high']:.3g}"
                if np.isfinite(row["low"])
                else "too few samples",
            ]
            for name, row in sorted(by_class.items(), key=lambda item: item[1]["median"])
        ]
        header = ["Class", "Samples measured", "Median distance, at most", "95 % interval"]
        title = "The distance to the nearest boundary, by class"
        return markup.scoped([(scope, markup.table(header, rows, title))] if rows else [])

    files = shown_files(samples.files)
    numbers = {
        "explanations": [
            each.to_dict() | {"file": None if files is None else files[each.evidence.index]}
            for each in explanations.values()
        ],
        "boundary_distance_by_class": by_class,
    }
    if not (explanations or by_class):
        return []
    return [
        Section("errors", lambda: markup.joined([explanations_view(), distances_view()]), numbers)
    ]


def _explanation(explanation: Explanation) -> markup.Html:
    return markup.joined(
        [
            markup.tag("h3", "Why it makes its worst error in a pair", class_="view"),
            markup.note(
                "This is the error of which the model is surest. The command boundarylens explain "
                "does the same for any model and sample."
            ),
            markup.tag("ul", markup.list_items(explanation.findings), class_="sentences"),
            explanation._figure(),
        ]
    )
