"""Showing the host a method's images while they are being learnt."""

import time
from collections.abc import Callable

from decoct_core.host import Host
from decoct_core.methods.seams import Method

_LEAST_PAUSE_SECONDS = 3
_SHARE = 0.01  # of the job's time, at most


def glimpses(method: Method, host: Host) -> Callable[[], None]:
    """To be called often. It shows them now and then."""
    due = time.monotonic()

    def show() -> None:
        nonlocal due
        if host.glimpse and (started := time.monotonic()) >= due:
            result = method.result()
            host.glimpse(result.pixels.nan_to_num().cpu().numpy(), result.labels.cpu().numpy())
            due = started + max(_LEAST_PAUSE_SECONDS, (time.monotonic() - started) / _SHARE)

    return show
