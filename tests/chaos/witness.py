"""Measures how soon service resumes after a new primary is announced."""

import asyncio
import itertools
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from chaos.client import Connection, request_for
from harness import Proxy, Sandbox, wait_until
from harness.ledger import OrdersService

# Enough new keys that a volley all but surely needs each of three shards.
VOLLEY = 24
EVERY_SECONDS = 0.1
GIVE_UP_SECONDS = 60


class Witness:
    """A proxy with default time-outs and its own upstream, which only the store's faults touch."""

    def __init__(self, sandbox: Sandbox, binary: Path, store_options: Mapping[str, object]) -> None:
        self.delays: list[float] = []
        upstream = OrdersService(sandbox, "witness-orders")
        options = {**upstream.proxy_options(), **store_options, "namespace": "witness", "threads": 1}
        self._proxy = Proxy(sandbox, "witness", binary, options)
        self._numbers = itertools.count()
        wait_until("the store to serve", lambda: asyncio.run(self._volley()))

    def watch(self, is_announced: Callable[[], bool]) -> None:
        self.delays.append(asyncio.run(self._time_resumption(is_announced)))

    async def _time_resumption(self, is_announced: Callable[[], bool]) -> float:
        """From the announcement to the end of the first volley after it in which every order succeeds."""

        def await_announcement() -> float:
            wait_until("a new primary", is_announced, 120)
            return time.monotonic()

        announcement = asyncio.create_task(asyncio.to_thread(await_announcement))
        volleys = []
        while not announcement.done():
            volleys.append(asyncio.create_task(self._volley()))
            await asyncio.wait([announcement], timeout=EVERY_SECONDS)
        announced, before = announcement.result(), len(volleys)
        while not (ends := [end for volley in volleys[before:] if volley.done() and (end := volley.result())]):
            if time.monotonic() > announced + GIVE_UP_SECONDS:
                raise RuntimeError(f"no service {GIVE_UP_SECONDS} s after a new primary was announced")
            volleys.append(asyncio.create_task(self._volley()))
            await asyncio.sleep(EVERY_SECONDS)
        return min(ends) - announced

    async def _volley(self) -> float | None:
        """When it ended, if every order succeeded."""
        connections = [Connection(self._proxy.port) for _ in range(VOLLEY)]
        try:
            answers = await asyncio.gather(*(each.send(request_for(next(self._numbers)), 10) for each in connections))
        finally:
            for connection in connections:
                connection.close()
        return time.monotonic() if all(answer and answer.status == 201 for answer in answers) else None
