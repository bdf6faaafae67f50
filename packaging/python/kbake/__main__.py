"""The kbake program, with the compilers that pip has installed."""

import os
import signal
import sys

from ._places import PROGRAM, toolkits


def main() -> None:
    folders = [*filter(None, [os.environ.get("KBAKE_TOOLKITS")]), *toolkits()]
    os.environ["KBAKE_TOOLKITS"] = ":".join(folders)
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python, and so by what it starts
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(PROGRAM, [PROGRAM, *sys.argv[1:]])


if __name__ == "__main__":
    main()
