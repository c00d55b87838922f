"""The operator's commands on a large store."""

import json
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from suite.client import ask
from suite.groups.stores import fill
from suite.inputs import Request, token
from suite.lab import CORES, Lab
from suite.report import Row, require
from suite.usage import pinned


def records_command(lab: Lab, store: str, *words: str, given: str = "") -> tuple[list[dict[str, object]], float]:
    """What it printed, and the seconds that it took from start to exit."""
    command = [str(lab.settings.binary), "records", *words, "--json", f"--store={store}"]
    with pinned(CORES):
        started = time.monotonic()
        result = subprocess.run(command, input=given, capture_output=True, text=True)
        seconds = time.monotonic() - started
    require(result.returncode == 0, f"records {words[0]} ended with status {result.returncode}: {result.stderr}")
    return [json.loads(line) for line in result.stdout.splitlines()], seconds


def find_and_resolve(lab: Lab, store: str) -> Iterator[Row]:
    completed = fill(lab, store, lab.scaled(1_000_000))
    proxy, broken = lab.proxy(store=store), Request(path="/v1/broken")
    keys = [token(36) for _ in range(lab.scaled(5000))]
    with ThreadPoolExecutor(16) as pool:
        statuses = set(pool.map(lambda key: ask(proxy.port, broken, key).status, keys))
    require(statuses == {502}, f"requests that were to end unknown got {statuses}")

    listed, seconds = records_command(lab, store, "list", "--state=unknown")
    require(sorted(str(record["key"]) for record in listed) == sorted(keys), f"{len(listed)} of {len(keys)} are listed")
    yield Row("list", seconds, "s", f"{len(keys):,} unknown among {completed:,} completed", at_most=1)

    verdict = {"verdict": "executed", "response": {"status": 201, "body": token()}}
    verdicts = "".join(json.dumps(record | verdict) + "\n" for record in listed)
    _, seconds = records_command(lab, store, "resolve", "--from=-", given=verdicts)
    require(not records_command(lab, store, "list", "--state=unknown")[0], "some records are still unknown")
    require(ask(proxy.port, broken, keys[-1]).status == 201, "a retry did not get the verdict's response")
    yield Row("resolve them all with one command", seconds, "s")


def in_redis(lab: Lab) -> Iterator[Row]:
    """5,000 unknown records among a million, in Redis"""
    return find_and_resolve(lab, lab.redis.url)


def in_sqlite(lab: Lab) -> Iterator[Row]:
    """5,000 unknown records among a million, in SQLite"""
    return find_and_resolve(lab, f"sqlite:{lab.folder}/records.db")
