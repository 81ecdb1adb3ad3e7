"""The command lines of a worker and of Flower. Secrets travel in the environment, where `ps` does not show them."""

import ipaddress
import os
import secrets
import socket
import sys
from typing import NamedTuple, NoReturn

from crowdsweep_common.errors import InputError
from crowdsweep_common.queue.broker import BROKER_VARIABLE, Broker

# Under -P, a file such as numbers.py in the working directory is not taken for a library.
_CELERY = [sys.executable, "-P", "-m", "crowdsweep_worker", "--quiet"]
_FOREIGN_VARIABLES = "CELERY_", "FLOWER_", "BROKER_URL", "RESULT_BACKEND", "LOADER", "CONFIG_MODULE"


class Launch(NamedTuple):
    command: list[str]
    environment: dict[str, str]

    def replace_this_process(self) -> NoReturn:
        """Signals and the exit status then need no forwarding."""
        sys.stdout.flush()
        os.execve(self.command[0], self.command, self.environment)


def _environment(broker: Broker) -> dict[str, str]:
    """Variables meant for another project's Celery or Flower would override the settings."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_FOREIGN_VARIABLES)}
    # Celery's warning about root is about pickle, which is never accepted here.
    return inherited | {BROKER_VARIABLE: broker.url(with_password=True), "C_FORCE_ROOT": "1"}


def worker_launch(broker: Broker) -> Launch:
    name = f"worker-{secrets.token_hex(3)}@%h"
    options = ["--concurrency=1", f"--hostname={name}", "--without-mingle", "--without-gossip"]
    # One core for each process: a library's own threads would only compete with the others.
    return Launch([*_CELERY, "worker", *options], {"OMP_NUM_THREADS": "1"} | _environment(broker))


def check_flower_access(address: str, login: str | None) -> None:
    if login is not None and ("," in login or not all(login.partition(":"))):
        raise InputError("Flower's login must be USER:PASSWORD, with no comma.")
    if not login and not _is_loopback(address):
        raise InputError(
            f"Flower will not listen on {address!r} without a login. "
            "Set CROWDSWEEP_FLOWER_LOGIN=USER:PASSWORD, or give --login."
        )


def flower_launch(broker: Broker, address: str, port: int, login: str | None, max_tasks: int) -> Launch:
    require_free_port(address, port, "Flower")
    options = [f"--address={address}", f"--port={port}", f"--max_tasks={max_tasks}", "--read_only", "--logging=warning"]
    options.append("--tasks_columns=state,args,kwargs,result,worker,runtime,uuid")
    options.append(f"--conf={os.devnull}")  # Or a flowerconfig.py in the working directory could lift the login.
    return Launch(
        [*_CELERY, "flower", *options], _environment(broker) | ({"FLOWER_BASIC_AUTH": login} if login else {})
    )


def _is_loopback(address: str) -> bool:
    try:
        return address == "localhost" or ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False


def require_free_port(address: str, port: int, purpose: str) -> None:
    try:
        socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise InputError(
            f"{purpose} cannot listen on port {port} of {address}: {cause}. Choose another port."
        ) from None
