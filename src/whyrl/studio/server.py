"""The studio's server. It listens on loopback only, and answers only its own page."""

import json
import socket
import threading
import webbrowser
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from whyrl.agent.agent import Agent
from whyrl.core.errors import WhyrlError
from whyrl.graph.threads import one_thread
from whyrl.show.pages import STATIC
from whyrl.studio.answers import Studio

HOST = "127.0.0.1"
LOCAL_NAMES = (HOST, "localhost")
MAX_BYTES = 8 * 2**20
OWN = Path(__file__).with_name("static")
FILES = {
    "/": (OWN / "studio.html", "text/html"),
    "/base.css": (STATIC / "base.css", "text/css"),
    "/studio.css": (OWN / "studio.css", "text/css"),
    "/draw.js": (STATIC / "draw.js", "text/javascript"),
    "/history.js": (OWN / "history.js", "text/javascript"),
    "/display.js": (OWN / "display.js", "text/javascript"),
    "/studio.js": (OWN / "studio.js", "text/javascript"),
}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; style-src 'self' 'unsafe-inline'",
    "X-Frame-Options": "DENY",
    "Cache-Control": "no-cache",
}
Endpoint = Callable[[Request], Awaitable[Response]]


def create_app(agent: Agent) -> Starlette:
    studio = Studio(agent)
    studio.analyse({"level": studio.random({})})  # Compile now, so that the first edit is as quick as the rest.
    answers = (
        studio.setup,
        studio.random,
        studio.preview,
        studio.analyse,
        studio.step,
        studio.open,
        studio.save,
        studio.export,
    )
    routes = [Route(url, _file(*entry)) for url, entry in FILES.items()]
    routes += [Route(f"/api/{answer.__name__}", _api(answer), methods=["POST"]) for answer in answers]
    return Starlette(routes=routes, exception_handlers={HTTPException: _refusal, WhyrlError: _refusal})


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise WhyrlError(
            f"Port {port} is busy or not allowed. Stop what uses it, or pick another with --port."
        ) from error


def serve(agent: Agent, listener: socket.socket, *, browser: bool) -> None:
    with one_thread(), suppress(KeyboardInterrupt):
        app, url = create_app(agent), f"http://{HOST}:{listener.getsockname()[1]}/"
        print(f"The studio is at {url} (Ctrl-C stops it).", flush=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Else each answer waits 40 ms.
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def _check_sender(request: Request) -> None:
    """Another site's page can send requests here, but not with our name as both Host and Origin."""
    host = request.headers.get("host", "")
    if host.partition(":")[0] not in LOCAL_NAMES or request.headers.get("origin", f"http://{host}") != f"http://{host}":
        raise HTTPException(403, "The studio answers only its own page, on this computer.")


def _file(path: Path, media_type: str) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        _check_sender(request)
        return Response(path.read_bytes(), media_type=media_type, headers=HEADERS)

    return endpoint


def _api(answer: Callable[[dict[str, Any]], dict[str, Any]]) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        _check_sender(request)
        return JSONResponse(await run_in_threadpool(answer, await _json(request)))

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
    return Response(json.dumps({"error": message[:500]}), status, media_type="application/json")
