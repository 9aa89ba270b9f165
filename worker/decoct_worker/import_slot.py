"""A worker's slot for imports, so that none waits behind a long job."""

import logging
import os
import threading
from itertools import count

from decoct_store.dataset_copies import drop_stale_copies
from decoct_store.store import Store
from decoct_worker.scratch import drop_abandoned_scratch
from decoct_worker.supervisor import standby, supervise

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_POLLS_PER_SWEEP = 20


def import_until(store: Store, shutting_down: threading.Event) -> None:
    """It asks the database itself: a wake-up could be held by a slot that is busy."""
    for poll in count():
        if shutting_down.wait(_POLL_SECONDS):
            return
        try:
            if poll % _POLLS_PER_SWEEP == 0:
                drop_abandoned_scratch()
                drop_stale_copies(store)
            if store.datasets.imports.queued():
                store.objects.prepare()
                if lease := store.leases.claim("import"):
                    supervise(lease, standby("decoct_worker.import_child", os.environ), shutting_down)
        except Exception as error:  # whatever is down may be back by the next round
            log.warning("No import can be taken now: %s", error)
            shutting_down.wait(5)
