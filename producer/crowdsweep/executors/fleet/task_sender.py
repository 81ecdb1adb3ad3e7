"""Enqueues Celery tasks: one for each combination."""

from collections.abc import Mapping

from celery import Celery

from crowdsweep.store.manifest import Manifest
from crowdsweep_common.grid import describe
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.messages import TASK_NAME, describe_sweep
from crowdsweep_common.queue.settings import QUEUE, celery_settings


class TaskSender:
    def __init__(self, broker: Broker, study_hash: str, manifest: Manifest) -> None:
        self._settings = celery_settings(broker)
        self._app = Celery("crowdsweep", config_source=self._settings, set_as_current=False, fixups=[])
        self._sweep = describe_sweep(study_hash, manifest.plan, manifest.grid.ranges)
        self._grid, self._time_limit = manifest.grid, manifest.dispatch.time_limit
        self._producer = None

    def send(self, positions: Mapping[str, int], priority: int) -> None:
        """Publish in batches, below `send_task`, which would subscribe to every task's result."""
        amqp = self._app.amqp
        try:
            # The URL is given again, or a CELERY_BROKER_URL meant for another project would win.
            producer = self._producer or amqp.Producer(
                self._app.connection_for_write(self._settings["broker_url"], transport_options={"max_retries": 0}),
                auto_declare=False,
            )
            self._producer = producer
            with producer.batch():
                for task_id, position in positions.items():
                    combination = self._grid[position]
                    message = amqp.create_task_message(
                        task_id,
                        TASK_NAME,
                        kwargs={**combination, "sweep": self._sweep},
                        argsrepr="()",
                        kwargsrepr=describe(combination),
                        time_limit=self._time_limit,
                    )
                    amqp.send_task_message(
                        producer, TASK_NAME, message, queue=QUEUE, priority=priority, declare=[], retry=False
                    )
        except Exception:
            self.close()
            raise

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            producer.connection.collect()
