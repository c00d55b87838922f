"""What options, kinds of body and a second thread add to a protected request."""

import base64
import json
import random
from collections.abc import Iterator
from dataclasses import replace

from harness import Proxy, http_get
from suite import inputs
from suite.client import ask
from suite.inputs import Request, token
from suite.lab import CORES, Lab
from suite.load import Load, Workload, interleave, overhead
from suite.report import Row, require
from suite.usage import KIB


def with_routes(lab: Lab, request: Request) -> Proxy:
    """The request matches only the last of 200."""
    routes = [{"path": f"/v1/{token(8)}/*/{token(6)}/**", "ttl": "1h"} for _ in range(199)]
    file = lab.folder / "routes.json"
    file.write_text(json.dumps({"routes": [*routes, {"path": request.path, "key": "required"}]}))
    proxy = lab.proxy(config=file)
    require(ask(proxy.port, request).status == 400, "the last route is not in force")
    return proxy


def with_encryption(lab: Lab, request: Request) -> Proxy:
    proxy = lab.proxy(encryption_keys=base64.b64encode(random.randbytes(32)).decode())
    require(ask(proxy.port, request, token()).status == 201, "an encrypting proxy refused a request")
    stored = [lab.redis.call("GET", key) for key in lab.redis.call("SCAN", 0, "TYPE", "string")[1]]
    require(stored and lab.upstream.order_id not in "".join(stored), "the response was not stored encrypted")
    return proxy


def options(lab: Lab) -> Iterator[Row]:
    """CPU of a protected request with a feature, over that without"""
    request = Request()
    plain, logging = lab.proxy(), lab.proxy(access_log="json")

    def load(proxy: Proxy, sent: Request = request) -> Load:
        return Load(lab, lab.on_redis(proxy), Workload(request=sent))

    loads = {
        "access log, to a file": load(logging),
        "metrics scraped four times a second": replace(
            load(plain), meanwhile=lambda: http_get(plain.admin_port, "/metrics")
        ),
        "encryption": load(with_encryption(lab, request)),
        "200 routes": load(with_routes(lab, request)),
        "JWT and cookies": load(plain, replace(request, headers=inputs.browser_credentials())),
    }
    costs = interleave(lab, {"plain": load(plain), **loads})
    served = logging.metric("idemproxy_requests_total")
    logging.stop()
    logged = logging.log.read_bytes().count(request.path.encode())
    require(logged >= served, f"the access log has {logged} lines for {served:.0f} requests")
    for name in loads:
        yield overhead(name, costs[name], costs["plain"], 1.1)


def formats(lab: Lab) -> Iterator[Row]:
    """CPU of a protected request with another kind of body, over that with as much JSON"""
    target = lab.on_redis(lab.proxy())
    for kib in (4, 64):
        order = inputs.order(kib * KIB)
        others = {
            "form": replace(order, body=inputs.form_body(kib * KIB), headers={"Content-Type": inputs.FORM}),
            "multipart": replace(
                order, body=inputs.multipart_body(kib * KIB), headers={"Content-Type": inputs.MULTIPART}
            ),
        }
        requests = {"JSON": order, **others}
        costs = interleave(lab, {name: Load(lab, target, Workload(request=sent)) for name, sent in requests.items()})
        for name in others:
            yield overhead(f"{kib} KiB {name}", costs[name], costs["JSON"], 1.0)


def threads(lab: Lab) -> Iterator[Row]:
    """CPU of a protected request with two threads, over that with one"""
    proxies = {count: lab.on_redis(lab.proxy(CORES[:2], threads=count)) for count in (1, 2)}
    costs = interleave(
        lab,
        {
            "one": Load(lab, proxies[1]),
            "two": Load(lab, proxies[2]),
            "two, busier": Load(lab, proxies[2], Workload(connections=128)),
        },
    )
    yield overhead("64 connections in all", costs["two"], costs["one"], 1.1)
    yield overhead("64 connections a thread", costs["two, busier"], costs["one"], 1.1)
