#!/usr/bin/env python3
"""Places the orders of a CSV file. It keeps no checkpoint: if it is stopped half-way, run it again from the top."""

import csv
import hashlib
import sys
from concurrent.futures import ThreadPoolExecutor

from orders_api import Order, OrdersApi, command_line


def key_for(order: Order) -> str:
    """The same on every run. It leaves the amount out, so that an edited row is a conflict and not a second charge."""
    return "import-" + hashlib.sha256(order.order.encode()).hexdigest()


def read_orders(path: str) -> list[Order]:
    with open(path, newline="", encoding="utf-8-sig") as file:
        rows = csv.reader(file)
        table = [(rows.line_num, [cell.strip() for cell in row]) for row in rows if "".join(row).strip()]
    if not table or [name.lower() for name in table[0][1]] != list(Order._fields):
        raise ValueError("the first line must be order,amount,currency")
    for line, row in table[1:]:
        if len(row) != 3 or not row[1].isdecimal():
            raise ValueError(f"line {line} needs a name, a whole number of cents and a currency")
    return [Order(name, int(amount), currency.upper()) for _, (name, amount, currency) in table[1:]]


def main() -> None:
    parser = command_line(__doc__, timeout=30)
    parser.add_argument("file", help="with the columns order,amount,currency")
    parser.add_argument("--stop-after", type=int, metavar="ROWS", help="stop early, as a crash would")
    options = parser.parse_args()
    try:
        orders = read_orders(options.file)
    except (OSError, ValueError, csv.Error) as error:
        sys.exit(f"{options.file}: {error}")
    api = OrdersApi(options)
    with ThreadPoolExecutor(options.workers) as workers:
        answers = list(workers.map(lambda order: api.place(order, key_for(order)), orders[: options.stop_after]))
    if refused := sum(answer.status != 201 for answer in answers):
        sys.exit(f"{refused} of {len(answers)} orders were refused")


if __name__ == "__main__":
    main()
