"""The command line: one small module for each verb, which parses, calls and prints.

Each verb imports the library inside its function, so that --help stays quick.
"""

import io
import logging
import os
import shlex
import sys
import traceback
import warnings
from collections.abc import Sequence
from contextvars import copy_context
from typing import Annotated, Any

from boundarylens.characters import printable
from boundarylens.cli.heap import retain_heap
from boundarylens.cli.paths import protect_inputs
from boundarylens.environment import (
    ACCELERATE_VARIABLE,
    BLAS_VARIABLES,
    COMMAND,
    collecting_seldom,
    environment,
)
from boundarylens.errors import BoundaryLensError, BoundaryLensWarning
from boundarylens.interrupts import intercepted
from boundarylens.version import __version__

DEBUG_VARIABLE = "BOUNDARYLENS_DEBUG"
_VERBS = {
    "demo": "Train two small networks on bundled data, and report on them.",
    "analyze": "Write a report on one or more models or runs.",
    "explore": "Serve the report with the models behind it, to ask about any sample.",
    "diff": "Show what changed between two models, or gate a release on it.",
    "explain": "Explain one prediction, with its neighbours and its nearest boundary.",
    "flips": "Find the smallest change that gives each row or text another class.",
    "map": "Draw the boundary between two classes, or animate it over a run.",
    "plane": "Draw the decision regions between three samples.",
    "compare": "Measure how far models draw the same regions.",
    "labels": "List the labels that are most likely to be wrong.",
    "threshold": "Suggest a threshold for a cost ratio or a wanted recall.",
    "cues": "List what each class rests on, and say which cues are shortcuts.",
    "drift": "Find whether new data has moved, and the accuracy to expect on it.",
    "groups": "Find the groups of samples on which a model fails.",
    "train": "Start or resume a run.",
    "import": "Turn a folder of checkpoints into a run.",
    "study": "Train and measure a grid of runs, and test its claims.",
    "measures": "List the scores that a report or a study can have.",
    "info": "Show what a run or a study holds.",
}


def _app() -> Any:
    from cyclopts import App, Parameter  # here, where Ctrl-C is already handled

    app = App(
        name="boundarylens",
        help="Show and measure a classifier's decision boundaries.",
        version=__version__,
        default_parameter=Parameter(negative=()),
        help_format="plaintext",
        result_action="return_value",
    )
    app.meta.suppress_keyboard_interrupt = False  # or it would call sys.exit itself
    for position, (verb, summary) in enumerate(_VERBS.items()):
        module = "importing" if verb == "import" else verb
        app.command(f"boundarylens.cli.{module}:run", name=verb, help=summary, sort_key=position)

    @app.meta.default
    def launch(
        *tokens: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
        no_accelerate: Annotated[
            bool, Parameter(help="Run each model itself, never a faster copy.")
        ] = False,
    ) -> Any:
        words = ["boundarylens", *["--no-accelerate"] * no_accelerate, *tokens]
        COMMAND.set(shlex.join(words))
        verb, given, _ = app.parse_args(tokens, exit_on_error=False, print_error=False)
        protect_inputs(given.arguments)
        variables = {name: os.environ.get(name, value) for name, value in BLAS_VARIABLES.items()}
        with environment(variables | ({ACCELERATE_VARIABLE: "0"} if no_accelerate else {})):
            return verb(*given.args, **given.kwargs)

    return app


def _run(arguments: Sequence[str] | None) -> int:
    from cyclopts import CycloptsError

    try:
        return _app().meta(arguments, exit_on_error=False, print_error=False) or 0
    except CycloptsError as error:
        raise BoundaryLensError(f"{error} See --help.") from None


def _one_line(prefix: str, message: object) -> None:
    print(printable(f"{prefix}: {' '.join(str(message).split())}"), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 1 for a failed gate or study, 2 for a mistake in the input."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class name that the terminal cannot show
        sys.stdout.reconfigure(errors="backslashreplace")
    retain_heap()
    is_interrupted = False

    def note_ctrl_c() -> bool:
        nonlocal is_interrupted
        is_interrupted = True
        return False

    with warnings.catch_warnings(), collecting_seldom:
        if os.environ.get(DEBUG_VARIABLE):
            logging.basicConfig(level=logging.INFO)
        else:
            warnings.simplefilter("ignore")
        warnings.simplefilter("default", BoundaryLensWarning)
        warnings.showwarning = lambda message, *_, **__: _one_line("warning", message)
        try:
            with intercepted(note_ctrl_c):
                return copy_context().run(_run, arguments)
        except (BoundaryLensError, OSError, MemoryError) as error:
            if os.environ.get(DEBUG_VARIABLE):
                raise
            _one_line("error", error)
            return 130 if is_interrupted else 2
        except KeyboardInterrupt:
            return 130
        except SystemExit as stop:  # no verb exits, and another's status 0 must not pass a gate
            _one_line("error", f"a model's code called sys.exit({stop.code!r}); take that out")
            return 2
        except BaseException:  # a fault of ours must not pass for a failed gate
            if is_interrupted:  # libraries turn Ctrl-C into other errors, as while they load
                return 130
            traceback.print_exc()
            return 3
