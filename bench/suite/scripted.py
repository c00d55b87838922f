"""An upstream for what nginx cannot play: huge streams, a slow reader, WebSocket, an answer that is held back."""

import base64
import hashlib
import random
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import Sandbox
from suite.client import Connection
from suite.inputs import Request
from suite.report import require
from suite.usage import MIB

BLOCK = random.randbytes(MIB)
WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
MESSAGE = random.randbytes(120)
# One binary frame each way. A client must mask its frame, and a mask of zeros changes nothing.
CLIENT_FRAME = bytes([0x82, 0x80 | len(MESSAGE), 0, 0, 0, 0]) + MESSAGE
SERVER_FRAME = bytes([0x82, len(MESSAGE)]) + MESSAGE


def read_blocks(read: Callable[[int], bytes], blocks: int, slowly: bool) -> bool:
    """Whether they all came intact. A slow reader lags throughout, and now and then stops."""
    for number in range(blocks):
        if slowly:
            time.sleep(0.5 if number % 1024 == 0 else 0.001)
        if read(MIB) != BLOCK:
            return False
    return True


class Scripted(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, sandbox: Sandbox) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.posts: list[int] = []
        self.may_answer = threading.Event()
        self.may_answer.set()
        threading.Thread(target=self.serve_forever, args=[0.1], daemon=True).start()
        sandbox.callback(self.server_close)
        sandbox.callback(self.shutdown)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Scripted

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:
            pass  # Proxies are killed with their connections open. A client notices any earlier break.

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        if self.path == "/socket":
            return self._echo_frames()
        blocks = int(self.headers["Blocks"])
        self._send_head(200, {"Content-Length": blocks * MIB})
        for _ in range(blocks):
            self.wfile.write(BLOCK)

    def do_PUT(self) -> None:
        intact = read_blocks(self.rfile.read, int(self.headers["Content-Length"]) // MIB, self.path.endswith("slowly"))
        self._send_head(201 if intact else 400, {"Content-Length": 0})

    def do_POST(self) -> None:
        """Notes the size of each body."""
        length, received = int(self.headers["Content-Length"]), 0
        while piece := self.rfile.read(min(MIB, length - received)):
            received += len(piece)
        self.server.posts.append(received)
        self.server.may_answer.wait()
        self._send_head(201, {"Content-Length": 0})

    def _echo_frames(self) -> None:
        digest = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_GUID).encode()).digest()
        accept = base64.b64encode(digest).decode()
        self._send_head(101, {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Accept": accept})
        while self.rfile.read(len(CLIENT_FRAME)) == CLIENT_FRAME:
            self.wfile.write(SERVER_FRAME)
        self.close_connection = True

    def _send_head(self, status: int, headers: dict[str, object]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()


def download(port: int, blocks: int, slowly: bool = False) -> None:
    with Connection(port) as connection:
        connection.post(Request("GET", "/stream", b"", {"Blocks": blocks}))
        with connection.response() as response:
            require(read_blocks(response.read, blocks, slowly), "a download was cut or changed")


def upload(port: int, blocks: int, slowly: bool = False) -> None:
    with Connection(port) as connection:
        connection.post(
            Request("PUT", "/stream/slowly" if slowly else "/stream", b"", {"Content-Length": blocks * MIB})
        )
        for _ in range(blocks):
            connection.sendall(BLOCK)
        require(connection.answer().status == 201, "an upload was cut or changed")


def open_websocket(port: int) -> Connection:
    key = base64.b64encode(random.randbytes(16)).decode()
    headers = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Key": key, "Sec-WebSocket-Version": 13}
    connection = Connection(port)
    require(connection.ask(Request("GET", "/socket", b"", headers)).status == 101, "an upgrade was refused")
    return connection
