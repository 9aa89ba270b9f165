"""One attempt at an import, from inside. It never loads torch."""

import time
from contextlib import suppress
from pathlib import Path

from sqlalchemy.exc import DBAPIError

from decoct.imports import IMAGES_FILE, ImportOptions
from decoct.resources import Progress
from decoct_core.importing.corrections import correct
from decoct_core.importing.importer import import_dataset
from decoct_report.preview import write_sample
from decoct_store.dataset_copies import local_copy
from decoct_store.leases import Lease
from decoct_store.objects import upload_key
from decoct_store.store import Store
from decoct_worker.attempt import run_attempt


def attempt(store: Store, lease: Lease, scratch: Path) -> None:
    plan, upload, out, reported = lease.plan(), scratch / "upload", scratch / "out", 0.0
    store.objects.download(upload_key(lease.job_id), upload)
    out.mkdir()

    def progress(files: int) -> None:
        nonlocal reported
        if time.monotonic() > reported + 1:
            reported = time.monotonic()
            with suppress(DBAPIError):
                lease.report_progress(Progress(stage="import", done=files, total=0), as_event=False)

    if parent := plan.get("dataset"):
        folder = local_copy(store, parent["id"])
        manifest = correct(folder, upload, "The table", out)
        (out / IMAGES_FILE).symlink_to(folder / IMAGES_FILE)
    else:
        manifest = import_dataset(upload, plan["name"], ImportOptions(**plan["options"]), out, progress)
    write_sample(out, manifest)
    lease.succeed(manifest, sorted(out.iterdir()))


if __name__ == "__main__":
    run_attempt(attempt)
