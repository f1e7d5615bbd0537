"""The studio's server. It listens on loopback only, and answers only its own page."""

import json
import os
import secrets
import socket
import sys
import threading
import webbrowser
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from whyrl.core.errors import WhyrlError
from whyrl.graph.threads import one_thread
from whyrl.show.pages import STATIC
from whyrl.studio.catalogue import Catalogue, Source
from whyrl.studio.desk import Answer, Desk

HOST = "127.0.0.1"
LOCAL_NAMES = (HOST, "localhost")
MAX_BYTES = 16 * 2**20
PULSE = 1.0  # Seconds between two calls from an open page.
OWN = Path(__file__).with_name("static")
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; style-src 'self' 'unsafe-inline'",
    "X-Frame-Options": "DENY",
    "Cache-Control": "no-cache",
}
Endpoint = Callable[[Request], Awaitable[Response]]


def create_app(*sources: Source) -> Starlette:
    """`app.state.seen` is an event that is set once a page has called."""
    desk = Desk(Catalogue(sources))
    desk.warm_up()
    files = [STATIC / "base.css", STATIC / "draw.js", *(file for file in OWN.iterdir() if file.suffix in MEDIA_TYPES)]
    routes = [Route("/", _file(OWN / "studio.html")), Route("/api/pulse", _pulse)]
    routes += [Route(f"/{file.name}", _file(file)) for file in files]
    routes += [Route(f"/api/{name}", _api(answer), methods=["POST"]) for name, answer in desk.requests().items()]
    app = Starlette(routes=routes, exception_handlers={HTTPException: _refusal, WhyrlError: _refusal})
    app.state.seen, app.state.start = threading.Event(), secrets.token_hex(8)
    return app


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise WhyrlError(
            f"Port {port} is busy or not allowed. Stop what uses it, or pick another with --port."
        ) from error


class Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Nothing is kept here, so Ctrl-C need not wait for a long answer, whose thread cannot be stopped."""
        os._exit(0)


def serve(sources: list[Source], listener: socket.socket, *, browser: bool) -> None:
    print("Starting the studio. The very first start compiles its rules, which takes half a minute.", file=sys.stderr)
    with one_thread(), suppress(KeyboardInterrupt):
        app, url = create_app(*sources), f"http://{HOST}:{listener.getsockname()[1]}/"
        print(f"The studio is at {url} (Ctrl-C stops it).", flush=True)
        if browser:
            threading.Thread(target=show_page, args=[url, app.state.seen], daemon=True).start()
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Else each answer waits 40 ms.
        Server(uvicorn.Config(app, log_level="warning")).run([listener])


def show_page(url: str, seen: threading.Event) -> None:
    """A tab that is left from the last start calls in and reloads, so no other is opened."""
    if seen.wait(1.5 * PULSE):
        print("It is open already in a tab of your browser.", flush=True)
    else:
        webbrowser.open(url)


async def _pulse(request: Request) -> Response:
    """One server-sent event. The browser itself asks again, even from a hidden tab, whose timers it slows down."""
    _check_sender(request)
    request.app.state.seen.set()
    event = f"retry: {PULSE * 1000:.0f}\ndata: {request.app.state.start}\n\n"
    return Response(event, media_type="text/event-stream", headers=HEADERS)


def _check_sender(request: Request) -> None:
    """Another site's page can send requests here, but not with our name as both Host and Origin."""
    host = request.headers.get("host", "")
    if host.partition(":")[0] not in LOCAL_NAMES or request.headers.get("origin", f"http://{host}") != f"http://{host}":
        raise HTTPException(403, "The studio answers only its own page, on this computer.")


def _file(path: Path) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        _check_sender(request)
        return Response(path.read_bytes(), media_type=MEDIA_TYPES[path.suffix], headers=HEADERS)

    return endpoint


def _api(answer: Answer) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        _check_sender(request)
        return _as_json(await run_in_threadpool(answer, await _json(request)))

    return endpoint


async def _json(request: Request) -> dict[str, Any]:
    if not request.headers.get("content-type", "").startswith("application/json"):
        raise HTTPException(415, "Send application/json.")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BYTES:
            raise HTTPException(413, f"The request is over the limit of {MAX_BYTES >> 20} MiB.")
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(body), dict):
            return data
    raise HTTPException(400, "The request is not a JSON object.")


def _refusal(_: Request, error: Exception) -> Response:
    status, message = (error.status_code, error.detail) if isinstance(error, HTTPException) else (400, str(error))
    return _as_json({"error": message[:800]}, status)


def _as_json(data: dict[str, Any], status: int = 200) -> Response:
    return Response(json.dumps(data, separators=(",", ":")), status, media_type="application/json")
