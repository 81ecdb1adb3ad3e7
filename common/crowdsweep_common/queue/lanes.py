"""A sweep's Celery queues, called its lanes, and the register from which workers learn of them.

Tasks that share a cache share a numbered lane. The urgent lane is for tasks that were lost, and each
worker has a lane of its own, for tasks that failed on another.
"""

import hashlib
from collections.abc import Iterable
from typing import cast

import msgspec
import redis

from crowdsweep_common.queue.timers import KEEP_SECONDS, Timer

# The one queue that Celery knows of. Every lane's name starts with it.
QUEUE = "crowdsweep"
# Between QUEUE and the rest of a lane's name, in which it never occurs.
SEPARATOR = ":"
# A worker names every lane whenever it asks for a task. Past this many, a lane holds several caches' tasks in turn.
MOST_LANES = 32

REGISTER = "crowdsweep:register"
_STRIKE_OFF_IF_GONE = "if redis.call('EXISTS', unpack(KEYS, 2)) == 0 then redis.call('HDEL', KEYS[1], ARGV[1]) end"


def sweep_of(task_id: str) -> str:
    """A task's id starts with its sweep's."""
    return task_id.partition("_")[0]


def finished_key(sweep_id: str) -> str:
    """A list of the ids whose results have been stored. It only spares the collector a search."""
    return f"crowdsweep:finished:{sweep_id}"


class Lanes(msgspec.Struct, frozen=True):
    """One sweep's entry in the register."""

    sweep_id: str
    count: int
    # The sweep's `Description`, by which a worker that cannot do its tasks knows to leave them to others.
    description: str = ""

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
        """Offer the sweep to the workers, and put off the expiry of the `renewed` lanes.

        This raises at maxmemory, when workers cannot announce themselves and would be taken for dead.
        """
        commands = client.pipeline(transaction=False)
        commands.set(self._collector_key, 1, px=Timer.ALIVE.milliseconds)
        commands.hset(REGISTER, self.sweep_id, msgspec.json.encode(self).decode())
        for key in (REGISTER, *renewed):
            commands.expire(key, KEEP_SECONDS)
        commands.execute()

    def strike_off_if_idle(self, client: redis.Redis) -> None:
        """A sweep with neither tasks nor a collector would only lengthen every worker's request."""
        keys = [REGISTER, self._collector_key, self.urgent, *self.numbered]
        client.eval(_STRIKE_OFF_IF_GONE, len(keys), *keys, self.sweep_id)


def registered(client: redis.Redis) -> list[Lanes]:
    """The sweeps that are on offer."""
    entries = cast(list[bytes], client.hvals(REGISTER))
    return [msgspec.json.decode(entry, type=Lanes) for entry in entries]


def lengths_of(client: redis.Redis, sweeps: Iterable[Lanes]) -> dict[str, int]:
    """The number of tasks in each numbered lane."""
    names = [lane for lanes in sweeps for lane in lanes.numbered]
    commands = client.pipeline(transaction=False)
    for name in names:
        commands.llen(name)
    return dict(zip(names, commands.execute(), strict=True))
