"""Prints the CPU seconds of a sweep whose imports and kernels are loaded. It runs under any release.

Its arguments are the two tables, and the options as JSON.
"""

import json
import logging
import sys
import tempfile
import time
from pathlib import Path

import crowdsweep


def cpu_seconds(volunteers: str, experts: str, options: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        crowdsweep.sweep(volunteers, experts, out=Path(folder, "run"), report=False, **json.loads(options))
        return time.process_time() - started


if __name__ == "__main__":
    logging.disable()
    cpu_seconds(*sys.argv[1:])
    print(min(cpu_seconds(*sys.argv[1:]) for _ in range(2)))
