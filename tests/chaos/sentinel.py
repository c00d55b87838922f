"""A primary, its replica and three Sentinels."""

import random

from chaos.stores import REPLICATED, Replicated, cut, in_step
from harness import Sandbox, wait_until
from harness.redis import Redis

NAME = "records"
# Sentinels that notice a death at the same moment split their vote, and then wait long for the next one.
DOWN_AFTER_MS = (700, 1200, 2500)


class Sentinel(Replicated):
    def __init__(self, sandbox: Sandbox, chance: random.Random) -> None:
        first = Redis(sandbox, "redis-1", REPLICATED)
        second = Redis(sandbox, "redis-2", [*REPLICATED, f"replicaof 127.0.0.1 {first.port}"])
        super().__init__(chance, [[first, second]])
        wait_until("the replica", lambda: in_step([first, second]))
        settings = [f"sentinel monitor {NAME} 127.0.0.1 {first.port} 2", f"sentinel failover-timeout {NAME} 4000"]
        self._sentinels = [
            Redis(sandbox, f"sentinel-{n}", [*settings, f"sentinel down-after-milliseconds {NAME} {ms}"], sentinel=True)
            for n, ms in enumerate(DOWN_AFTER_MS, 1)
        ]
        for sentinel in self._sentinels:
            self._tune(sentinel)
        hosts = ",".join(f"127.0.0.1:{sentinel.port}" for sentinel in self._sentinels)
        self.options["store"] = f"redis+sentinel://{hosts}/{NAME}"
        self.faults.append(self.kill_sentinel)
        self._await_health()

    def kill_sentinel(self) -> None:
        with self._pair():
            sentinel = self._chance.choice(self._sentinels)
            sentinel.kill()
            self._linger(1)
            sentinel.start()
            self._tune(sentinel)

    @staticmethod
    def _tune(sentinel: Redis) -> None:
        """By default a Sentinel looks at roles every 10 s, and rests for 30 s after it was starved of CPU."""
        sentinel.call("SENTINEL", "DEBUG", "info-period", 1000, "tilt-period", 2000)

    def _demote(self, old: Redis, new: Redis) -> None:
        # A Sentinel that still took `old` for the primary would see that it is a replica, and fail over again.
        wait_until("every Sentinel to know", lambda: self._named_primaries() == {new.port})
        old.call("REPLICAOF", "127.0.0.1", new.port)
        old.call("CONFIG", "REWRITE")

    def _all_know(self, roles: list[tuple[Redis, Redis]]) -> bool:
        [(primary, replica)] = roles
        ready_primary = {"port": str(primary.port), "flags": "master", "num-other-sentinels": "2"}
        ready_replica = {"port": str(replica.port), "flags": "slave", "master-link-status": "ok"}
        return all(
            includes(sentinel.call("SENTINEL", "MASTER", NAME), ready_primary)
            and any(includes(seen, ready_replica) for seen in sentinel.call("SENTINEL", "REPLICAS", NAME))
            for sentinel in self._sentinels
        )

    def _named_primaries(self) -> set[int]:
        return {int(sentinel.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", NAME)[1]) for sentinel in self._sentinels}

    def _is_announced(self, primary: Redis) -> bool:
        return primary.port in self._named_primaries()

    def _ask_for_failover(self, replica: Redis) -> object:
        return self._sentinels[0].call("SENTINEL", "FAILOVER", NAME)

    def _allow_failover(self, allowed: bool) -> None:
        for sentinel in self._sentinels:
            sentinel.call("SENTINEL", "SET", NAME, "quorum", 2 if allowed else len(self._sentinels) + 1)


class StrictSentinel(Sentinel):
    """With `store_replicas: 1`, even a replica that was cut off has every reservation that was acted on."""

    def __init__(self, sandbox: Sandbox, chance: random.Random) -> None:
        super().__init__(sandbox, chance)
        self.options["store_replicas"] = 1
        self.faults = [self.cut_off_replica_then_kill_primary, self.fail_over_by_hand, self.pause_primary]

    def cut_off_replica_then_kill_primary(self) -> None:
        with self._pair() as (primary, replica):
            with cut(primary, replica):
                self._linger(2)
                primary.kill()
            self._await_promotion(replica)
            primary.start()
            self._demote(primary, replica)


def includes(names_and_values: list[str], expected: dict[str, str]) -> bool:
    return expected.items() <= dict(zip(names_and_values[::2], names_and_values[1::2])).items()
