"""`celery --app crowdsweep_worker ...`, but the app is imported before Celery looks in the working directory."""

import sys

from celery.__main__ import main

if __name__ == "__main__":
    sys.argv[1:1] = ["--app", "crowdsweep_worker"]
    main()
