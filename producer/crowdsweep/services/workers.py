"""`crowdsweep worker`: a Celery worker for each process.

Celery routes tasks to workers, and a worker deals them to whichever of its processes is free. So only with
one process each do the tasks that share a cache meet in one process.
"""

from crowdsweep.services.launch import worker_launch
from crowdsweep.services.supervision import Service, set_by_signals, stop, watch
from crowdsweep_common.queue.broker import Broker


def run_workers(broker: Broker, count: int) -> None:
    if count == 1:
        worker_launch(broker).replace_this_process()
    stopping, services = set_by_signals(), list[Service]()
    try:
        services.extend(Service(f"Worker {number}", worker_launch(broker)) for number in range(1, count + 1))
        watch(services, stopping)
    finally:
        stop(services)
