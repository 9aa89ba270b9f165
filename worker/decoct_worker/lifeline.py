"""Child processes that end with their parent, however the parent ends."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping


def spawn(
    module: str, *arguments: str, environment: Mapping[str, str] | None = None
) -> "subprocess.Popen[bytes]":
    """Ctrl-C reaches only the parent, which stops the child in good order. -P keeps the cwd off its path."""
    command = [sys.executable, "-P", "-m", module, *arguments]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=environment, start_new_session=True
    )


def stop_with_parent(how: signal.Signals = signal.SIGTERM) -> None:
    """In a spawned process: sends itself the signal when the parent is gone, or is done with it."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)  # nothing is ever written: this returns when the pipe closes
        os.kill(os.getpid(), how)

    threading.Thread(target=watch, daemon=True).start()
