"""The curves as the page takes them. report/assets/threshold.js draws them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from boundarylens.questions.threshold.curve import Curve
from boundarylens.questions.threshold.tradeoffs import FEWEST, Tradeoffs
from boundarylens.report.markup import Html
from boundarylens.report.payload import Payload
from boundarylens.results.wording import class_words


def view(models: Sequence[Tradeoffs | None], page: Payload) -> Html:
    page.data["thresholds"] = [each and _model(each, page) for each in models]
    page.notes += [
        f"{each.name}: the threshold's curves leave out {each.left_out:,} of the classes, which "
        f"have the fewest errors or under {FEWEST} samples. `boundarylens threshold` takes any."
        for each in models
        if each and each.left_out
    ]
    return Html(Path(__file__).with_suffix(".html").read_text("utf-8"))


def gist(models: Sequence[Tradeoffs | None]) -> dict[int, str]:
    def sentence(found: Tradeoffs) -> str:
        curve = found.curves[0]
        now, name = curve.outcome(None), class_words(found.class_names)[curve.index]
        return (
            f"As it is, {found.name} misses {now.missed:,} of the {now.members:,} samples of "
            f"{name}, and wrongly includes {now.false:,} others."
        )

    return {number: sentence(each) for number, each in enumerate(models) if each}


def _model(found: Tradeoffs, page: Payload) -> dict[str, Any]:
    return {
        "split": found.split,
        "threshold": found.threshold,
        "isBinary": found.outputs == 2,
        "needsLogits": found.needs_logits,
        "curves": [_curve(found, each, page) for each in found.curves],
    }


def _curve(found: Tradeoffs, curve: Curve, page: Payload) -> dict[str, Any]:
    levels, positions = found.maps.get(curve.index), range(len(curve.thresholds))
    bins = curve.calibration()[["probability", "share", "share_low", "share_high"]]
    return {
        "index": curve.index,
        "name": class_words(found.class_names)[curve.index],
        "thresholds": curve.thresholds,
        "settings": [found.setting(curve, n) for n in positions] if found.outputs == 2 else None,
        "counts": page.packer.array(curve.counts, "uint32"),
        "calibration": bins.to_numpy().round(5),
        "map": None
        if levels is None
        else {"columns": levels.shape[1], "levels": page.packer.array(levels, "uint8")},
    }
