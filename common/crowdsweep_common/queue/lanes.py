"""A sweep's Celery queues, its lanes, and the register from which workers learn of them.

Tasks that share a cache share a numbered lane. The urgent lane is for tasks that were lost, and each
worker has a lane of its own, for tasks that failed on another.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import redis

from crowdsweep_common.queue.timers import KEEP_SECONDS, QUEUE, SEPARATOR, Timer

# A worker names every lane whenever it asks for a task. Past this many, a lane holds several caches' tasks in turn.
MOST_LANES = 32
# Message format 1 had these two for all sweeps.
FORMER_LANES = QUEUE, f"{QUEUE}{SEPARATOR}1"

_REGISTER = "crowdsweep:sweeps"
_STRIKE_OFF_IF_GONE = "if redis.call('EXISTS', unpack(KEYS, 2)) == 0 then redis.call('HDEL', KEYS[1], ARGV[1]) end"


def sweep_of(task_id: str) -> str:
    return task_id.partition("_")[0]


def finished_key(sweep_id: str) -> str:
    """A list of the ids whose results have been stored. It only spares the collector a search."""
    return f"crowdsweep:finished:{sweep_id}"


@dataclass(frozen=True)
class Lanes:
    sweep_id: str
    count: int

    def lane(self, name: int | str) -> str:
        return f"{QUEUE}{SEPARATOR}{self.sweep_id}.{name}"

    @property
    def numbered(self) -> list[str]:
        return [self.lane(number) for number in range(self.count)]

    @property
    def urgent(self) -> str:
        return self.lane("urgent")

    def of_worker(self, name: str) -> str:
        return self.lane("for-" + hashlib.sha256(name.encode()).hexdigest()[:12])

    @property
    def _collector_key(self) -> str:
        return f"crowdsweep:collector:{self.sweep_id}"

    def register(self, client: redis.Redis, renewed: Iterable[str]) -> None:
        """Raises at maxmemory, when workers cannot announce themselves and would be taken for dead."""
        commands = client.pipeline(transaction=False)
        commands.set(self._collector_key, 1, px=Timer.ALIVE.milliseconds)
        commands.hset(_REGISTER, self.sweep_id, str(self.count))
        for key in (_REGISTER, *renewed):
            commands.expire(key, KEEP_SECONDS)
        commands.execute()

    def strike_off_if_idle(self, client: redis.Redis) -> None:
        """A sweep with neither tasks nor a collector would only lengthen every worker's request."""
        keys = _REGISTER, self._collector_key, self.urgent, *self.numbered
        client.eval(_STRIKE_OFF_IF_GONE, len(keys), *keys, self.sweep_id)


def registered(client: redis.Redis) -> list[Lanes]:
    return [Lanes(sweep_id.decode(), int(count)) for sweep_id, count in client.hgetall(_REGISTER).items()]  # type: ignore[union-attr]


def lengths_of(client: redis.Redis, sweeps: Iterable[Lanes]) -> dict[str, int]:
    names, commands = [lane for lanes in sweeps for lane in lanes.numbered], client.pipeline(transaction=False)
    for name in names:
        commands.llen(name)
    return dict(zip(names, commands.execute(), strict=True))
