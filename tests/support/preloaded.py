"""What the process that tests fork from has loaded: most of what it costs to start a sweep or a worker."""

import gc
import importlib
import logging

import crowdsweep
from tests.support.studies import simulated

for module in (
    "celery.app.amqp",
    "celery.apps.worker",
    "celery.backends.redis",
    "celery.bin.celery",
    "celery.concurrency.prefork",
    "celery.worker.consumer",
    "crowdsweep.cli.main",
    "crowdsweep.executors.fleet.executor",
    "kombu.transport.redis",
    "rich.progress",
):
    importlib.import_module(module)

# The kernels, and whatever a sweep imports on its way.
logging.disable()
crowdsweep.sweep(*simulated(), min_samples=3, epsilon="8,9", shape_weight=1, jobs=1, report=False)
logging.disable(logging.NOTSET)
# A fork's collector would otherwise touch, and so copy, every page.
gc.freeze()
