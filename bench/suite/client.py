"""A client for the work that wrk cannot do."""

import socket
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPResponse

from suite.inputs import Request


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Message
    body: bytes

    @property
    def replayed(self) -> bool:
        return "X-Idempotent-Replay" in self.headers


class Connection(socket.socket):
    def __init__(self, port: int) -> None:
        super().__init__()
        self.settimeout(60)
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connect(("127.0.0.1", port))

    def post(self, request: Request, key: str | None = None) -> None:
        self.sendall(request.head(key), socket.MSG_MORE if request.body else 0)
        self.sendall(request.body)

    def response(self) -> HTTPResponse:
        response = HTTPResponse(self)
        response.begin()
        return response

    def answer(self) -> Answer:
        with self.response() as response:
            return Answer(response.status, response.headers, response.read())

    def ask(self, request: Request, key: str | None = None) -> Answer:
        self.post(request, key)
        return self.answer()


def ask(port: int, request: Request, key: str | None = None) -> Answer:
    with Connection(port) as connection:
        return connection.ask(request, key)
