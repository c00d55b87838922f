"""The three paths of a request, beside proxies that protect nothing."""

from collections.abc import Iterator

from suite.chart import bar_chart
from suite.inputs import order
from suite.lab import Lab, Target
from suite.load import Cost, Keys, Load, Workload, advantage, interleave
from suite.report import Row
from suite.usage import KIB

PEERS = ("nginx", "HAProxy")
PATHS = {"protected request": (Keys.NEW, 1.0), "replay": (Keys.REPEATED, None), "pass-through": (Keys.NONE, 1.3)}


class Contest:
    def __init__(self, lab: Lab) -> None:
        ours = lab.on_redis(lab.proxy())
        self._lab = lab
        self._entries = {path: (ours, keys) for path, (keys, _) in PATHS.items()}
        self._entries |= {"nginx": (Target(lab.nginx()), Keys.NONE), "HAProxy": (Target(lab.haproxy()), Keys.NONE)}

    def run(self, size: int = 256, connections: int = 64) -> dict[str, Cost]:
        request = order(size)
        loads = {
            name: Load(self._lab, target, Workload(keys, request, connections))
            for name, (target, keys) in self._entries.items()
        }
        return interleave(self._lab, loads)


def rows_of(costs: dict[str, Cost], case: str) -> Iterator[Row]:
    best, other = sorted(PEERS, key=lambda peer: costs[peer].cpu)
    for path, (_, goal) in PATHS.items():
        yield advantage(f"{case}: {path}", costs[path], best, costs[best], goal)
    yield advantage(f"{case}: pass-through, by the slower peer", costs["pass-through"], other, costs[other], None)
    for path in ("protected request", "replay"):
        yield Row(f"{case}: Redis CPU, {path}", costs[path].redis_cpu, "us")


def usual_case(lab: Lab) -> Iterator[Row]:
    """CPU of the faster plain proxy over ours, at 256 B and 64 connections"""
    costs = Contest(lab).run()
    yield from rows_of(costs, "256 B")
    if lab.settings.chart:
        ours = {f"idemproxy, {path}": costs[path].cpu for path in PATHS}
        theirs = {f"{peer}, no protection": costs[peer].cpu for peer in PEERS}
        case = "One thread, 256-byte JSON bodies, 64 connections; Redis's own time is not included"
        lab.settings.chart.write_text(bar_chart("Proxy CPU time a request (less is better)", case, ours, theirs))


def sizes(lab: Lab) -> Iterator[Row]:
    """CPU of the faster plain proxy over ours, with larger bodies"""
    contest = Contest(lab)
    for kib in (4, 64):
        yield from rows_of(contest.run(size=kib * KIB), f"{kib} KiB")


def connections(lab: Lab) -> Iterator[Row]:
    """CPU of the faster plain proxy over ours, with fewer and more connections"""
    contest = Contest(lab)
    for count in (1, 16, 512):
        yield from rows_of(contest.run(connections=count), f"{count} open")
