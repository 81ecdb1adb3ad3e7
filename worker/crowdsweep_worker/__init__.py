"""The Celery app: `celery -A crowdsweep_worker worker`, with the broker in CROWDSWEEP_BROKER."""

from crowdsweep_worker.tasks import app

__all__ = ["app"]
