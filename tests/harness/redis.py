"""Redis servers that keep what they acknowledge, and a plain way to command them."""

import socket
from typing import Any, BinaryIO

from harness import Process, Sandbox

DURABLE = ["appendonly yes", "appendfsync always", "maxmemory-policy noeviction", 'save ""']


class RedisError(OSError):
    """An error reply."""


class Redis(Process):
    """Its settings are in a file, where Redis and Sentinel record changes of role for the next start."""

    def __init__(self, sandbox: Sandbox, name: str, settings: list[str] = DURABLE, sentinel: bool = False) -> None:
        port = sandbox.reserve_port()
        folder = sandbox.folder / name
        folder.mkdir()
        file = folder / "redis.conf"
        file.write_text("\n".join(["bind 127.0.0.1", f"port {port}", f'dir "{folder}"', *settings, ""]))
        command: list[object] = ["redis-server", file, *(["--sentinel"] if sentinel else [])]
        super().__init__(sandbox, name, command, "Ready to accept connections|Sentinel ID is", port)

    @property
    def url(self) -> str:
        return f"redis://127.0.0.1:{self.port}"

    def call(self, *words: object) -> Any:
        """Strings come and go as Latin-1, which keeps every byte."""
        command = f"*{len(words)}\r\n" + "".join(f"${len(word)}\r\n{word}\r\n" for word in map(str, words))
        with socket.create_connection(("127.0.0.1", self.port), timeout=30) as server, server.makefile("rb") as replies:
            server.sendall(command.encode("latin-1"))
            return _read_reply(replies)

    def info(self, *command: str) -> dict[str, str]:
        return dict(line.split(":", 1) for line in self.call(*command or ["INFO"]).splitlines() if ":" in line)


def _read_reply(replies: BinaryIO) -> Any:
    line = replies.readline().decode("latin-1")
    match line[:1], line[1:-2]:
        case "+", text:
            return text
        case ":", number:
            return int(number)
        case "$" | "*", "-1":
            return None
        case "$", length:
            return replies.read(int(length) + 2)[:-2].decode("latin-1")
        case "*", count:
            return [_read_reply(replies) for _ in range(int(count))]
    raise RedisError(line.strip() or "the connection closed")
