"""Protected requests on each kind of store."""

import os
import random
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from chaos.cluster import Cluster
from chaos.sentinel import Sentinel
from chaos.stores import REPLICATED, in_step
from harness import Sandbox, wait_until
from harness.redis import Redis
from suite.lab import IN_MEMORY, Lab, Target
from suite.load import Cost, Load, Workload, interleave, overhead, throughput
from suite.report import Row, require

FEW_RECORDS = 40_000


def fill(lab: Lab, store: str, records: int) -> int:
    """Makes at least so many completed records, and says how many."""
    proxy = lab.proxy(store=store)
    cost = Load(lab, Target(proxy), Workload(connections=512), requests=records)()
    proxy.stop()
    return int(cost.requests)


def run_on_copy(lab: Lab, original: Path) -> Cost:
    """A run adds records, so each starts from the same file."""
    folder = shutil.copytree(original, lab.folder / "copy")
    for file in folder.iterdir():
        with file.open("rb") as opened:
            os.fsync(opened)
    proxy = lab.proxy(store=f"sqlite:{folder}/records.db")
    cost = Load(lab, Target(proxy))()
    proxy.stop()
    shutil.rmtree(folder)
    return cost


def sqlite(lab: Lab) -> Iterator[Row]:
    """Throughput on SQLite, over that on a Redis that writes nothing to disk"""
    small, large = lab.folder / "small", lab.folder / "large"
    small.mkdir()
    few = fill(lab, f"sqlite:{small}/records.db", lab.scaled(FEW_RECORDS))
    shutil.copytree(small, large)
    many = few + fill(lab, f"sqlite:{large}/records.db", lab.scaled(9 * few))
    runs = {"few": partial(run_on_copy, lab, small), "many": partial(run_on_copy, lab, large)}
    costs = interleave(lab, {"Redis": Load(lab, lab.on_redis(lab.proxy())), **runs})
    yield throughput(f"holding {few:,} records", costs["few"], costs["Redis"], 0.33)
    yield throughput(f"holding {many:,} records", costs["many"], costs["Redis"], 0.33)
    yield throughput("the larger over the smaller", costs["many"], costs["few"], 0.9)


def single(lab: Lab, settings: list[str], replicas: int) -> Target:
    primary = Redis(lab, lab.name("server"), [*settings, "repl-diskless-sync-delay 0"])
    for _ in range(replicas):
        replica = Redis(lab, lab.name("server"), [*settings, f"replicaof 127.0.0.1 {primary.port}"])
        wait_until("the replica", lambda: in_step([primary, replica]))
    return Target(lab.proxy(store=primary.url, store_replicas=replicas), [primary])


def steady(lab: Lab, kind: type[Sentinel] | type[Cluster]) -> Target:
    """These are set to fail over at the least delay, which a benchmark's load could cause."""
    store = kind(lab.enter_context(Sandbox()), random.Random())
    store._allow_failover(False)
    return Target(lab.proxy(store=store.options["store"]), [primary for primary, _ in store._await_health()])


def topologies(lab: Lab) -> Iterator[Row]:
    """A replica, Sentinel and Cluster, over a single Redis that is as durable"""
    waiting = {
        "replica": single(lab, REPLICATED, 1),
        "replica in memory": single(lab, IN_MEMORY, 1),
        "Sentinel": steady(lab, Sentinel),
        "Cluster": steady(lab, Cluster),
    }
    targets = {"single": single(lab, REPLICATED, 0), "single in memory": single(lab, IN_MEMORY, 0), **waiting}
    costs = interleave(lab, {name: Load(lab, target) for name, target in targets.items()})
    for name, target in waiting.items():
        waited = all("cmdstat_wait" in primary.info("INFO", "commandstats") for primary in target.primaries)
        require(waited, f"{name}: the proxy did not wait for a replica")
    yield throughput("throughput with a replica and WAIT", costs["replica"], costs["single"], 0.6)
    yield throughput("the same, with nothing on disk", costs["replica in memory"], costs["single in memory"], 0.6)
    yield overhead("proxy CPU, Sentinel with a replica", costs["Sentinel"], costs["single"], 1.25)
    yield overhead("proxy CPU, Cluster of three with replicas", costs["Cluster"], costs["single"], 1.25)
