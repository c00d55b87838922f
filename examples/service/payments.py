"""The outbox's courier, and a stand-in for the payment provider that it delivers to."""

import asyncio
from typing import NamedTuple, NoReturn

from service.database import Database

SCHEMA = """
CREATE TABLE IF NOT EXISTS outbox (id INTEGER PRIMARY KEY, reference TEXT, amount INTEGER, currency TEXT);
CREATE TABLE IF NOT EXISTS provider_payments (reference TEXT PRIMARY KEY, amount INTEGER, currency TEXT) WITHOUT ROWID;
"""
BATCH = 2000
POLL_SECONDS = 0.1


class Payment(NamedTuple):
    reference: str
    amount: int
    currency: str


class Provider:
    """Like a real provider, it pays once for each idempotency key, and shares no transaction with its caller."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def pay(self, payments: list[Payment]) -> None:
        insert = "INSERT OR IGNORE INTO provider_payments VALUES (?, ?, ?)"
        await self._database.transact(lambda sql: sql.executemany(insert, payments))


async def deliver_outbox(database: Database, provider: Provider) -> NoReturn:
    """A crash between paying and deleting repeats a payment, which the provider knows by its reference."""
    oldest = "SELECT id, reference, amount, currency FROM outbox ORDER BY id LIMIT ?"
    while True:
        rows = await database.transact(lambda sql: sql.execute(oldest, (BATCH,)).fetchall())
        if rows:
            await provider.pay([Payment(*row[1:]) for row in rows])
            await database.transact(lambda sql: sql.execute("DELETE FROM outbox WHERE id <= ?", (rows[-1][0],)))
        if len(rows) < BATCH:
            await asyncio.sleep(POLL_SECONDS)
