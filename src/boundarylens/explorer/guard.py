"""Who may speak to the server: only its own page, opened with the token."""

import re
import secrets

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from boundarylens.explorer import limits

# Any port, since a tunnel may end on another. No other name, since its owner could point it here.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)


class Keys:
    """The `token` opens everything. The `ticket` can be traded for it once.

    A browser is started with the ticket, because the machine's other users can read its command.
    """

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(32)
        self.ticket = secrets.token_urlsafe(32)

    def accepts(self, token: str) -> bool:
        return secrets.compare_digest(token.encode(), self.token.encode())

    def trades(self, ticket: str) -> bool:
        if is_valid := secrets.compare_digest(ticket.encode(), self.ticket.encode()):
            self.ticket = secrets.token_urlsafe(32)
        return is_valid


class Guard:
    """It stands before every route. There is no cookie, since all of a host's ports share those."""

    def __init__(self, app: ASGIApp, keys: Keys) -> None:
        self._app, self._keys = app, keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._intercepted(Request(scope)) or self._app)(scope, receive, send)

    def _intercepted(self, request: Request) -> Response | None:
        headers, query = request.headers, request.query_params
        host = headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            return PlainTextResponse("Open this page as 127.0.0.1 or localhost.", 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("Only this server's own page may ask it.", 403)
        if self._keys.trades(query.get("ticket", "")):
            return RedirectResponse(f"/?token={self._keys.token}", 303)
        if not self._keys.accepts(query.get("token", "")):
            return PlainTextResponse("Open the whole URL that was printed, with its token.", 403)
        if "transfer-encoding" in headers:
            return PlainTextResponse("A request must state its length.", 411)
        if int(headers.get("content-length", 0)) > limits.BODY_BYTES:
            return PlainTextResponse(f"A request may have {limits.BODY_BYTES:,} bytes.", 413)
        return None
