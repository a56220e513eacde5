"""What a question is. docs/development.md shows how to add one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from boundarylens.inquiry import Inquiry
from boundarylens.inquiry.budget import Wish
from boundarylens.report.finding import Finding
from boundarylens.report.markup import Html
from boundarylens.report.payload import Payload

Result = TypeVar("Result")

# Steps take their turns in the order of what they tell for their time.
FIRST, CHANGES, DECISIVE, WORST_PAIRS, AFTER_PAIRS, FURTHER_VIEWS, QUERIES, LAST = range(8)


@dataclass(frozen=True)
class Step(Generic[Result]):
    """`work` gives the question's result, in place of any earlier one, or None to leave that.

    It runs only where it `applies`. With a `title`, by which a note names it, it is left out when
    there is no time. One without is quick, or shares out the budget itself.
    """

    work: Callable[[Inquiry], Result | None]
    title: str | None = None
    turn: int = DECISIVE
    applies: Callable[[Inquiry], object] = bool


@dataclass(frozen=True)
class Question(Generic[Result]):
    """Something that a user asks, with all that the analysis, its page and its JSON need for it.

    Its result is a frozen value without models. A false one, or none, means that this input cannot
    answer it, and the page then says what it `needs`. `name` is its place on the page, where it has
    a section and a `tab` unless it stands `within` another's. `numbers` are its keys in the JSON.
    `price` lists its work from the turn QUERIES on, for which time is planned in the list's order.

    `faults` has each kind of fault that it looks for, with what its test needs, as in "a test
    split". `tested` gives those that were tested for every model, whatever the outcome. For data
    without labels, a question that `needs_labels` is not asked.

    Its section opens with the first picture of its `view` and with one sentence for each model:
    the claim of an alarm, or else its `gist`, or else the claim of its first finding.
    """

    name: str
    tab: str
    title: str
    steps: Sequence[Step[Result]]
    numbers: Callable[[Result], Mapping[str, Any]]
    view: Callable[[Result, Payload], Html]
    findings: Callable[[Result], Iterable[Finding]] = lambda _: ()
    gist: Callable[[Result], Mapping[int, str]] = lambda _: {}
    faults: Mapping[str, str] = field(default_factory=dict)
    tested: Callable[[Result], Iterable[str]] = lambda _: ()
    needs: str = ""
    within: str | None = None
    needs_labels: bool = True
    price: Callable[[Inquiry], Mapping[str, Wish]] = lambda _: {}
