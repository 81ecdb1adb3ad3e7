"""Commands that run or watch a fleet. Each imports Celery and Redis itself, so that other commands are spared."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from crowdsweep.cli.commands import command
from crowdsweep.cli.messages import suggest
from crowdsweep.sweeps.options import OtherBrokerOptions
from crowdsweep_common.errors import InputError, counted
from crowdsweep_common.log import log
from crowdsweep_common.queue.broker import LOOPBACK, Broker

_FLOWER_PORT = 5555
# Flower spends about 5 KB on each.
_FLOWER_TASKS = 20_000

BrokerUrl = Annotated[
    str | None, Option(metavar="URL", envvar="CROWDSWEEP_BROKER", help="A fleet's redis://HOST:PORT.")
]
FlowerPort = Annotated[int, Option(min=1, max=65535, help="Flower's port.")]
MaxTasks = Annotated[int, Option(min=1, help="How many of the latest tasks Flower remembers.")]


def _require_posix(name: str) -> None:
    if sys.platform == "win32":
        raise InputError(f"`crowdsweep {name}` does not run on Windows itself: use WSL, or Docker Compose.")


def _reachable(url: str | None) -> Broker:
    if not url:
        raise InputError("Name the broker with --broker redis://HOST:PORT, or in CROWDSWEEP_BROKER.")
    broker = Broker.parse(url)
    broker.check()
    return broker


def worker(
    concurrency: Annotated[int | None, Option(min=1, help="Processes.", show_default="all cores")] = None,
    broker: BrokerUrl = None,
) -> None:
    """Evaluate combinations for any sweep on the broker, until Ctrl-C."""
    _require_posix("worker")
    from crowdsweep.executors.fleet.services import run_workers
    from crowdsweep.executors.local import all_cores

    address = _reachable(broker)
    processes = concurrency or all_cores()
    log.info(f"Working for {address}, with concurrency {processes}. Ctrl-C stops it.")
    run_workers(address, processes)


def flower(
    port: FlowerPort = _FLOWER_PORT,
    address: Annotated[str, Option(help="Where to listen. Beyond loopback, a login is needed.")] = LOOPBACK,
    login: Annotated[
        str | None, Option(metavar="USER:PASSWORD", help="Asked of each visitor.", envvar="CROWDSWEEP_FLOWER_LOGIN")
    ] = None,
    max_tasks: MaxTasks = _FLOWER_TASKS,
    broker: BrokerUrl = None,
) -> None:
    """Serve Flower, the fleet's monitor."""
    _require_posix("flower")
    from crowdsweep.executors.fleet.services import Flower

    monitor = Flower(address, port, max_tasks, login)
    launch = monitor.launch(_reachable(broker))
    print(f"Flower: {monitor.url}")
    launch.replace_this_process()


def fleet(
    workers: Annotated[int | None, Option(min=1, help="Of one process each.", show_default="all cores")] = None,
    port: Annotated[int, Option(min=1, max=65535, help="Redis's port.")] = 6379,
    flower_port: FlowerPort = _FLOWER_PORT,
    max_tasks: MaxTasks = _FLOWER_TASKS,
    data: Annotated[Path, Option(metavar="DIR", help="For Redis's data and the logs.")] = Path(".crowdsweep-fleet"),
) -> None:
    """Run Redis, workers and Flower on this machine, for you alone, until Ctrl-C."""
    _require_posix("fleet")
    from crowdsweep.executors.fleet.services import Flower, run_fleet
    from crowdsweep.executors.local import all_cores

    monitor = Flower(LOOPBACK, flower_port, max_tasks)

    def announce(broker: Broker) -> None:
        print(f"Broker: {broker}\nFlower: {monitor.url}", flush=True)
        log.info(f"In another terminal: crowdsweep sweep VOLUNTEERS EXPERTS --out DIR --broker {broker}")
        log.info("Ctrl-C stops the fleet.")

    run_fleet(workers or all_cores(), port, monitor, data, announce)


@command(OtherBrokerOptions)
def status(folder: Path, broker: str | None = None) -> None:
    """Show what is done, queued and failed, and the live workers."""
    from crowdsweep.executors.fleet.status import status_lines
    from crowdsweep.store.folder import open_folder

    print("\n".join(status_lines(open_folder(folder), broker)))
    suggest("to finish it", "collect", folder)


@command(OtherBrokerOptions)
def cancel(folder: Path, broker: str | None = None) -> None:
    """Withdraw a sweep's queued tasks. It can be resumed at once."""
    from crowdsweep.executors.fleet import status
    from crowdsweep.store.folder import open_folder

    print(f"Withdrew {counted(status.cancel(open_folder(folder).read_manifest(), broker), 'queued task')}.")
    suggest("to resume it", "collect", folder)
