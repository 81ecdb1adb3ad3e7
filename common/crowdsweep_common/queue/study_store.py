"""The study in Redis, under its content hash. Workers share no disk with the producer."""

import redis

from crowdsweep_common.queue.settings import KEEP_SECONDS
from crowdsweep_common.study.codec import DamagedStudyError, decode_study, encode_study
from crowdsweep_common.study.study import Study

# The socket timeout applies to each write, so a slow link needs small ones.
_CHUNK_BYTES = 2**20


def study_key(content_hash: str) -> str:
    return f"crowdsweep:study:{content_hash}"


def publish_study(client: redis.Redis, study: Study, study_hash: str, *, replace: bool = False) -> None:
    """Store the study unless it is there, and in either case renew its expiry."""
    key = study_key(study_hash)
    if not replace and client.expire(key, KEEP_SECONDS):
        return
    stored = memoryview(encode_study(study))
    transaction = client.pipeline()
    transaction.set(key, b"", ex=KEEP_SECONDS)
    for first in range(0, len(stored), _CHUNK_BYTES):
        transaction.append(key, stored[first : first + _CHUNK_BYTES])
    transaction.execute()


def fetch_study(client: redis.Redis, content_hash: str) -> Study:
    stored = client.get(study_key(content_hash))
    if not isinstance(stored, bytes):
        raise DamagedStudyError("it is missing")
    return decode_study(stored, content_hash)
