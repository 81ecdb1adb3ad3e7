"""Where the command starts."""

import atexit
import gc
import sys

# Loading the libraries makes very many objects and next to no garbage. Python's default is to look every 700.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def run(arguments: list[str] | None = None) -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Spares the last collection, which would only tidy memory that is about to go.
    try:
        from crowdsweep.cli.main import main

        main(arguments)
    except KeyboardInterrupt:  # While the libraries load, before click can catch it.
        sys.exit(130)


if __name__ == "__main__":
    run()
