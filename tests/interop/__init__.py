"""Clients and servers that others wrote, with idemproxy between them. Run it with scripts/interop."""

import subprocess
from pathlib import Path

from harness import Process, Sandbox

HERE = Path(__file__).parent


def start_node(sandbox: Sandbox, server: str, *arguments: object) -> Process:
    port = sandbox.reserve_port()
    return Process(sandbox, server, ["node", HERE / "servers" / f"{server}.js", port, *arguments], "listening", port)


def output_of(*command: object, given: str = "") -> str:
    done = subprocess.run(list(map(str, command)), input=given, capture_output=True, text=True, timeout=120)
    if done.returncode != 0:
        raise RuntimeError(f"{command[:2]} ended with status {done.returncode}:\n{done.stderr}")
    return done.stdout
