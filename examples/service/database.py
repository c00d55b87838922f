"""SQLite with group commit: work that arrives together shares one transaction, and so one flush to disk."""

import asyncio
import sqlite3
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")


class Database:
    def __init__(self, path: str, schema: str) -> None:
        self._connection = sqlite3.connect(path, isolation_level=None)
        self._connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;" + schema)
        self._waiting: list[tuple[Callable[[sqlite3.Connection], Any], asyncio.Future[Any]]] = []

    def transact(self, work: Callable[[sqlite3.Connection], Result]) -> asyncio.Future[Result]:
        """Runs `work` atomically, and gives its result once that is on disk."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._commit)
        done: asyncio.Future[Result] = loop.create_future()
        self._waiting.append((work, done))
        return done

    def _commit(self) -> None:
        batch = [(work, done) for work, done in self._waiting if not done.cancelled()]
        self._waiting = []
        try:
            with self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                results = [work(self._connection) for work, _ in batch]
        except Exception as error:
            for _, done in batch:
                done.set_exception(error)
        else:
            for (_, done), result in zip(batch, results):
                done.set_result(result)
