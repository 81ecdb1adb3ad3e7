"""Celery's settings. docs/reference/architecture.md gives the reasoning as a whole."""

from typing import Any

from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.constants import KEEP_SECONDS, LOOK_SECONDS, QUEUE, SEPARATOR
from crowdsweep_common.queue.timers import Timer


def celery_settings(broker: Broker) -> dict[str, Any]:
    url = broker.url(with_password=True, with_query=False)
    return {
        "broker_url": url,
        "result_backend": url,
        "broker_use_ssl": broker.tls_options or None,
        "redis_backend_use_ssl": broker.tls_options or None,
        "accept_content": ["json"],
        "result_accept_content": ["json"],
        "task_serializer": "json",
        "result_serializer": "json",
        "task_default_queue": QUEUE,
        # The usual one is shared with any other Celery app in the database, which cannot read our `sep`.
        "control_exchange": QUEUE,
        "result_expires": KEEP_SECONDS,
        "broker_transport_options": {
            # The collector finds lost tasks. Celery's own way, a visibility timeout, misses some,
            # copies slow ones, and leaves a dead worker's messages in Redis without an expiry.
            "ack_emulation": False,
            "priority_steps": [0],
            "sep": SEPARATOR,
            "polling_interval": LOOK_SECONDS,
            "socket_timeout": Timer.SOCKET.seconds,
            "socket_connect_timeout": Timer.CONNECT.seconds,
            "socket_keepalive": True,
            "health_check_interval": Timer.SOCKET.seconds,
        },
        "task_acks_late": True,
        # Tells a task that died with its worker from one that merely waited there.
        "task_track_started": True,
        "worker_prefetch_multiplier": 2,
        "worker_send_task_events": True,
        "worker_enable_prefetch_count_reduction": False,
        "worker_proc_alive_timeout": 60,
        # Outlast any outage of Redis, and any spell at maxmemory.
        "broker_connection_retry_on_startup": True,
        "broker_connection_max_retries": None,
        "broker_channel_error_retry": True,
        "result_backend_always_retry": True,
        "result_backend_max_sleep_between_retries_ms": Timer.RECONNECT.milliseconds,
        "result_backend_transport_options": {"additional_connection_errors": ["redis.OutOfMemoryError"]},
        "redis_socket_timeout": Timer.SOCKET.seconds,
        "redis_socket_connect_timeout": Timer.CONNECT.seconds,
        "redis_socket_keepalive": True,
    }
