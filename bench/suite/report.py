"""Results, and the goals that they are held against."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


class VoidRun(RuntimeError):
    """The work was not done as the benchmark meant it, so its figures would mislead."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise VoidRun(otherwise)


def medians(rounds: Iterable[Sequence[float]]) -> list[float]:
    """Of each figure, over the rounds."""
    return [statistics.median(figure) for figure in zip(*rounds)]


@dataclass(frozen=True)
class Row:
    name: str
    value: float
    unit: str
    detail: str = ""
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool | None:
        """None where there is no goal."""
        if self.at_least is not None:
            return self.value >= self.at_least
        return None if self.at_most is None else self.value <= self.at_most

    def __str__(self) -> str:
        bounds = ((">=", self.at_least), ("<=", self.at_most))
        goal = "".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None)
        verdict = {True: "met", False: "MISSED", None: ""}[self.met]
        return f"  {self.name:<52}{self.value:9.2f} {self.unit:<4}{goal:<8}{verdict:<7}{self.detail}".rstrip()
