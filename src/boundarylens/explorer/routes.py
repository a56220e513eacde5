"""The server's few addresses. None of them names a file."""

import json
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from boundarylens.explorer import browsing, choosing, editing, explaining, limits, planes, requests
from boundarylens.explorer.bench import Desk, packed
from boundarylens.explorer.guard import Guard, Keys
from boundarylens.explorer.jobs import Jobs
from boundarylens.explorer.shelves import shelves_of
from boundarylens.report.live_form import as_live

_ACTIONS: dict[str, tuple[type[requests.Request], Callable[[Desk, Any], Iterator[str]]]] = {
    "page": (requests.OfShelf, browsing.page),
    "export": (requests.OfShelf, browsing.export),
    "mark": (requests.Mark, browsing.mark),
    "marks": (requests.Request, browsing.export_marks),
    "glance": (requests.OfSample, explaining.glance),
    "sample": (requests.OfSample, explaining.sample),
    "explanation": (requests.OfSample, explaining.explanation),
    "edit": (requests.Edit, editing.edit),
    "plane": (requests.OfPlane, planes.plane),
    "point": (requests.OfPoint, planes.point),
    "columns": (requests.OfColumns, choosing.columns),
    "classes": (requests.OfClasses, choosing.classes),
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _offer(desk: Desk) -> dict[str, Any]:
    """What the page may ask of this model."""
    samples, train = desk.splits["train"].samples, desk.subject.viewed["train"]
    is_table = desk.can_ask and samples is not None and samples.quantities is not None
    columns = desk.model.complete(samples).shown_columns() if samples and is_table else {}
    has_pairs = desk.subject.is_labelled and train.has_scores
    return {
        "canAsk": desk.can_ask,
        "columns": list(islice(columns, limits.COLUMNS)),
        "classes": np.flatnonzero(train.counts) if has_pairs else [],
        "hasTriples": train.features is not None,
        "shelves": [[name, e.title, len(e.order)] for name, e in shelves_of(desk).items()],
        "splits": {
            name: {
                "aligned": each.aligned,
                "fingerprint": each.samples and each.samples.fingerprint(),
                "indices": None
                if np.array_equal(each.ids.index, np.arange(len(each.ids)))
                else each.ids.index,
            }
            for name, each in desk.splits.items()
        },
    }


def application(report: str, desks: Sequence[Desk], jobs: Jobs, keys: Keys) -> Starlette:
    """`report` is the page as a file has it."""
    zoom, marks = [limits.CLOSEST, limits.FARTHEST], desks[0].marks.path.name
    offers = {"models": list(map(_offer, desks)), "marks": marks, "zoom": zoom}
    pages = {"/": as_live(report, packed(offers)), "/report": report}
    encoded = {path: each.encode(errors="backslashreplace") for path, each in pages.items()}

    async def page(request: Request) -> Response:
        return HTMLResponse(encoded[request.scope["path"]], headers=_HEADERS)

    async def ask(name: str, request: Request) -> Response:
        kind, action = _ACTIONS[name]
        try:
            asked = kind.model_validate_json(await request.body())
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "the request"
            return PlainTextResponse(f"{where}: {first['msg']}", 400, _HEADERS)
        if asked.model >= len(desks):
            return PlainTextResponse(f"There is no model {asked.model}.", 400, _HEADERS)

        async def lines() -> AsyncIterator[str]:
            async for line in jobs.lines(partial(action, desks[asked.model], asked)):
                yield json.dumps(line) + "\n"

        return StreamingResponse(lines(), headers=_HEADERS, media_type="application/x-ndjson")

    routes = [Route(path, page) for path in pages]
    routes += [Route(f"/ask/{n}", partial(ask, n), methods=["POST"], name=n) for n in _ACTIONS]
    return Starlette(routes=routes, middleware=[Middleware(Guard, keys=keys)])
