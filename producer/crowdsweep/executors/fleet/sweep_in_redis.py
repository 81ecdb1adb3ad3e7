"""One sweep's things in Redis: its queued messages, its stored results and its cancel flag."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import redis

from crowdsweep_common.grid import Combination
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.settings import KEEP_SECONDS, QUEUE_KEYS

# Where Celery's Redis backend keeps results. Reading them by MGET is ten times cheaper than its API.
RESULT_PREFIX = "celery-task-meta-"

_CHUNK = 2000
# One pass that is atomic and keeps other sweeps' messages in their order.
_WITHDRAW = """
local withdrawn = 0
for _, key in ipairs(KEYS) do
    for _ = 1, redis.call('LLEN', key) do
        local message = redis.call('RPOP', key)
        if string.find(message, ARGV[1], 1, true) then withdrawn = withdrawn + 1
        else redis.call('LPUSH', key, message) end
    end
end
return withdrawn
"""


def chunks(items: Sequence[str]) -> Iterator[Sequence[str]]:
    return (items[first : first + _CHUNK] for first in range(0, len(items), _CHUNK))


class SweepInRedis:
    def __init__(self, broker: Broker, sweep_id: str) -> None:
        self.client: redis.Redis = broker.client()
        self._prefix = f"{sweep_id}_"
        self._cancel_key = f"crowdsweep:cancelled:{sweep_id}"
        self._collector_key = f"crowdsweep:collector:{sweep_id}"

    def task_id(self, combination: Combination) -> str:
        """The same in every run, so that a later collector finds what an earlier one sent."""
        return self._prefix + "_".join(map(str, combination.values()))

    def queued(self) -> set[str]:
        """Workers pop from the far end and producers push to the near one, so paging skips nothing."""
        own_id = re.compile(f'"({re.escape(self._prefix)}[^"]*)"'.encode())
        found: set[str] = set()
        for key in QUEUE_KEYS:
            first = 0
            while page := self.client.lrange(key, first, first + _CHUNK - 1):
                found.update(match[1].decode() for message in page if (match := own_id.search(message)))  # type: ignore[arg-type]
                first += len(page)
        return found

    def withdraw(self) -> int:
        return int(self.client.eval(_WITHDRAW, len(QUEUE_KEYS), *QUEUE_KEYS, f'"{self._prefix}'))

    def stored(self, task_ids: Sequence[str]) -> Iterator[tuple[str, dict[str, Any]]]:
        """Celery's record of each task that has one. What is not such a record counts as none."""
        for chunk in chunks(task_ids):
            for task_id, stored in zip(chunk, self.client.mget([RESULT_PREFIX + i for i in chunk]), strict=True):
                try:
                    record = json.loads(stored) if stored else None
                except ValueError:
                    continue
                if isinstance(record, dict) and "status" in record:
                    yield task_id, record

    def forget(self, task_ids: Iterable[str]) -> None:
        for chunk in chunks([RESULT_PREFIX + task_id for task_id in task_ids]):
            self.client.delete(*chunk)

    def renew(self) -> None:
        """Raises at maxmemory, when workers cannot announce themselves and would be taken for dead."""
        commands = self.client.pipeline(transaction=False)
        commands.set(self._collector_key, 1, ex=1)
        for key in QUEUE_KEYS:
            commands.expire(key, KEEP_SECONDS)
        commands.execute()

    def cancel(self) -> int:
        """Withdraw the queued tasks, and tell a live collector not to send them again."""
        withdrawn = self.withdraw()  # First, as at maxmemory it makes room for the flag.
        self.client.set(self._cancel_key, 1, ex=KEEP_SECONDS)
        return withdrawn

    def is_cancelled(self) -> bool:
        return bool(self.client.exists(self._cancel_key))

    def clear_cancellation(self) -> bool:
        return bool(self.client.delete(self._cancel_key))
