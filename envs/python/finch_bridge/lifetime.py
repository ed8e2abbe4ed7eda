"""Ties this process, and those that its environments start, to the Node thread that started it."""

from __future__ import annotations

import atexit
import os
import signal
import socket
import time

# The time that environments get to close once Node has gone.
GRACE_SECONDS = 0.5


def exit_with_parent(parent_socket: int) -> None:
    """Ends the process group, which Node made for this process, when Node's end of the socket `parent_socket` closes.

    The watcher is a process, since a thread could not run while an environment is stuck in C and holds the GIL.
    """
    owner = os.getpid()
    watcher = os.fork()
    if watcher == 0:
        try:
            os.closerange(0, 3)
            # If a launcher has not passed the socket on, this raises, and the watcher gives up.
            with socket.socket(fileno=parent_socket) as line:
                line.settimeout(None)
                line.recv(1)
            time.sleep(GRACE_SECONDS)
            os.killpg(0, signal.SIGKILL)
        finally:
            os._exit(0)

    @atexit.register
    def end_process_group() -> None:
        if os.getpid() == owner:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            os.killpg(0, signal.SIGTERM)
            os.waitpid(watcher, 0)
