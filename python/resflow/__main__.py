"""The `resflow` command."""

import signal
import sys

from . import _engine


def main() -> None:
    # The command handles Ctrl-C itself, as it does when it is not started from Python.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_engine.main(["resflow", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
