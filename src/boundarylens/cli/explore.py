"""boundarylens explore"""

import sys
import threading
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from boundarylens.cli.flags import DataFlags, ModelFlags, Models, print_lines


def run(
    models: Models,
    /,
    *,
    port: int = 0,
    no_browser: bool = False,
    out: Annotated[Path, Parameter(name="--marks")] = Path("marks.csv"),
    effort: Literal["quick", "standard", "paper"] = "quick",
    seed: int = 0,
    model: ModelFlags = ModelFlags(),
    data: DataFlags = DataFlags(),
) -> None:
    """Serve the report with the models behind it, to this machine alone, until Ctrl-C.

    Parameters
    ----------
    port
        The port to listen on. By default it is any free one.
    no_browser
        Only print the URL.
    out
        The CSV file that keeps the labels that you mark. It is read again at the next start.
    effort
        How much the report itself measures before the page is served.
    seed
        Decides the report's planes and samples.
    """
    import webbrowser

    from boundarylens.explorer.server import started

    sources, options = [model.source(text) for text in models], asdict(data)
    dataset = options.pop("data")
    if dataset is None:
        dataset, options = data.load(), {}
    with started(sources, dataset, port, out, effort, seed, **options) as explorer:
        try:
            print_lines(explorer.url, f"Marks go to {out}. Press Ctrl-C to stop.")
            sys.stdout.flush()
            if not no_browser:
                webbrowser.open(explorer._url_once)
            while True:  # on Windows, Ctrl-C does not end a wait without a timeout
                threading.Event().wait(1)
        except KeyboardInterrupt:
            return
