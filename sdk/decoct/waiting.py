"""Waiting for something on a service, with a progress bar."""

import time
from collections.abc import Callable

from decoct.progress_bar import progress_bar
from decoct.resources import Progress
from decoct.transport import Unreachable

POLL_SECONDS = 0.5
_PATIENCE_SECONDS = 600  # with a service that is down, during a wait that may have taken days


def wait_until_done(
    poll: Callable[[], tuple[bool, Progress | None]], what: str, timeout: float | None, visible: bool
) -> None:
    started = heard = time.monotonic()
    with progress_bar(visible) as show:
        while True:
            try:
                done, progress = poll()
                heard = time.monotonic()
                show(progress)
                if done:
                    return
            except Unreachable:
                if time.monotonic() - heard > _PATIENCE_SECONDS:
                    raise
            if timeout is not None and time.monotonic() - started >= timeout:
                raise TimeoutError(f"{what} is still not done after {timeout:g} s")
            time.sleep(POLL_SECONDS)
