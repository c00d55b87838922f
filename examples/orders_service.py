#!/usr/bin/env python3
"""An orders API that charges for every request it gets. Its ledger shows whether any order was charged twice."""

import argparse
import asyncio
import hmac
import os
import random
import re
import sqlite3
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import NamedTuple

from service import payments
from service.database import Database, Result
from service.web import Refusal, Request, Response, Routes, listen

# Nothing in `charges` is unique but the id: this service must not hide a repeated request.
SCHEMA = """
CREATE TABLE IF NOT EXISTS charges (
    id INTEGER PRIMARY KEY, order_name TEXT, amount INTEGER, currency TEXT, reference TEXT, attempt TEXT);
CREATE INDEX IF NOT EXISTS charges_by_attempt ON charges (attempt);
CREATE TABLE IF NOT EXISTS fenced_attempts (attempt TEXT PRIMARY KEY) WITHOUT ROWID;
"""


class Order(NamedTuple):
    name: str
    amount: int
    currency: str


def parse_order(request: Request) -> Order:
    document = request.json()
    name, amount, currency = document.get("order"), document.get("amount"), document.get("currency")
    if not (isinstance(name, str) and 0 < len(name) <= 200 and name.isprintable()):
        raise Refusal(400, '"order" must be a name of 1 to 200 printable characters')
    if not (type(amount) is int and 0 < amount < 10**12):
        raise Refusal(400, '"amount" must be a whole number of cents, above 0 and of at most 12 digits')
    if not (isinstance(currency, str) and re.fullmatch("[A-Z]{3}", currency)):
        raise Refusal(400, '"currency" must be three capital letters, such as "USD"')
    return Order(name, amount, currency)


def receipt(charge_id: int, order: Order) -> Response:
    """Made from the stored row alone, so that a verdict can give the very answer that was lost."""
    charge = f"ch_{charge_id}"
    document = {"charge": charge, "order": order.name, "amount": order.amount, "currency": order.currency}
    return Response.of(201, document, {"X-Idempotency-External-Id": charge})


def charge(sql: sqlite3.Connection, order: Order, reference: str | None, attempt: str | None) -> Response:
    """One transaction: the check of the fence, the charge, and the payment to be made."""
    if sql.execute("SELECT 1 FROM fenced_attempts WHERE attempt = ?", (attempt,)).fetchone():
        no_effect = {"Retry-After": "1", "X-Idempotency-Outcome": "release"}
        return Response.of(503, {"error": "This attempt was given up. Send the request again"}, no_effect)
    insert = "INSERT INTO charges VALUES (NULL, ?, ?, ?, ?, ?) RETURNING id"
    [(charge_id,)] = sql.execute(insert, (*order, reference, attempt))
    payment = payments.Payment(reference or f"ch_{charge_id}", order.amount, order.currency)
    sql.execute("INSERT INTO outbox VALUES (NULL, ?, ?, ?)", payment)
    return receipt(charge_id, order)


def verdict(sql: sqlite3.Connection, attempt: str) -> dict[str, object]:
    """One transaction: either the attempt has charged, or it is fenced and never will."""
    row = sql.execute("SELECT id, order_name, amount, currency FROM charges WHERE attempt = ?", (attempt,)).fetchone()
    if row:
        return {"verdict": "executed", "response": asdict(receipt(row[0], Order(*row[1:])))}
    sql.execute("INSERT OR IGNORE INTO fenced_attempts VALUES (?)", (attempt,))
    return {"verdict": "not_executed"}


def ledger(sql: sqlite3.Connection) -> dict[str, object]:
    orders, charges = sql.execute("SELECT count(DISTINCT order_name), count(*) FROM charges").fetchone()
    repeated = sql.execute("SELECT order_name, count(*) FROM charges GROUP BY 1 HAVING count(*) > 1 LIMIT 100")
    return {"orders": orders, "charges": charges, "charged_more_than_once": dict(repeated)}


class Api:
    def __init__(self, database: Database, options: argparse.Namespace) -> None:
        self._database = database
        self._options = options

    def routes(self) -> Routes:
        routes: Routes = {("POST", "/v1/orders"): self._place_order, ("GET", "/v1/ledger"): self._show_ledger}
        if self._options.reconcile_token:
            routes["POST", "/v1/reconcile"] = self._reconcile
        return routes

    async def _place_order(self, request: Request) -> Response:
        order = parse_order(request)
        reference = request.headers.get("x-idempotency-reference")
        attempt = request.headers.get("x-idempotency-attempt")
        await self._sometimes_stall()
        response = await self._transact(lambda sql: charge(sql, order, reference, attempt))
        await self._sometimes_stall()
        return response

    async def _reconcile(self, request: Request) -> Response:
        expected = f"Bearer {self._options.reconcile_token}".encode()
        if not hmac.compare_digest(request.headers.get("authorization", "").encode("latin-1"), expected):
            raise Refusal(401, "Send the reconcile token as a bearer token", {"WWW-Authenticate": "Bearer"})
        attempt = request.json().get("attempt")
        if not (isinstance(attempt, str) and re.fullmatch("[0-9a-f]{32}", attempt)):
            raise Refusal(400, '"attempt" must be 32 hexadecimal digits')
        return Response.of(200, await self._transact(lambda sql: verdict(sql, str(attempt))))

    async def _show_ledger(self, _: Request) -> Response:
        return Response.of(200, await self._transact(ledger))

    async def _transact(self, work: Callable[[sqlite3.Connection], Result]) -> Result:
        try:
            return await self._database.transact(work)
        except sqlite3.Error as error:
            # A failed commit may still be on disk. A 503 without Retry-After makes the proxy ask for a verdict.
            raise Refusal(503, f"The database failed: {error}") from error

    async def _sometimes_stall(self) -> None:
        if random.random() < self._options.stall_share:
            await asyncio.sleep(random.uniform(0, self._options.stall_seconds))


async def serve(options: argparse.Namespace) -> None:
    database = Database(options.database, SCHEMA + payments.SCHEMA)
    server = await listen(Api(database, options).routes(), options.host, options.port)
    print(f"listening on http://{options.host}:{server.sockets[0].getsockname()[1]}", flush=True)
    await payments.deliver_outbox(database, payments.Provider(database))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=3000, help="0 picks a free one (default: %(default)s)")
    parser.add_argument("--database", default="orders.db", metavar="FILE")
    parser.add_argument(
        "--reconcile-token",
        default=os.environ.get("ORDERS_RECONCILE_TOKEN"),
        help="turns on POST /v1/reconcile (default: $ORDERS_RECONCILE_TOKEN)",
    )
    parser.add_argument("--stall-share", type=float, default=0, help="chance of a stall before a charge, and after it")
    parser.add_argument("--stall-seconds", type=float, default=2, help="the longest stall (default: %(default)s)")
    options = parser.parse_args()
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(serve(options))
    except sqlite3.Error as error:
        sys.exit(f"{options.database}: {error}")
    except (OSError, OverflowError) as error:
        sys.exit(f"cannot listen on {options.host}:{options.port}: {error}")


if __name__ == "__main__":
    main()
