"""Which workers are alive, and which tasks each holds. This tells a dead worker from a slow task."""

import msgspec
import redis

from crowdsweep_common.queue.messages import MESSAGE_FORMAT
from crowdsweep_common.queue.timers import Timer

# Holds the id of the process that started a worker, which the worker does not outlive.
SUPERVISOR_VARIABLE = "CROWDSWEEP_SUPERVISOR"

_ROSTER = "crowdsweep:workers"


class Presence(msgspec.Struct, frozen=True):
    """What a worker says of itself, about once a second."""

    name: str
    processes: int
    # The ids of the tasks that run or wait in this worker.
    tasks: list[str]
    message_format: int | None = None
    # The shortest round trip to Redis that it has seen, in seconds.
    round_trip: float = 0
    # The ids of the sweeps whose latest tasks it has all failed.
    failing: list[str] = msgspec.field(default_factory=list)
    # For each sweep whose tasks it leaves to others, the reason.
    objections: dict[str, str] = msgspec.field(default_factory=dict)

    def objection_to(self, sweep_id: str) -> str | None:
        """Why it takes none of this sweep's tasks, if it does not."""
        if self.message_format != MESSAGE_FORMAT:
            return "it runs another release of crowdsweep. Install the same one there"
        return self.objections.get(sweep_id)


def _key(identity: str) -> str:
    return f"crowdsweep:worker:{identity}"


def announce(client: redis.Redis, identity: str, presence: Presence) -> None:
    commands = client.pipeline()
    commands.set(_key(identity), msgspec.json.encode(presence), px=Timer.ALIVE.milliseconds)
    commands.sadd(_ROSTER, _key(identity))
    commands.pexpire(_ROSTER, Timer.ALIVE.milliseconds)
    commands.execute()


def depart(client: redis.Redis, identity: str) -> None:
    client.delete(_key(identity))


def live_workers(client: redis.Redis) -> list[Presence]:
    """In the order of their names. Those whose reports have expired are taken off the roster."""
    keys = list(client.smembers(_ROSTER))
    if not keys:
        return []
    workers = []
    for key, report in zip(keys, client.mget(keys), strict=True):
        if report is None:
            client.srem(_ROSTER, key)
        else:
            workers.append(msgspec.json.decode(report, type=Presence))
    return sorted(workers, key=lambda worker: worker.name)
