#!/usr/bin/env python3
"""Workers on a queue that delivers at least once. The key is the job's id, which every delivery shares."""

import random
import sys
import threading
import time
import uuid
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from orders_api import Order, OrdersApi, TryAgain, command_line

VISIBILITY_SECONDS = 0.2
LOST_ACKNOWLEDGEMENTS = 0.2


class Job(NamedTuple):
    id: str
    order: Order


class Queue:
    """A job that is not acknowledged in time is handed out again, even while its first worker is still at it."""

    def __init__(self, jobs: list[Job]) -> None:
        self._lock = threading.Lock()
        self._fresh = deque(jobs)
        self._handed_out: deque[tuple[float, Job]] = deque()
        self._open = {job.id for job in jobs}

    def receive(self) -> Job | None:
        """Nothing once every job is acknowledged."""
        while self._open:
            with self._lock:
                job = self._next_due()
                if job:
                    self._handed_out.append((time.monotonic() + VISIBILITY_SECONDS, job))
                    return job
            time.sleep(VISIBILITY_SECONDS / 10)
        return None

    def acknowledge(self, job: Job) -> None:
        if random.random() >= LOST_ACKNOWLEDGEMENTS:
            with self._lock:
                self._open.discard(job.id)

    def _next_due(self) -> Job | None:
        while self._handed_out and self._handed_out[0][0] <= time.monotonic():
            _, job = self._handed_out.popleft()
            if job.id in self._open:
                return job
        return self._fresh.popleft() if self._fresh else None


def work(queue: Queue, api: OrdersApi, patience: float) -> None:
    last_answer = time.monotonic()
    while job := queue.receive():
        try:
            api.try_once(job.order, key=job.id)
        except TryAgain as failure:
            if time.monotonic() - last_answer > patience:
                sys.exit(f"{job.order.order} is still open ({failure}). Send it again later with the key {job.id}")
        else:
            last_answer = time.monotonic()
            queue.acknowledge(job)


def main() -> None:
    parser = command_line(__doc__, timeout=30)
    parser.add_argument("--orders", type=int, default=10)
    options = parser.parse_args()
    ids = [str(uuid.uuid4()) for _ in range(options.orders)]
    queue = Queue([Job(job_id, Order(f"job-{job_id}", amount=900)) for job_id in ids])
    api = OrdersApi(options)
    with ThreadPoolExecutor(options.workers) as workers:
        list(workers.map(lambda _: work(queue, api, options.patience), range(options.workers)))


if __name__ == "__main__":
    main()
