"""Which workers are alive, and which tasks each holds. This tells a dead worker from a slow task."""

import json
from dataclasses import asdict, dataclass, field, fields

import redis

from crowdsweep_common.queue.timers import Timer

_ROSTER = "crowdsweep:workers"


@dataclass(frozen=True)
class Presence:
    name: str
    processes: int
    # The ids of the tasks that run or wait in this worker.
    tasks: list[str]
    message_format: int = 1
    # The least that it has seen, to Redis, in seconds.
    round_trip: float = 0
    # The sweeps whose latest tasks it has all failed.
    failing: list[str] = field(default_factory=list)


def _key(identity: str) -> str:
    return f"crowdsweep:worker:{identity}"


def announce(client: redis.Redis, identity: str, presence: Presence) -> None:
    commands = client.pipeline()
    commands.set(_key(identity), json.dumps(asdict(presence)), px=Timer.ALIVE.milliseconds)
    commands.sadd(_ROSTER, _key(identity))
    commands.pexpire(_ROSTER, Timer.ALIVE.milliseconds)
    commands.execute()


def depart(client: redis.Redis, identity: str) -> None:
    client.delete(_key(identity))


def live_workers(client: redis.Redis) -> list[Presence]:
    keys = list(client.smembers(_ROSTER))
    reports = dict(zip(keys, client.mget(keys) if keys else [], strict=True))
    if gone := [key for key, report in reports.items() if report is None]:
        client.srem(_ROSTER, *gone)
    # Only the fields known here are read, as a worker of a later release may send more.
    live = (json.loads(report) for report in reports.values() if report is not None)
    known = {each.name for each in fields(Presence)}
    workers = (Presence(**{name: each[name] for name in known & each.keys()}) for each in live)
    return sorted(workers, key=lambda worker: worker.name)
