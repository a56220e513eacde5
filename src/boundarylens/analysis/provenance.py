"""What it takes to repeat an analysis: its command, data, models and versions."""

import platform
import sys
from collections.abc import Mapping, Sequence

import numpy as np

from boundarylens.environment import COMMAND
from boundarylens.inquiry.subjects import Subject
from boundarylens.report.privacy import shown_command
from boundarylens.version import __version__

_LIBRARIES = (
    *("numpy", "scipy", "torch", "onnxruntime", "timm", "transformers"),
    *("sklearn", "xgboost", "lightgbm", "catboost"),
)


def provenance(subjects: Sequence[Subject], options: Mapping[str, object]) -> dict[str, str]:
    """`options` are the keyword arguments of `analyze`."""
    names = ", ".join(each.name for each in subjects)
    keywords = ", ".join(f"{key}={value!r}" for key, value in options.items())
    return {
        "command": shown_command(COMMAND.get())
        or f"boundarylens.analyze({keywords}) in Python, on {names}",
        "data": _data(subjects[0]),
        "boundarylens": __version__,
        **{key: str(value) for key, value in options.items()},
        "python": platform.python_version(),
        **{name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules},
    }


def _data(subject: Subject) -> str:
    titles = {"train": "training " * (len(subject.measured) > 1), "test": "test "}
    counts = " and ".join(f"{len(e):,} {titles[k]}samples" for k, e in subject.measured.items())
    text = f"{counts} in {np.count_nonzero(subject.held_out.counts):,} classes"
    if subject.whole:
        text += f", the first a sample of {len(subject.whole.train):,}"
    text = text if subject.is_labelled else f"{counts} without labels"
    if subject.data is None:
        return text
    samples = subject.data.held_out
    shape = f" of shape {' x '.join(map(str, samples.shape))}" if samples.shape else ""
    return f"{text}; {samples.kind} inputs{shape}; fingerprint {samples.fingerprint()}"
