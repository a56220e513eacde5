"""The flags that several verbs share."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, Token

from boundarylens.characters import printable
from boundarylens.errors import BoundaryLensError, explained, unknown


def _number(_: type, tokens: Sequence[Token]) -> float:
    """The parser would read "null" or "None", as from an unset CI variable, as no limit at all."""
    try:
        return float(tokens[0].value)
    except ValueError:
        raise ValueError(f"a limit is a number, not {tokens[0].value!r}.") from None


Limit = Annotated[float | None, Parameter(converter=_number)]
MANY = Parameter(consume_multiple=True)
Out = Annotated[Path, Parameter(name=["--out", "-o"])]
Json = Annotated[bool, Parameter(help="Print the result as JSON.")]
Models = Annotated[
    list[str],
    Parameter(
        name="MODEL",
        help="A zoo name or file.py:factory (with --weights), a model file, timm:name, "
        "hf:org/name, RUN, RUN@40, RUN@99.5% or RUN@best. It can carry its own options, as in "
        "resnet20,weights=a.th,mean=0.5/0.5/0.5.",
    ),
]


@Parameter(name="*", group="Model")
@dataclass(frozen=True)
class ModelFlags:
    weights: str | None = None
    """A weights file, or a run."""
    mean: Annotated[list[float] | None, MANY] = None
    """Subtracted from the inputs: one value for each channel."""
    std: Annotated[list[float] | None, MANY] = None
    """Divides the inputs: one value for each channel."""
    head: str | None = None
    """The name of the final layer, if it cannot be found."""
    output: str | None = None
    """What the model returns: logits, probabilities or labels."""
    threshold: float | None = None
    """The probability from which a model of two classes predicts its second one."""
    scores: str | None = None
    """Which of a model's several outputs holds its class scores: a key or a position."""
    width: float | None = None
    """A zoo network's width."""
    device: str = "auto"
    """auto, cpu, cuda, cuda:N or mps."""
    dtype: str | None = None
    """Run in float32, bfloat16 or float16."""
    allow_pickle: bool = False
    """Load pickled files, which can run code."""
    cache: str | None = None
    """A folder that keeps the model's answers for each sample, for later commands."""

    def given(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not None}

    def load(self, source: str) -> Any:
        from boundarylens.models.load import load_model

        if self.output and Path(self.output).suffix:
            raise BoundaryLensError("--output is the model's kind of output; name a file with -o")
        return load_model(source, **self.given())

    def source(self, text: str) -> Any:
        """A bare run or stored outputs as they are, since they need no model; else a model."""
        from boundarylens.inquiry.stored_outputs import names_outputs
        from boundarylens.runs.run import names_run, open_reference

        if names_run(text):  # one of the user's own architecture has no model for a flag to change
            is_stored = not open_reference(text)[0].manifest["architecture"]
            is_bare = (is_stored and self.threshold is None) or self == ModelFlags()
            return text if is_bare else self.load(text)
        if not names_outputs(text):
            return self.load(text)
        is_bare = self.threshold is None or "threshold=" in text
        return text if is_bare else f"{text},threshold={self.threshold}"


@Parameter(name="*", group="Data")
@dataclass(frozen=True)
class DataFlags:
    data: str | None = None
    """A name (cifar10, cifar100, mnist, fashion-mnist), a folder or a file. A run has its own."""
    label: str | None = None
    """A table's label column."""
    layout: str | None = None
    """NCHW, NHWC, or raw for arrays that are not images."""
    image_size: int | None = None
    """The side to which image files are brought."""
    class_names: Annotated[list[str] | None, MANY] = None
    """A name for each class, in order."""
    metadata: Annotated[list[str] | None, MANY] = None
    """Columns that describe the samples, as in site +age (+ keeps it an input), or a CSV file."""

    def load(self) -> Any:
        from boundarylens.data.load import load_data

        if self.metadata and self.data is None:
            raise BoundaryLensError("--metadata describes the samples of --data; pass that too")
        options = asdict(self)
        return None if (source := options.pop("data")) is None else load_data(source, **options)

    def split(self, name: str | None, models: list[Any]) -> Any:
        """The named split, or the held-out one, of --data or else of the first run."""
        stored = (model.origin[0].data for model in models if model.origin)
        if (data := self.load() or next(stored, None)) is None:
            raise BoundaryLensError("there are no samples to use; pass --data")
        splits = {key: each for key, each in vars(data).items() if each is not None}
        if name is not None and name not in splits:
            raise unknown("split", name, splits)
        return splits[name] if name else data.held_out


def allowed_change(text: str) -> tuple[str, Any]:
    """
    >>> allowed_change("age=up"), allowed_change("term=..60"), allowed_change("home=rent,own")
    (('age', 'up'), ('term', (None, 60.0)), ('home', ['rent', 'own']))
    """
    column, equals, rule = text.partition("=")
    remedy = "write COLUMN=up, COLUMN=down, COLUMN=LOW..HIGH or COLUMN=A,B"
    if not (equals and rule):
        raise BoundaryLensError(f"cannot use --allowed {text}; {remedy}")
    if ".." not in rule:
        return column, rule if rule in ("up", "down") else rule.split(",")
    with explained(f"cannot use --allowed {text}", remedy):
        low, high = (float(end) if end else None for end in rule.split(".."))
    return column, (low, high)


def class_reference(text: str, names: tuple[str, ...]) -> int:
    """A name first, and then an output index."""
    from boundarylens.data.classes import class_index, find_name, name_index

    is_index = text.isdecimal() and find_name(text, name_index(names)) is None
    return class_index(int(text) if is_index else text, names)


def print_lines(*lines: object) -> None:
    """Names come from the user's data, and must not steer the terminal."""
    print(printable("\n".join(map(str, lines))))


def print_json(value: Any) -> None:
    import json

    from boundarylens.files import json_ready

    print(json.dumps(json_ready(value), indent=1))


def print_table(header: list[str], rows: list[list[str]]) -> None:
    """A cell wraps only between its words. Where that leaves too little room, rows become lists."""
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table

    console = Console(markup=False, highlight=False, emoji=False)
    header, *rows = ([*map(printable, line)] for line in (header, *rows))
    columns = [[each.split() or [""] for each in cells] for cells in zip(header, *rows)]
    least = [max(cell_len(word) for words in cells for word in words) for cells in columns]
    needed = sum(least) + 2 * (len(least) - 1)
    if console.is_terminal and needed > console.width:
        for row in rows:
            first, *rest = (f"{name}: {cell}".removeprefix(": ") for name, cell in zip(header, row))
            print(first, *rest, sep="\n  ")
        return
    most = [max(cell_len(" ".join(words)) for words in cells) for cells in columns]
    width = console.width if console.is_terminal else max(160, needed)
    while sum(most) + 2 * (len(most) - 1) > width:
        most[max(range(len(most)), key=lambda n: most[n] - least[n])] -= 1
    table = Table(box=None, pad_edge=False)
    for name, own in zip(header, most):
        table.add_column(name, width=own)
    for row in rows:
        table.add_row(*row)
    console.width = width
    console.print(table)


def percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.2f} %"
