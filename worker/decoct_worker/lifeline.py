"""Child processes that end with their parent, however the parent ends."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from decoct.errors import DecoctError

Child = subprocess.Popen[bytes]


def spawn(module: str, environment: Mapping[str, str] | None = None, stderr: int | None = None) -> Child:
    """Ctrl-C reaches only the parent, which stops the child in good order. -P keeps the cwd off its path."""
    command = [sys.executable, "-P", "-m", module]
    return subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=stderr,
        env=environment,
        start_new_session=True,
    )


@contextmanager
def companion(module: str, name: str) -> Iterator[None]:
    """A child without which this process is of no use: if it ends first, this one is told to stop."""
    leaving, died = threading.Event(), threading.Event()

    def watch() -> None:
        child.wait()
        if not leaving.is_set():
            died.set()
            os.kill(os.getpid(), signal.SIGTERM)

    with spawn(module) as child:  # on the way out, its lifeline is closed and it is waited for
        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            leaving.set()
    if died.is_set():
        raise DecoctError(f"{name} ended unexpectedly, with code {child.returncode}")


def stop_with_parent(how: signal.Signals = signal.SIGTERM) -> None:
    """In a spawned process: sends itself the signal when the parent is gone, or is done with it."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)  # nothing more is written: this returns when the pipe closes
        os.kill(os.getpid(), how)

    threading.Thread(target=watch, daemon=True).start()
