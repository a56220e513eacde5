"""`explore`, and the running server that it returns."""

import asyncio
import socket
import threading
from contextlib import ExitStack
from typing import Any, Self

import uvicorn

from boundarylens.analysis.analyze import concluded, inquired
from boundarylens.arguments import checked
from boundarylens.errors import explained
from boundarylens.explorer.bench import Desk
from boundarylens.explorer.guard import Keys
from boundarylens.explorer.jobs import Jobs, SharedDeadline
from boundarylens.explorer.marks import DEFAULT_FILE, Marks
from boundarylens.explorer.routes import application
from boundarylens.files import PathLike
from boundarylens.inquiry.budget import Budget
from boundarylens.limits import check_count
from boundarylens.report.markup import tag

_LOOPBACK = "127.0.0.1"


class Explorer:
    """A running server of the live page, as `explore` returns it.

    A notebook shows the page. It runs until it is closed, a `with` block ends or Python exits.

    Attributes:
        url: The page's address. It holds the token, so whoever has it can use the page.

    Examples:
        >>> import boundarylens as bl
        >>> outputs = bl.Embedding(None, [[2, 0], [0, 2]] * 10, [0, 1] * 10)
        >>> explorer = bl.explore(outputs)
        >>> "/?token=" in explorer.url
        True
        >>> explorer.close()
    """

    def __init__(self, listener: socket.socket, report: str, desks: list[Desk]) -> None:
        self._listener, self._jobs, keys = listener, Jobs(), Keys()
        address = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/"
        self.url, self._url_once = (
            f"{address}?token={keys.token}",
            f"{address}?ticket={keys.ticket}",
        )
        config = uvicorn.Config(
            application(report, desks, self._jobs, keys),
            http="h11",
            ws="none",
            lifespan="off",
            proxy_headers=False,
            log_config=None,  # the process's logging is the user's
            access_log=False,  # it would hold the token
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._serve, name="boundarylens-server", daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        asyncio.run(self._server.serve([self._listener]))

    def close(self) -> None:
        """Stop the server, cancel what it is working on, and free its port."""
        self._server.should_exit = True
        self._jobs.cancel_all()
        self._thread.join()
        self._jobs.close()
        self._listener.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Explorer at {self.url}>" if self._thread.is_alive() else "<Explorer, closed>"

    def _repr_html_(self) -> str:
        if not self._thread.is_alive():
            return tag("p", "This explorer is closed.")
        link = tag("a", "Open it in a tab of its own", href=self.url, target="_blank")
        style = "width: 100%; height: 85vh; border: 0"
        return tag("div", tag("iframe", title="boundarylens", style=style, src=self.url), link)


@checked
def explore(
    source: Any,
    data: Any = None,
    *,
    port: int = 0,
    marks: PathLike = DEFAULT_FILE,
    effort: str = "quick",
    seed: int = 0,
) -> Explorer:
    """Serve the report with the models behind it, so that a reader can ask about any sample.

    It analyses first, and then serves from a background thread, to this machine alone. Close it
    before you train or change a model.

    Args:
        source: A model, a run or an Embedding, or several, as for `analyze`.
        data: The samples, as for `analyze`.
        port: The port to listen on. By default it is any free one.
        marks: The CSV file that keeps the labels that the reader marks. It is made at the first
            mark, and read again at the next start.
        effort: How much the report itself measures: "quick", "standard" or "paper".
        seed: It decides the report's planes and samples.

    Returns:
        An `Explorer`, whose `url` is the page.

    Examples:
        >>> import boundarylens as bl
        >>> outputs = bl.Embedding(None, [[2, 0], [0, 2]] * 10, [0, 1] * 10)
        >>> with bl.explore(outputs) as explorer:
        ...     explorer.url.startswith("http://127.0.0.1:")
        True
    """
    return started(source, data, port, marks, effort, seed)


def started(
    source: Any, data: Any, port: int, marks: PathLike, effort: str, seed: int, **options: Any
) -> Explorer:
    """`options` are `load_data`'s. The port and the marks are tried before the long work."""
    kept, port = Marks(marks), check_count("the port", port, 0, 65535)
    with explained(f"cannot listen on port {port}", "choose another with --port (port=)"):
        listener = socket.create_server((_LOOPBACK, port))
    with ExitStack() as on_failure:
        on_failure.callback(listener.close)
        # Its connections inherit this, so that a short answer does not wait to be added to.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        budget = Budget()
        budget.deadline = SharedDeadline(budget.job.report)
        inquiry = inquired(source, data, effort, seed, (), budget, every_sample=True, **options)
        if budget.interrupted:
            raise KeyboardInterrupt
        desks = [Desk(inquiry, number, kept) for number in range(len(inquiry.subjects))]
        if desks[0].can_ask:
            _ = desks[0].panel  # so that the first request does not wait for it
        explorer = Explorer(listener, concluded(inquiry)._page(None), desks)
        on_failure.pop_all()
    return explorer
