"""What a fleet needs of Redis, and which of its errors waiting cannot mend."""

import math
import secrets
from collections.abc import Callable
from contextlib import suppress

import redis

from crowdsweep_common.findings import warn
from crowdsweep_common.queue.lanes import QUEUE
from crowdsweep_common.queue.timers import Timer

_PASSING = redis.OutOfMemoryError, redis.ReadOnlyError, redis.exceptions.MasterDownError
# Within the reply, where a transaction or a script passes it on.
_PASSING_CODES = "BUSY", "LOADING", "MISCONF", "NOREPLICAS", "OOM", "READONLY", "UNBLOCKED"
# They fall in different slots of a cluster.
_CELERY_KEYS = "celery-task-meta-probe", "_kombu.binding.probe"
_GRANT = "Grant it with: ACL SETUSER {user} "


def lasting_cause(error: BaseException | None) -> redis.RedisError | None:
    """The refusal behind an error, unless it is one that passes, such as an outage or a spell at maxmemory."""
    while error and not isinstance(error, redis.RedisError):
        error = error.__cause__
    if not isinstance(error, redis.ResponseError | redis.AuthenticationError):
        return None
    if isinstance(error, _PASSING) or any(code in reply_of(error) for code in _PASSING_CODES):
        return None
    return error


def unmet_requirement(client: redis.Redis, user: str, database: int) -> str | None:
    """Tries each kind of thing that a fleet does, and leaves nothing behind. Completes "Redis at ADDRESS ..."."""
    key = f"{QUEUE}:probe:{secrets.token_hex(6)}"
    channel = f"/{database}.{QUEUE}.pidbox"  # Of the workers' commands. They pass over an empty message.

    def use_keys() -> None:
        commands = client.pipeline()
        commands.set(key, 1)
        commands.delete(key)
        commands.brpop([key], 1)  # In a transaction it does not wait.
        commands.unlink(key)
        commands.execute()

    def use_channels() -> None:
        with client.pubsub() as subscriber:
            subscriber.psubscribe(channel)
            subscriber.get_message(timeout=Timer.SOCKET.seconds)
        client.publish(channel, "")

    def use_scripts() -> None:
        client.eval("return 1", 0)
        client.register_script("return 1")()

    needs: list[tuple[Callable[[], object], str, str]] = [
        (client.ping, "refuses the connection", "Check the user and the database's number. Cluster mode will not do."),
        (
            lambda: client.exists(key, *_CELERY_KEYS),
            "keeps this user from keys that a fleet needs",
            _GRANT + "allkeys +@read",
        ),
        (use_keys, "does not let this user write", _GRANT + "allkeys +@write +@transaction"),
        (use_channels, "has no channels for this user, and workers need them", _GRANT + "allchannels +@pubsub"),
        (use_scripts, "allows this user no scripting, and workers need it", _GRANT + "+@scripting"),
        (lambda: client.lpop(key, 1), "is older than 6.2", "Upgrade it."),
    ]
    for attempt, problem, remedy in needs:
        try:
            with suppress(redis.OutOfMemoryError):  # A full Redis must still be collected from, or cancelled.
                attempt()
        except redis.ReadOnlyError:
            return "is a read-only replica. Use its primary."
        except redis.ResponseError as error:
            if _is_cluster(error):
                return "runs in cluster mode, which Celery cannot use. Use a server with `cluster-enabled no`."
            if not lasting_cause(error):
                raise
            return f"{problem} ({reply_of(error)}). {remedy.format(user=user or 'default')}"
    return None


def _is_cluster(error: redis.ResponseError) -> bool:
    kinds = redis.exceptions.ClusterError, redis.exceptions.ClusterCrossSlotError, redis.exceptions.AskError
    return isinstance(error, kinds) or "cluster mode" in str(error)


def reply_of(error: BaseException) -> str:
    """What Redis replied, without the command, which a pipeline quotes with all its data."""
    return str(error).rpartition("caused error: ")[2][-200:].rstrip(".")


def free_bytes(client: redis.Redis, beside_its_data: bool) -> float:
    """The room that Redis has. It is infinite where Redis sets no limit, or does not tell it."""
    try:
        memory = client.info("memory")
    except redis.ResponseError as error:
        user = client.get_connection_kwargs().get("username") or "default"
        remedy = _GRANT.format(user=user) + "+info"
        warn(f"Redis does not tell whether it has room for the study ({reply_of(error)}). {remedy}")
        return math.inf
    room: float = memory.get("maxmemory") or math.inf
    if beside_its_data and memory.get("maxmemory_policy") == "noeviction":
        room -= memory["used_memory"]
    return room
