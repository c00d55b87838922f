"""Just enough of an HTTP/1.1 server for a JSON API. A real service would use its framework's."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from typing import Any

MAX_BODY = 64 * 1024


@dataclass
class Request:
    method: str
    path: str
    headers: dict[str, str]  # Names are in lower case.
    body: bytes

    def json(self) -> dict[str, Any]:
        try:
            document = json.loads(self.body)
        except (ValueError, RecursionError) as error:
            raise Refusal(400, f"The body is not JSON: {error}") from error
        if not isinstance(document, dict):
            raise Refusal(400, "The body must be a JSON object")
        return document


@dataclass
class Response:
    status: int
    body: str
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, status: int, document: object, headers: dict[str, str] | None = None) -> "Response":
        return cls(status, json.dumps(document) + "\n", {"Content-Type": "application/json", **(headers or {})})

    def encode(self, with_body: bool = True) -> bytes:
        body = self.body.encode()
        lines = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
        head = f"HTTP/1.1 {self.status} {HTTPStatus(self.status).phrase}\r\n{lines}Content-Length: {len(body)}\r\n\r\n"
        return head.encode() + (body if with_body else b"")


class Refusal(Exception):
    """Raise it in a handler to answer with an error."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.response = Response.of(status, {"error": message}, headers)


Routes = dict[tuple[str, str], Callable[[Request], Awaitable[Response]]]


async def listen(routes: Routes, host: str, port: int) -> asyncio.Server:
    return await asyncio.start_server(partial(_converse, routes), host, port, backlog=1024)


async def _converse(routes: Routes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
        try:
            while True:
                request = await _read(reader)
                response = await _answer(routes, request)
                writer.write(response.encode(with_body=request.method != "HEAD"))
                await writer.drain()
                if request.headers.get("connection", "").lower() == "close":
                    return
        except Refusal as unreadable:
            unreadable.response.headers["Connection"] = "close"
            writer.write(unreadable.response.encode())


async def _read(reader: asyncio.StreamReader) -> Request:
    try:
        first, *lines = (await reader.readuntil(b"\r\n\r\n"))[:-4].decode("latin-1").split("\r\n")
        method, target, _ = first.split(" ")
        headers = {name.lower(): value.strip() for name, value in (line.split(":", 1) for line in lines)}
        length = int(headers.get("content-length", "0"))
    except (ValueError, asyncio.LimitOverrunError) as error:
        raise Refusal(400, "The request's head is malformed or too long") from error
    if "transfer-encoding" in headers:
        raise Refusal(411, "Send the body with a Content-Length")
    if not 0 <= length <= MAX_BODY:
        raise Refusal(413, f"The body may have at most {MAX_BODY} bytes")
    return Request(method, target.partition("?")[0], headers, await reader.readexactly(length))


async def _answer(routes: Routes, request: Request) -> Response:
    try:
        handler = routes.get((request.method, request.path))
        if handler is None:
            raise Refusal(404, "This service has " + ", ".join(" ".join(route) for route in routes))
        return await handler(request)
    except Refusal as refusal:
        return refusal.response
