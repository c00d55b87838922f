"""Work that any proxy does, without keys, beside nginx."""

import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from harness import Process
from suite.inputs import Request, order
from suite.lab import Lab, Target
from suite.load import Cost, Keys, Load, Workload, advantage, interleave
from suite.report import Row, require
from suite.scripted import CLIENT_FRAME, SERVER_FRAME, Scripted, download, open_websocket, upload
from suite.usage import GIB, MIB, cpu_microseconds

WEBSOCKETS = 32


def make_certificate(lab: Lab) -> Path:
    """One file with the key and the certificate."""
    file = lab.folder / "localhost.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout -"
    file.write_bytes(subprocess.run(command.split(), capture_output=True, check=True).stdout)
    return file


def requests(lab: Lab) -> Iterator[Row]:
    """CPU of nginx over ours, for TLS, short connections and 1 MiB bodies"""
    pem = make_certificate(lab)
    plain = Target(lab.proxy()), Target(lab.nginx())
    tls = Target(lab.proxy(tls_cert=pem, tls_key=pem), scheme="https"), Target(lab.nginx(None, pem), scheme="https")
    small, closing = Workload(Keys.NONE), Workload(Keys.NONE, Request(headers={"Connection": "close"}))
    down = Workload(Keys.NONE, Request("GET", "/download", b""), connections=8, least_response_bytes=MIB)
    cases = {
        "a new connection a request": (plain, closing),
        "1 MiB download": (plain, down),
        "1 MiB upload": (plain, Workload(Keys.NONE, order(MIB), connections=8)),
        "TLS": (tls, small),
        "TLS, 1 MiB download": (tls, down),
    }
    for name, ((ours, nginx), workload) in cases.items():
        costs = interleave(lab, {"ours": Load(lab, ours, workload), "nginx": Load(lab, nginx, workload)})
        yield advantage(name, costs["ours"], "nginx", costs["nginx"], 1.0)


def transfer(move: Callable[[int, int], None], blocks: int, proxy: Process) -> Cost:
    """The cost of one MiB."""
    cpu, started = cpu_microseconds(proxy), time.monotonic()
    move(proxy.port, blocks)
    return Cost((cpu_microseconds(proxy) - cpu) / blocks, blocks / (time.monotonic() - started))


def chat(seconds: float, proxy: Process) -> Cost:
    """The cost of one message and its echo."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(open_websocket(proxy.port)) for _ in range(WEBSOCKETS)]
        cpu, started, echoes = cpu_microseconds(proxy), time.monotonic(), 0
        while (elapsed := time.monotonic() - started) < seconds:
            for each in sockets:
                each.sendall(CLIENT_FRAME)
            for each in sockets:
                require(each.recv(len(SERVER_FRAME), socket.MSG_WAITALL) == SERVER_FRAME, "an echo was lost or changed")
            echoes += len(sockets)
        cpu = cpu_microseconds(proxy) - cpu
    return Cost(cpu / echoes, echoes / elapsed)


def streams(lab: Lab) -> Iterator[Row]:
    """CPU of nginx over ours, for 1 GiB bodies and WebSocket"""
    upstream = Scripted(lab)
    ours, nginx = lab.proxy(upstream=upstream.url), lab.nginx(upstream.server_port)
    blocks = lab.scaled(GIB // MIB)
    cases = {
        "1 GiB download, each MiB": partial(transfer, download, blocks),
        "1 GiB upload, each MiB": partial(transfer, upload, blocks),
        "WebSocket, a message and its echo": partial(chat, lab.settings.seconds),
    }
    for name, run in cases.items():
        costs = interleave(lab, {"ours": partial(run, ours), "nginx": partial(run, nginx)})
        yield advantage(name, costs["ours"], "nginx", costs["nginx"], 1.0)
