#!/usr/bin/env python3
"""An impatient client: it gives up on a slow answer and asks again. Its key is random, and made once an order."""

import uuid
from concurrent.futures import ThreadPoolExecutor

from orders_api import Order, OrdersApi, command_line


def main() -> None:
    parser = command_line(__doc__, timeout=0.25)
    parser.add_argument("--orders", type=int, default=10)
    options = parser.parse_args()
    api = OrdersApi(options)
    session = uuid.uuid4().hex[:8]

    def check_out(number: int) -> None:
        key = str(uuid.uuid4())  # Outside the retry loop: a key made for each try protects nothing.
        api.place(Order(f"web-{session}-{number}", amount=1200 + number), key)

    with ThreadPoolExecutor(options.workers) as shoppers:
        list(shoppers.map(check_out, range(options.orders)))


if __name__ == "__main__":
    main()
