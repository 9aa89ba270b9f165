import shutil
import time

from benchmarks.servers import eventually
from tests.services import TINY, service


def test_jobs_wait_while_storage_is_down(home):
    with service("serve", home) as server:
        server.client.submit(TINY).wait(90, progress=False)
        eventually(lambda: len(list((home / "objects/jobs").rglob("report.json"))) == 1)
        shutil.move(home / "objects", home / "unmounted")
        (home / "objects").touch()
        job = server.client.submit(TINY)
        time.sleep(3)
        assert (job.refresh().status, job.state.attempt) == ("queued", 0)
        assert server.http.get("/healthz").json()["detail"] == "Not available: storage"
        (home / "objects").unlink()
        shutil.move(home / "unmounted", home / "objects")
        assert job.wait(90, progress=False).state.attempt == 1
