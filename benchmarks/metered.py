"""Runs a command and writes its cost to a file. A child of the benchmark itself would inherit its peak memory."""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path

started = time.perf_counter()
status = subprocess.call(sys.argv[2:])
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
cost = [time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6]
Path(sys.argv[1]).write_text(json.dumps(cost))
sys.exit(status)
