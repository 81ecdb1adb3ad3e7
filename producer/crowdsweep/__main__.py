"""Where the command starts."""

import sys


def run(arguments: list[str] | None = None) -> None:
    try:
        from crowdsweep.cli.main import main

        main(arguments)
    except KeyboardInterrupt:  # While the libraries load, before typer can catch it.
        sys.exit(130)


if __name__ == "__main__":
    run()
