"""How long requests wait for one another."""

import selectors
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from harness import Proxy, wait_until
from suite.client import Connection, ask
from suite.inputs import Request, order, token
from suite.lab import Lab
from suite.report import Row, medians, require
from suite.scripted import Scripted
from suite.usage import MIB, cpu_microseconds


def await_lull(proxy: Proxy) -> None:
    """Until it has taken in what it was sent."""

    def is_idle() -> bool:
        before = cpu_microseconds(proxy)
        time.sleep(0.05)
        return cpu_microseconds(proxy) - before < 1000

    wait_until("the proxy to be idle", is_idle, seconds=5)


def store_commands_a_second(lab: Lab) -> float:
    """The least of a few short windows, which leaves out the bursts of the background sweeps."""

    def commands() -> int:
        return int(lab.redis.info()["total_commands_processed"])

    def window() -> float:
        before, started = commands(), time.monotonic()
        time.sleep(0.15)
        return (commands() - before) / (time.monotonic() - started)

    return min(window() for _ in range(5))


def hold_duplicates(lab: Lab, upstream: Scripted, owner: Proxy, other: Proxy, count: int) -> tuple[float, float]:
    """The store's load while they wait, and the milliseconds from the result until the last has its answer."""
    request, key = Request(), token()
    upstream.posts.clear()
    upstream.may_answer.clear()
    with ExitStack() as stack:
        first = stack.enter_context(Connection(owner.port))
        first.post(request, key)
        wait_until("the first request to arrive", lambda: upstream.posts)
        unanswered = stack.enter_context(selectors.DefaultSelector())
        waiters = [stack.enter_context(Connection(other.port)) for _ in range(count)]
        for waiter in waiters:
            waiter.post(request, key)
            unanswered.register(waiter, selectors.EVENT_READ)
        await_lull(other)
        load = store_commands_a_second(lab)
        require(not unanswered.select(0), "a duplicate did not wait")

        released = time.monotonic()
        upstream.may_answer.set()
        while unanswered.get_map():
            ready = unanswered.select(30)
            require(ready, "a duplicate was never answered")
            for entry, _ in ready:
                unanswered.unregister(entry.fileobj)
        delay = time.monotonic() - released
        require(first.answer().status == 201, "the first request failed")
        require(all(waiter.answer().replayed for waiter in waiters), "a duplicate did not get the replay")
    require(len(upstream.posts) == 1, f"the upstream saw one key {len(upstream.posts)} times")
    return load, delay * 1000


def duplicates(lab: Lab) -> Iterator[Row]:
    """1,000 duplicates that wait on one key"""
    upstream = Scripted(lab)
    owner, other = lab.proxy(upstream=upstream.url), lab.proxy(upstream=upstream.url)
    for place, proxy in (("same proxy", owner), ("another proxy", other)):
        rounds = [
            hold_duplicates(lab, upstream, owner, proxy, 10) + hold_duplicates(lab, upstream, owner, proxy, 1000)
            for _ in range(lab.settings.rounds)
        ]
        few, _, many, delay = medians(rounds)
        detail = f"{many:.0f} commands/s against {few:.0f}"
        # The allowance is for a poll that falls inside one window and not the other.
        yield Row(f"{place}: store load, over that of 10", many / few, "x", detail, at_most=1.5)
        yield Row(f"{place}: from the result to the last answer", delay, "ms", at_most=50)


def small_requests_during(port: int, jobs: list[Future[Any]]) -> list[float]:
    """The seconds that each took, or infinity for one that was refused."""
    request = Request()
    times: list[float] = []
    with Connection(port) as connection:
        while not times or not all(job.done() for job in jobs):
            started = time.monotonic()
            status = connection.ask(request, token()).status
            times.append(time.monotonic() - started if status == 201 else float("inf"))
            time.sleep(0.002)
    return times


def fairness(lab: Lab) -> Iterator[Row]:
    """The longest that a small request takes, over the time of a 64 MiB keyed one on the same thread"""
    proxy = lab.proxy(upstream=Scripted(lab).url)
    first = order(lab.scaled(64 * MIB))
    respelled = replace(first, body=first.body.replace(b": ", b" :", 1))
    rounds = []
    with ThreadPoolExecutor() as pool:

        def beside(large: Request, key: str) -> tuple[float, float]:
            started = time.monotonic()
            job = pool.submit(ask, proxy.port, large, key)
            longest = max(small_requests_during(proxy.port, [job]))
            answer = job.result()
            require(longest < float("inf"), "a small request was refused")
            require(answer.status == 201, f"the large request got {answer.status}")
            require(answer.replayed == (large is respelled), "the retry, and only the retry, should be a replay")
            return longest * 1000, (time.monotonic() - started) * 1000

        for key in (token() for _ in range(lab.settings.rounds)):
            rounds.append((beside(first, key), beside(respelled, key)))
    for name, times in zip(("beside a first request", "beside a retry that is spelt differently"), zip(*rounds)):
        small, large = medians(times)
        yield Row(name, small / large, "x", f"{small:.1f} ms against {large:.0f} ms", at_most=0.1)
