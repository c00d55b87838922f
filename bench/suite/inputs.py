"""Requests and bodies, with new random contents each time."""

import base64
import json
import random
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from urllib.parse import urlencode

from suite.usage import MIB

BOUNDARY = "----boundary-of-the-benchmark"
FORM = "application/x-www-form-urlencoded"
MULTIPART = f"multipart/form-data; boundary={BOUNDARY}"


def token(length: int = 24) -> str:
    return random.randbytes(length).hex()[:length]


def _line_item() -> dict[str, object]:
    return {"product": token(10), "units": random.randint(1, 40), "cost": random.randint(1, 99999) / 100, "taxed": True}


def _filled(size: int, start: str, piece: Callable[[int], str], last: str, end: str) -> bytes:
    """Exactly `size` bytes: as many pieces as fit, then a last value that takes up the slack."""
    room = size - len(start + last + end)
    pieces: list[str] = []
    left = min(room, MIB)
    while len(text := piece(len(pieces))) <= left:
        pieces.append(text)
        left -= len(text)
    # Python would take long over a huge body, so its first megabyte repeats.
    block = "".join(pieces)
    middle = block * (room // len(block)) if block else ""
    return "".join([start, middle, last, token(room - len(middle)), end]).encode()


def json_body(size: int) -> bytes:
    start = f'{{"payer": "{token(16)}", "lines": ['
    return _filled(size, start, lambda _: json.dumps(_line_item()) + ", ", 'null], "memo": "', '"}')


def _fields(line: int) -> dict[str, object]:
    return {f"lines[{line}][{name}]": value for name, value in _line_item().items()}


def form_body(size: int) -> bytes:
    return _filled(size, "", lambda line: urlencode(_fields(line)) + "&", "memo=", "")


def multipart_body(size: int) -> bytes:
    """Many small fields, which cost more a byte than one file does."""

    def part(name: str) -> str:
        return f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n'

    def parts(line: int) -> str:
        return "".join(f"{part(name)}{value}\r\n" for name, value in _fields(line).items())

    return _filled(size, "", parts, part("memo"), f"\r\n--{BOUNDARY}--\r\n")


def browser_credentials() -> dict[str, str]:
    """A JWT as long as one signed with RS256, and cookies."""
    claims = {"iss": "https://login.example.com/", "sub": token(), "scope": "orders", "exp": int(time.time()) + 3600}
    parts = (b'{"alg":"RS256","typ":"JWT"}', json.dumps(claims).encode(), random.randbytes(256))
    jwt = ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
    return {"Authorization": f"Bearer {jwt}", "Cookie": f"_ga=GA1.2.{token(20)}; session={token(32)}; theme=dark"}


@dataclass(frozen=True)
class Request:
    method: str = "POST"
    path: str = "/v1/orders"
    body: bytes = field(default_factory=lambda: json_body(256))
    headers: Mapping[str, object] = field(default_factory=dict)
    api_key: str = field(default_factory=token)

    def head(self, key: str | None = None) -> bytes:
        fields: dict[str, object] = {"Host": "localhost", "Authorization": f"Bearer {self.api_key}"}
        if self.body:
            fields |= {"Content-Type": "application/json", "Content-Length": len(self.body)}
        if key:
            fields["Idempotency-Key"] = key
        lines = "".join(f"{name}: {value}\r\n" for name, value in {**fields, **self.headers}.items())
        return f"{self.method} {self.path} HTTP/1.1\r\n{lines}\r\n".encode()

    def wire(self, key: str | None = None) -> bytes:
        return self.head(key) + self.body


def order(size: int) -> Request:
    """A body that takes several reads goes to a path where the upstream reads it all before it answers."""
    return Request(path="/v1/orders" if size <= 4096 else "/v1/uploads", body=json_body(size))
