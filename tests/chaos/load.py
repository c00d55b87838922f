"""Clients that place orders, and repeat them in every way that real ones do."""

import asyncio
import heapq
import random
import time
from collections import Counter
from enum import IntEnum

from chaos.client import Answer, Connection, name_of, request_for
from chaos.fleet import Fleet
from harness.ledger import Judge

CLIENTS = 128
TIMEOUT_SECONDS = 2.0
# Long enough for a store that lost an order's record to have taken over when the order comes again.
LAST_REPEAT_SECONDS = 10.0


class Errand(IntEnum):
    PLACE = 0  # Until there is a receipt; then once more, later.
    REPEAT = 1
    CHANGE_AMOUNT = 2
    ABANDON = 3  # At the first failure, which leaves the record to the proxy's background sweep.


class Load:
    """`run` has a thread to itself. Others may read its counts, and call `wind_down`."""

    def __init__(self, fleet: Fleet, judge: Judge, chance: random.Random, rate: float) -> None:
        self.taking_orders = True
        self.orders = 0
        self.requests = 0
        self.endings: Counter[str] = Counter()
        self._fleet = fleet
        self._judge = judge
        self._chance = chance
        self._pace = CLIENTS / rate
        self._retries: list[tuple[float, int, Errand]] = []
        self._repeats: list[tuple[float, int, Errand]] = []
        self._abandoned: list[int] = []
        self._deadline = float("inf")

    def wind_down(self, seconds: float) -> None:
        self.taking_orders = False
        self._deadline = min(self._deadline, time.monotonic() + seconds)

    def run(self) -> None:
        """Returns once `wind_down` was called and every errand is done, or its time is up."""

        async def all_clients() -> None:
            await asyncio.gather(*(self._be_client() for _ in range(CLIENTS)))

        asyncio.run(all_clients())
        for _, number, _ in self._retries + self._repeats:
            self._judge.object_to("order without a final answer", name_of(number))

    def take_up_abandoned(self) -> None:
        self._retries = [(0, number, Errand.REPEAT) for number in sorted(self._abandoned)]
        self._repeats = []
        self._deadline = float("inf")

    async def _be_client(self) -> None:
        connections = {proxy.port: Connection(proxy.port) for proxy in self._fleet.proxies}
        while (now := time.monotonic()) < self._deadline and (self.taking_orders or self._retries or self._repeats):
            if errand := self._next_errand(now):
                number, kind = errand
                request = request_for(number, surcharge=int(kind == Errand.CHANGE_AMOUNT))
                answer = await connections[self._chance.choice(self._fleet.ports)].send(request, TIMEOUT_SECONDS)
                self._take(number, kind, answer)
                if not self.taking_orders:
                    continue
            await asyncio.sleep(now + self._pace * self._chance.uniform(0.5, 1.5) - time.monotonic())
        for connection in connections.values():
            connection.close()

    def _next_errand(self, now: float) -> tuple[int, Errand] | None:
        if self._retries and self._retries[0][0] <= now:
            return heapq.heappop(self._retries)[1:]
        if self._repeats and (self._repeats[0][0] <= now or not self.taking_orders):
            return heapq.heappop(self._repeats)[1:]
        if not self.taking_orders or len(self._retries) > 4 * CLIENTS:
            return None
        number, draw = self.orders, self._chance.random()
        self.orders += 1
        if draw < 0.1:  # Another client sends it at the same time.
            heapq.heappush(self._retries, (now, number, Errand.REPEAT))
        return number, Errand.ABANDON if draw > 0.9 else Errand.PLACE

    def _take(self, number: int, kind: Errand, answer: Answer | None) -> None:
        self.requests += 1
        self.endings[describe(answer)] += 1
        now = time.monotonic()
        if answer is None or answer.retryable:
            if kind == Errand.ABANDON:
                self._abandoned.append(number)
            else:
                heapq.heappush(self._retries, (now + self._chance.uniform(0.05, 0.8), number, kind))
        elif kind == Errand.CHANGE_AMOUNT:
            if answer.code != "IDEMPOTENCY_CONFLICT":
                self._judge.object_to("changed amount that was no conflict", f"{name_of(number)}: {answer}")
        else:
            self._judge.hear(name_of(number), answer.status, answer.replayed, answer.body)
            if kind != Errand.REPEAT:
                heapq.heappush(self._repeats, (now + LAST_REPEAT_SECONDS, number, Errand.REPEAT))
                if self._chance.random() < 0.02:
                    heapq.heappush(self._repeats, (now, number, Errand.CHANGE_AMOUNT))


def describe(answer: Answer | None) -> str:
    if answer is None:
        return "no answer"
    return answer.code or ("replayed" if answer.replayed else f"upstream's {answer.status}")
