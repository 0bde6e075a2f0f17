"""The entry point of the command."""

import gc
import io
import sys
from contextlib import suppress

lazy from yaglom.cli.main import main


def run() -> None:
    # Imports make many objects and little garbage. Looking for it then, and at exit, is a third of a short run.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label need not fit the encoding of the terminal.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        main(prog_name="yaglom")
    except OSError as error:
        # Such as a full disk under standard output, where Python would try the unwritten text again at exit.
        with suppress(OSError):
            sys.stdout.close()
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
