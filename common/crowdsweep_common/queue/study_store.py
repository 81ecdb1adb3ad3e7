"""The study in Redis, under its content hash. Workers share no disk with the producer."""

from typing import Literal

import redis

from crowdsweep_common.errors import InputError
from crowdsweep_common.queue.requirements import free_bytes
from crowdsweep_common.queue.timers import KEEP_SECONDS
from crowdsweep_common.study.codec import DamagedStudyError, decode_study, encode_study
from crowdsweep_common.study.study import Study

# The socket timeout applies to each write, so a slow link needs small ones.
_CHUNK_BYTES = 2**20


def study_key(content_hash: str) -> str:
    return f"crowdsweep:study:{content_hash}"


def publish_study(
    client: redis.Redis,
    study: Study,
    study_hash: str,
    *,
    replace: bool = False,
    must_fit: Literal["now", "at all"] | None = None,
) -> None:
    """Store the study unless it is there, and in either case renew its expiry. Raises InputError if it cannot fit."""
    key = study_key(study_hash)
    if not replace and client.expire(key, KEEP_SECONDS):
        return
    stored = memoryview(encode_study(study))
    if must_fit and len(stored) > free_bytes(client, must_fit == "now"):
        raise _too_large(len(stored), "maxmemory")
    transaction = client.pipeline()
    transaction.set(key, b"", ex=KEEP_SECONDS)
    for first in range(0, len(stored), _CHUNK_BYTES):
        transaction.append(key, stored[first : first + _CHUNK_BYTES])
    try:
        transaction.execute()
    except redis.ResponseError as error:
        if "exceeds maximum allowed size" not in str(error):
            raise
        client.delete(key)
        raise _too_large(len(stored), "proto-max-bulk-len") from None


def _too_large(size: int, setting: str) -> InputError:
    return InputError(
        f"The study takes {size / 1e6:,.1f} MB, and Redis's {setting} leaves no room for it. "
        f"Raise that with: CONFIG SET {setting} BYTES"
    )


def fetch_study(client: redis.Redis, content_hash: str) -> Study:
    stored = client.get(study_key(content_hash))
    if not isinstance(stored, bytes):
        raise DamagedStudyError("it is missing")
    return decode_study(stored, content_hash)
