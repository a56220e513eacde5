"""The maps, and what every other view needs to know of each model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from boundarylens.questions.overview.payload import overview_payload
from boundarylens.questions.overview.result import Outline
from boundarylens.report import markup
from boundarylens.report.markup import Html
from boundarylens.report.payload import Payload
from boundarylens.results.wording import percent, rounded

_PICTURES = 0.3  # of those that the page has room for, since the hardest samples need theirs


def view(models: Sequence[Outline], page: Payload) -> Html:
    page.data["models"] = [_model(each, page, _PICTURES / len(models)) for each in models]
    bare = [(n, each) for n, each in enumerate(models) if not each.is_labelled]
    maps = Html(Path(__file__).with_suffix(".html").read_text("utf-8"))
    predicted = markup.scoped(({"models": [n]}, _predicted(each)) for n, each in bare)
    title = markup.tag("summary", "What it predicts, and which samples to label first")
    return markup.joined([maps, markup.tag("details", title, predicted) if bare else ""])


def _model(model: Outline, page: Payload, share: float) -> dict[str, Any]:
    """The view of confusions, where there is one, fills in the empty lists."""
    return {
        "name": model.name,
        "classNames": model.class_names,
        "facts": model.facts,
        "splitTitles": model.split_titles,
        "isLabelled": model.is_labelled,
        "overviews": [overview_payload(page, each, share) for each in model.maps],
        **{key: [] for key in ("checkpoints", "pairs", "triples", "forecasts")},
    }


def _predicted(model: Outline) -> Html:
    names, counts = model.class_names, model.predicted
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    rows = ([names[c], f"{counts[c]:,}", percent(counts[c] / counts.sum())] for c in order)
    table = markup.table(["Class", "Samples", "Share"], rows, "What it predicts")
    if (near := model.closest) is None:
        return table
    cards = (
        markup.sample_card(
            near.samples,
            row,
            f"Row {each['row']}",
            f"predicted {each['prediction']}",
            f"{rounded(each['lead'], 2)} logits ahead of {each['runner_up']}",
        )
        for row, each in zip(near.rows, near.records(names))
    )
    title = f"The {len(near.rows)} samples nearest to a boundary, which are the first to label"
    return markup.joined([table, markup.gallery(title, cards, total=int(counts.sum()))])
