"""Which workers are alive, and which tasks each holds. This tells a dead worker from a slow task."""

import json
from dataclasses import asdict, dataclass

import redis

from crowdsweep_common.queue.timers import Timer

_ROSTER = "crowdsweep:workers"


@dataclass(frozen=True)
class Presence:
    name: str
    processes: int
    # The ids of the tasks that run or wait in this worker.
    tasks: list[str]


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
    workers = (Presence(each["name"], each["processes"], each["tasks"]) for each in live)
    return sorted(workers, key=lambda worker: worker.name)
