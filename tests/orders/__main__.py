"""Run from tests/: python3 -m orders [--binary FILE] ORDERS"""

import argparse
import json
import sys
from pathlib import Path

from harness import BINARY, ROOT, Process, Proxy, Sandbox, wait_until
from harness.ledger import Judge, OrdersService
from harness.redis import Redis


def start_client(sandbox: Sandbox, program: str, replicas: list[Proxy], *arguments: object) -> Process:
    urls = [f"--url={replica.url}" for replica in replicas]
    return Process(sandbox, program, [sys.executable, ROOT / "examples/clients" / f"{program}.py", *urls, *arguments])


def write_batch(sandbox: Sandbox, rows: int) -> Path:
    """As a spreadsheet saves it: with a byte order mark and CRLF."""
    file = sandbox.folder / "batch.csv"
    lines = ["Order,Amount,Currency", *(f"row-{row},{100 + row},EUR" for row in range(rows)), ""]
    file.write_text("\n".join(lines), encoding="utf-8-sig", newline="\r\n")
    return file


def wait_for_answers(client: Process, count: int) -> None:
    wait_until(f"{count} answers to {client.name}", lambda: client.log.read_bytes().count(b"\n") >= count, 600)


def place_orders(sandbox: Sandbox, replicas: list[Proxy], total: int) -> list[Process]:
    third = total // 3
    rows = total - 2 * third
    web = start_client(sandbox, "retrying_client", replicas, f"--orders={third}")
    queue = start_client(sandbox, "queue_worker", replicas, f"--orders={third}")
    batch = start_client(sandbox, "batch_import", replicas, write_batch(sandbox, rows))
    wait_for_answers(batch, rows // 2)
    batch.crash_and_restart()
    replicas[0].kill()
    for client in (web, queue, batch):
        client.wait(600)
    replicas[1].stop()
    return [web, queue, batch]


def run(binary: Path, total: int) -> bool:
    with Sandbox() as sandbox:
        # Stalls outlast the web client's time-out and the queue's, so that duplicates meet requests still running.
        service = OrdersService(sandbox, stall_share=0.05, stall_seconds=0.8)
        options: dict[str, object] = {**service.proxy_options(), "store": Redis(sandbox, "redis").url, "lease": "2s"}
        replicas = [Proxy(sandbox, name, binary, options) for name in ("proxy-a", "proxy-b")]
        judge = Judge()
        for client in place_orders(sandbox, replicas, total):
            answers = [json.loads(line) for line in client.log.read_text().splitlines()]
            for answer in answers:
                judge.hear(answer["order"], answer["status"], answer["replayed"], answer["body"].encode())
            replays = sum(answer["replayed"] for answer in answers)
            print(f"{client.name}: {len(answers)} answers, {replays} of them replays")
            if not replays:
                judge.object_to("client that saw no replay", client.name)
        judge.audit(service)
        if len(judge.receipts) != total:
            judge.object_to("orders missing", f"{len(judge.receipts)} of {total} were placed")
        [(charges,)] = service.query("SELECT count(*) FROM charges")
        print(f"{total} orders, {charges} charges")
        sandbox.keep = not judge.pronounce()
    return not sandbox.keep


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python3 -m orders")
    parser.add_argument("orders", type=int, help="how many, between the three clients; a few hundred at least")
    parser.add_argument("--binary", type=Path, default=BINARY)
    arguments = parser.parse_args()
    sys.exit(0 if run(arguments.binary, arguments.orders) else 1)
