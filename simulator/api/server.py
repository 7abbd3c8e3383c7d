"""The service over HTTP. Routes added to the app pass the same Host and Origin guard."""

import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import anyio
import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from simulator.api.errors import ApiError
from simulator.api.reply import new_id
from simulator.api.service import MAX_BODY_BYTES, TOO_LARGE, HttpRequest, Service, error_response
from simulator.api.workers import Job
from simulator.defaults import DEFAULT_MAX_REQUESTS
from simulator.errors import InputError

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_WORKERS = 4
_BODY_SECONDS = 60


def create_app(service: Service, hosts: Iterable[str] = (), max_requests: int = DEFAULT_MAX_REQUESTS) -> Starlette:
    """`hosts` are the names that clients may use beside loopback. Past `max_requests` at once, the answer is 529."""

    async def not_found(request: Request, error: Exception) -> Response:
        return _refusal(ApiError(404, "Not found. The API is under /v1."))

    return Starlette(
        routes=[Route("/v1/{path:path}", _Api(service, max_requests))],
        middleware=[Middleware(_SameOrigin, frozenset(host.lower().strip("[]") for host in (*LOOPBACK_NAMES, *hosts)))],
        exception_handlers={404: not_found},
    )


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """A bound socket and its URL. Port 0 takes a free one."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host} port {port}: {error}") from None
    # Inherited by each connection. Without it a response waits 40 ms between its headers and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def create_server(app: Starlette) -> uvicorn.Server:
    """Run it with `server.run([listener])`. It logs no request."""
    config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", timeout_graceful_shutdown=1)
    return uvicorn.Server(config)


@contextmanager
def in_background(app: Starlette) -> Iterator[str]:
    """Serve from a thread on a free loopback port, and give the URL."""
    listener, url = listen("127.0.0.1", 0)
    server = create_server(app)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    with listener:
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def _refusal(error: ApiError) -> Response:
    status, headers, body = error_response(error, new_id("req"))
    return Response(body, status, headers)


class _SameOrigin:
    """Keeps out web pages: a foreign Origin is a cross-site request, and a foreign Host is DNS rebinding."""

    def __init__(self, app: ASGIApp, hosts: frozenset[str]) -> None:
        self._app, self._hosts = app, hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        app = self._app
        if not self._is_ours(host):
            app = _refusal(ApiError(403, "This Host is not allowed. Start the server with --allow-host to allow it."))
        elif origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            app = _refusal(ApiError(403, "Requests from another Origin are not allowed."))
        await app(scope, receive, send)

    def _is_ours(self, host: str) -> bool:
        try:
            parts = urlsplit(f"//{host}")
        except ValueError:
            return False
        return parts.netloc == host and "@" not in host and parts.hostname in self._hosts


class _Api:
    def __init__(self, service: Service, max_requests: int) -> None:
        self._service = service
        self._free_places = max_requests
        self._workers = anyio.CapacityLimiter(_WORKERS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._free_places <= 0:
            return await _refusal(ApiError(529, "Overloaded"))(scope, receive, send)
        self._free_places -= 1
        try:
            request = Request(scope, receive)
            body = await read_body(request, MAX_BODY_BYTES, TOO_LARGE)
            http = HttpRequest(request.method, scope["path"], request.query_params, _joined(request.headers), body)
            await self._answer(Job(self._service, http, self._workers), scope, receive, send)
        except ApiError as error:
            await _refusal(error)(scope, receive, send)
        finally:
            self._free_places += 1

    async def _answer(self, job: Job, scope: Scope, receive: Receive, send: Send) -> None:
        async with anyio.create_task_group() as tasks:

            async def cancel_on_disconnect() -> None:
                while (await receive())["type"] != "http.disconnect":
                    pass
                tasks.cancel_scope.cancel()

            tasks.start_soon(cancel_on_disconnect)
            try:
                status, headers, body = await job.start()
                if isinstance(body, bytes):
                    await Response(body, status, headers)(scope, receive, send)
                else:
                    await send({"type": "http.response.start", "status": status, "headers": Headers(headers).raw})
                    while chunk := await job.read():
                        await send({"type": "http.response.body", "body": chunk, "more_body": True})
                    await send({"type": "http.response.body"})
            finally:
                job.close()
                tasks.cancel_scope.cancel()


def _joined(headers: Headers) -> dict[str, str]:
    """A client may send `anthropic-beta` once for each beta."""
    return {name: ",".join(headers.getlist(name)) for name in headers if name.startswith(("anthropic-", "simulator-"))}


async def read_body(request: Request, most_bytes: int, too_large: str) -> bytes:
    """Starlette has a size limit too, but answers it in plain text."""
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise ApiError(413, too_large)
    body = bytearray()
    with anyio.move_on_after(_BODY_SECONDS), suppress(ClientDisconnect):
        async for chunk in request.stream():
            body += chunk
            if len(body) > most_bytes:
                raise ApiError(413, too_large)
        return bytes(body)
    raise ApiError(400, f"The request body did not arrive within {_BODY_SECONDS} seconds.")
