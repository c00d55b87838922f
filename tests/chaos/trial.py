"""One store under load and faults, from start to judgement."""

import argparse
import itertools
import random
import time
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, field

from chaos.cluster import Cluster
from chaos.fleet import Fleet
from chaos.load import Load
from chaos.sentinel import Sentinel, StrictSentinel
from chaos.stores import Fault, Replicated, SingleRedis, Sqlite, Store
from chaos.witness import Witness
from harness import Sandbox, wait_until
from harness.ledger import Judge

STORES = {
    "sqlite": Sqlite,
    "redis": SingleRedis,
    "sentinel": Sentinel,
    "sentinel-strict": StrictSentinel,
    "cluster": Cluster,
}
SETTLE_SECONDS = 90


@dataclass
class Tally:
    orders: int = 0
    endings: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    counters: Counter[str] = field(default_factory=Counter)
    resumptions: list[float] = field(default_factory=list)


class Trial:
    def __init__(self, sandbox: Sandbox, name: str, options: argparse.Namespace, tally: Tally) -> None:
        def chance(purpose: str) -> random.Random:
            return random.Random(f"{options.seed} {name} {purpose}")

        self._tally = tally
        self._judge = Judge()
        self._store: Store = STORES[name](sandbox, chance("store"))
        self._witness = None
        # With a fixed `store_replicas`, service rightly waits for the old primary to come back as a replica.
        if isinstance(self._store, Replicated) and "store_replicas" not in self._store.options:
            self._witness = Witness(sandbox, options.binary, self._store.options)
            self._store.watch = self._witness.watch
        settings = {**self._store.options, **dict(options.set)}
        self._fleet = Fleet(sandbox, options.binary, settings, chance("fleet"), options.rate)
        self._load = Load(self._fleet, self._judge, chance("load"), options.rate)
        self._diary = sandbox.enter_context((sandbox.folder / "faults.log").open("w", buffering=1))

    def run(self, requests: int, faults: int) -> bool:
        self._torment(requests, faults)
        self._settle()
        self._fleet.stop()
        self._judge.audit(self._fleet.service)
        if divergences := self._fleet.counters["divergences"]:
            self._judge.object_to("late answer that contradicted a verdict", f"{divergences} were counted")
        self._tally.orders += self._load.orders
        self._tally.endings.update(self._load.endings)
        self._tally.counters.update(self._fleet.counters)
        self._tally.resumptions += self._witness.delays if self._witness else []
        return self._judge.pronounce()

    def _torment(self, requests: int, faults: int) -> None:
        """The store's faults and the fleet's come side by side, so that they overlap."""
        of_store = faults // 3 if self._store.faults else 0
        with ThreadPoolExecutor() as threads:
            load = threads.submit(self._load.run)
            streams = [
                threads.submit(self._inflict, self._store.faults, of_store, requests),
                threads.submit(self._inflict, self._fleet.faults, faults - of_store, requests),
            ]
            load.add_done_callback(lambda _: self._load.wind_down(0))
            try:
                for stream in wait(streams, return_when=FIRST_EXCEPTION).done:
                    self._tally.faults.update(stream.result())
                self._load.wind_down(SETTLE_SECONDS)
                load.result()
            finally:
                self._load.wind_down(0)

    def _inflict(self, kinds: list[Fault], count: int, requests: int) -> list[str]:
        """Each kind in turn, spread evenly over the requests."""
        plan = list(itertools.islice(itertools.cycle(kinds), count))
        for number, fault in enumerate(plan, 1):
            if self._await_requests(requests * number // (count + 1)):
                print(time.strftime("%T"), fault.__name__, "after request", self._load.requests, file=self._diary)
                fault()
                print(time.strftime("%T"), fault.__name__, "is over", file=self._diary)
        self._await_requests(requests)
        return [fault.__name__ for fault in plan]

    def _await_requests(self, count: int) -> bool:
        """Also lets some orders through, so that each fault finds work in flight. False if the load has ended."""
        orders = self._load.orders + 100
        wait_until("new orders", lambda: self._load.orders >= orders or not self._load.taking_orders, SETTLE_SECONDS)
        while self._load.requests < count and self._load.taking_orders:
            time.sleep(0.02)
        return self._load.taking_orders

    def _settle(self) -> None:
        """Abandoned keys get no retry until the background sweep has closed their records."""
        try:
            wait_until("every record to close", lambda: not self._fleet.open_records(), SETTLE_SECONDS, every=0.2)
        except RuntimeError:
            for record in self._fleet.open_records():
                self._judge.object_to("key left open", str(record))
        self._load.take_up_abandoned()
        self._load.wind_down(SETTLE_SECONDS)
        self._load.run()
