"""Commands that run or watch a fleet. Each imports Celery and Redis itself, so that other commands are spared."""

import sys
from pathlib import Path
from typing import Annotated, Any

from crowdsweep.cli.commands import command
from crowdsweep.cli.messages import suggest
from crowdsweep.options import Option, Options, Repeated, group
from crowdsweep.sweeps.options import OtherBrokerOptions
from crowdsweep_common.clustering.own_code import INCLUDE_VARIABLE, include_all
from crowdsweep_common.errors import InputError, counted
from crowdsweep_common.log import log
from crowdsweep_common.queue.broker import LOOPBACK, Broker

_FLOWER_PORT = 5555
_PORTS = 1, 65535


@group()
class _BrokerOptions(Options):
    broker: Annotated[str | None, Option("A fleet's redis://HOST:PORT.", "URL", variable="CROWDSWEEP_BROKER")] = None


@group()
class _HistoryOptions(Options):
    # Flower spends about 5 KB on each.
    max_tasks: Annotated[int, Option("How many of the latest tasks Flower remembers.", "N", limits=(1, None))] = 20_000


@group()
class _IncludeOptions(Options):
    include: Annotated[
        Repeated, Option("A module with algorithms of your own.", "MODULE", variable=INCLUDE_VARIABLE)
    ] = ()


@group()
class WorkerOptions(_IncludeOptions, _BrokerOptions):
    concurrency: Annotated[int | None, Option("Processes.", "N", otherwise="all cores", limits=(1, None))] = None


@group()
class FlowerOptions(_BrokerOptions, _HistoryOptions):
    port: Annotated[int, Option("Flower's port.", "N", limits=_PORTS)] = _FLOWER_PORT
    address: Annotated[str, Option("Where to listen. Beyond loopback, a login is needed.", "ADDRESS")] = LOOPBACK
    login: Annotated[
        str | None, Option("Asked of each visitor.", "USER:PASSWORD", variable="CROWDSWEEP_FLOWER_LOGIN")
    ] = None


@group()
class FleetOptions(_IncludeOptions, _HistoryOptions):
    workers: Annotated[int | None, Option("Of one process each.", "N", otherwise="all cores", limits=(1, None))] = None
    port: Annotated[int, Option("Redis's port.", "N", limits=_PORTS)] = 6379
    flower_port: Annotated[int, Option("Flower's port.", "N", limits=_PORTS)] = _FLOWER_PORT
    data: Annotated[Path, Option("For Redis's data and the logs.", "DIR")] = Path(".crowdsweep-fleet")


def _require_posix(name: str) -> None:
    if sys.platform == "win32":
        raise InputError(f"`crowdsweep {name}` does not run on Windows itself: use WSL, or Docker Compose.")


def _reachable(url: str | None) -> Broker:
    if not url:
        raise InputError("Name the broker with --broker redis://HOST:PORT, or in CROWDSWEEP_BROKER.")
    broker = Broker.parse(url)
    broker.check()
    return broker


@command(WorkerOptions)
def worker(**given: Any) -> None:
    """Evaluate combinations for any sweep on the broker, until Ctrl-C."""
    _require_posix("worker")
    from crowdsweep.executors.fleet.services import run_workers
    from crowdsweep.executors.local import all_cores

    options = WorkerOptions.of(**given)
    address = _reachable(options.broker)
    processes = options.concurrency or all_cores()
    include_all(options.include)  # Here too, so that a mistake is named once, and plainly.
    log.info(f"Working for {address}, with concurrency {processes}. Ctrl-C stops it.")
    run_workers(address, processes, options.include)


@command(FlowerOptions)
def flower(**given: Any) -> None:
    """Serve Flower, the fleet's monitor."""
    _require_posix("flower")
    from crowdsweep.executors.fleet.services import Flower

    options = FlowerOptions.of(**given)
    monitor = Flower(options.address, options.port, options.max_tasks, options.login)
    launch = monitor.launch(_reachable(options.broker))
    print(f"Flower: {monitor.url}")
    launch.replace_this_process()


@command(FleetOptions)
def fleet(**given: Any) -> None:
    """Run Redis, workers and Flower on this machine, for you alone, until Ctrl-C."""
    _require_posix("fleet")
    from crowdsweep.executors.fleet.services import Flower, run_fleet
    from crowdsweep.executors.local import all_cores

    options = FleetOptions.of(**given)
    monitor = Flower(LOOPBACK, options.flower_port, options.max_tasks)
    include_all(options.include)

    def announce(broker: Broker) -> None:
        print(f"Broker: {broker}\nFlower: {monitor.url}", flush=True)
        log.info(f"In another terminal: crowdsweep sweep VOLUNTEERS EXPERTS --out DIR --broker {broker}")
        log.info("Ctrl-C stops the fleet.")

    run_fleet(options.workers or all_cores(), options.include, options.port, monitor, options.data, announce)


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
