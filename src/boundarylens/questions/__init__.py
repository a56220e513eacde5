"""A folder for each question that a user asks, with its method, result, sentences and view."""

from typing import Any

from boundarylens.questions import (
    causes,
    changes,
    confusion,
    cues,
    drift,
    explanation,
    groups,
    health,
    labels,
    leaks,
    overview,
    regions,
    threshold,
)
from boundarylens.questions.definition import Question

# In the order of the page.
QUESTIONS: list[Question[Any]] = [
    overview.QUESTION,
    health.QUESTION,
    confusion.QUESTION,
    groups.QUESTION,
    explanation.QUESTION,
    causes.QUESTION,
    threshold.QUESTION,
    cues.QUESTION,
    labels.QUESTION,
    leaks.QUESTION,
    drift.QUESTION,
    changes.QUESTION,
    regions.QUESTION,
]
