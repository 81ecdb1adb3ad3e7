"""`crowdsweep sweep`, for those who launch a file: python producer/run_sweep.py VOLUNTEERS EXPERTS --out DIR"""

import sys

from crowdsweep.cli.main import main

if __name__ == "__main__":
    main(["sweep", *sys.argv[1:]])
