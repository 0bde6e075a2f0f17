"""The entry point of the command."""

import gc


def run() -> None:
    # Imports make many objects and little garbage. Looking for it then, and at exit, is a third of a short run.
    gc.set_threshold(100_000)
    from yaglom.cli.main import main

    try:
        main(prog_name="yaglom")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
