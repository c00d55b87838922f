"""What the example clients share: sending an order with its key, and knowing when to send it again."""

import argparse
import http.client
import json
import random
import sys
import time
from contextlib import closing
from typing import NamedTuple
from urllib.parse import urlsplit


class Order(NamedTuple):
    order: str
    amount: int
    currency: str = "USD"


class Answer(NamedTuple):
    status: int
    replayed: bool
    body: str


class TryAgain(Exception):
    """The order may or may not have been placed. The same request with the same key will tell."""

    def __init__(self, reason: str, after_seconds: float = 0) -> None:
        super().__init__(reason)
        self.after_seconds = after_seconds


def command_line(description: str | None, timeout: float) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--url", action="append", help="a proxy; repeat for replicas (default: http://127.0.0.1:8080)")
    parser.add_argument("--timeout", type=float, default=timeout, help="seconds for one try (default: %(default)s)")
    parser.add_argument("--patience", type=float, default=300, help="seconds for one order (default: %(default)s)")
    parser.add_argument("--workers", type=int, default=8)
    return parser


class OrdersApi:
    def __init__(self, options: argparse.Namespace) -> None:
        self._replicas = [urlsplit(url).netloc or url for url in options.url or ["http://127.0.0.1:8080"]]
        self._timeout: float = options.timeout
        self._patience: float = options.patience

    def place(self, order: Order, key: str) -> Answer:
        """Tries until there is a final answer, always with the same key and the same body."""
        deadline = time.monotonic() + self._patience
        backoff = 0.1
        while True:
            try:
                return self.try_once(order, key)
            except TryAgain as failure:
                if time.monotonic() > deadline:
                    sys.exit(f"{order.order} is still open ({failure}). Send it again later with the key {key}")
                time.sleep(max(failure.after_seconds, random.uniform(0, backoff)))
                backoff = min(2 * backoff, 5)

    def try_once(self, order: Order, key: str) -> Answer:
        """Prints the answer as a line of JSON, or raises TryAgain."""
        headers = {"Idempotency-Key": key, "Authorization": "Bearer example", "Content-Type": "application/json"}
        try:
            with closing(http.client.HTTPConnection(random.choice(self._replicas), timeout=self._timeout)) as server:
                server.request("POST", "/v1/orders", json.dumps(order._asdict()).encode(), headers)
                response = server.getresponse()
                body = response.read().decode()
        except (OSError, http.client.HTTPException) as error:
            raise TryAgain(str(error)) from error
        if _is_retryable(response, body):
            seconds = response.headers.get("Retry-After", "")
            raise TryAgain(f"status {response.status}", int(seconds) if seconds.isdecimal() else 0)
        answer = Answer(response.status, response.headers.get("X-Idempotent-Replay") == "true", body)
        sys.stdout.write(json.dumps({"order": order.order, **answer._asdict()}) + "\n")
        sys.stdout.flush()
        return answer


def _is_retryable(response: http.client.HTTPResponse, body: str) -> bool:
    if response.headers.get_content_type() == "application/problem+json":
        return bool(json.loads(body).get("retryable"))
    return response.status in (408, 425, 429, 502, 503, 504)
