"""A Celery task that does nothing, under crowdsweep's settings: the most that the queue can carry."""

import uuid

from celery import Celery

from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.celery_internals import RESULT_PREFIX, celery_settings
from crowdsweep_common.queue.lanes import QUEUE
from tests.support.processes import wait_until

_NAME = "no_op"
_BATCH = 500


def do_nothing() -> None:
    pass


def make_app(broker: Broker) -> Celery:
    app = Celery(_NAME, config_source=celery_settings(broker), set_as_current=False)
    app.task(name=_NAME)(do_nothing)
    return app


def run_tasks(broker: Broker, count: int) -> None:
    """Send in batches through one producer, and return once every result is stored."""
    sender = make_app(broker)
    ids = [uuid.uuid4().hex for _ in range(count)]
    with sender.producer_or_acquire() as producer, broker.client() as client:
        for first in range(0, count, _BATCH):
            with producer.batch():
                for task_id in ids[first : first + _BATCH]:
                    message = sender.amqp.create_task_message(task_id, _NAME, time_limit=3600)
                    sender.amqp.send_task_message(producer, _NAME, message, queue=QUEUE, declare=[], retry=False)
        for first in range(0, count, _BATCH):
            keys = [RESULT_PREFIX + task_id for task_id in ids[first : first + _BATCH]]
            wait_until(lambda keys=keys: client.exists(keys[-1]))  # Cheap, so that waiting takes no core.
            wait_until(lambda keys=keys: all(b"SUCCESS" in (stored or b"") for stored in client.mget(keys)))


if worker_broker := Broker.from_environment():
    app = make_app(worker_broker)
