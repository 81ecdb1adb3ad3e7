"""`crowdsweep sweep`, for those who launch a file: python producer/run_sweep.py VOLUNTEERS EXPERTS --out DIR"""

import sys

from crowdsweep.__main__ import run

if __name__ == "__main__":
    run(["sweep", *sys.argv[1:]])
