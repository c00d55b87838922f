"""The proxies and their upstream, and the faults that they can suffer."""

import json
import random
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from harness import Proxy, Sandbox, http_get
from harness.ledger import OrdersService

# Short, so that a fault of a second or two outlasts each of them.
TIMINGS = {"lease": "1s", "store_timeout": "500ms", "wait": "500ms", "upstream_timeout": "1s", "late_timeout": "1s"}
STALL_SECONDS = 2.5
STALLS_A_SECOND = 15
COUNTERS = {
    "verdicts of executed": ("idemproxy_reconciliations_total", 'verdict="executed"'),
    "verdicts of not_executed": ("idemproxy_reconciliations_total", 'verdict="not_executed"'),
    "divergences": ("idemproxy_divergences_total", ""),
}


class Fleet:
    def __init__(
        self, sandbox: Sandbox, binary: Path, options: Mapping[str, object], chance: random.Random, rate: float
    ) -> None:
        self.service = OrdersService(sandbox, stall_share=STALLS_A_SECOND / rate, stall_seconds=STALL_SECONDS)
        settings = {**self.service.proxy_options(), **TIMINGS, **options}
        self.proxies = [Proxy(sandbox, f"proxy-{n}", binary, {**settings, "threads": n}) for n in (1, 2)]
        # Where a load balancer would send requests.
        self.ports = [proxy.port for proxy in self.proxies]
        self.counters: Counter[str] = Counter()
        self.faults = [self.kill_proxy, self.pause_proxy, self.kill_upstream, self.kill_proxy, self.kill_both_proxies]
        self.faults += [self.pause_proxy, self.pause_upstream, self.restart_proxy]
        self._chance = chance

    def kill_proxy(self) -> None:
        proxy = self._chance.choice(self.proxies)
        self._read_counters(proxy)
        proxy.crash_and_restart()

    def kill_both_proxies(self) -> None:
        for proxy in self.proxies:
            self._read_counters(proxy)
            proxy.kill()
        for proxy in self.proxies:
            proxy.start()

    def pause_proxy(self) -> None:
        """Often for longer than its leases, so that it wakes to find its attempts judged and run by the other."""
        proxy = self._chance.choice(self.proxies)
        with proxy.paused(), self._out_of_rotation(proxy):
            time.sleep(self._chance.uniform(0.2, 2.5))

    def restart_proxy(self) -> None:
        proxy = self._chance.choice(self.proxies)
        with self._out_of_rotation(proxy):
            self._read_counters(proxy)
            proxy.stop()
            proxy.start()

    def kill_upstream(self) -> None:
        self.service.crash_and_restart()

    def pause_upstream(self) -> None:
        with self.service.paused():
            time.sleep(self._chance.uniform(0.2, 2.5))

    def open_records(self) -> list[object]:
        """The first page of those that are in progress or unknown."""
        return list(json.loads(http_get(self.proxies[0].admin_port, "/v1/records"))["records"])

    def stop(self) -> None:
        for proxy in self.proxies:
            self._read_counters(proxy)
            proxy.stop()

    def _read_counters(self, proxy: Proxy) -> None:
        proxy.check_alive()
        self.counters.update({name: int(proxy.metric(*series)) for name, series in COUNTERS.items()})

    @contextmanager
    def _out_of_rotation(self, proxy: Proxy) -> Iterator[None]:
        everyone, self.ports = self.ports, [port for port in self.ports if port != proxy.port]
        yield
        self.ports = everyone
