import os
import stat
import subprocess
import sys

import httpx
import pytest
import torch
from torch.utils.data import DataLoader

from decoct import Client, DecoctError, JobFailed, ServiceError, load, transport
from decoct.home import LocalService
from tests.services import LONGER, TINY


@pytest.fixture
def flaky(embedded, monkeypatch):
    """A client whose answers pass through `tamper` on their way back."""
    monkeypatch.setattr(transport, "_PAUSES", (0, 0))

    def connect(tamper):
        client = Client(embedded.client.url, LocalService.read(embedded.home).token)
        client._transport._http.event_hooks["response"] = [tamper]
        return client

    return connect


def test_a_result_feeds_a_data_loader(finished_job, tmp_path):
    files = finished_job.download(tmp_path / "new")
    assert [file.name for file in files] == [
        "condensed.safetensors",
        "preview.png",
        "report.html",
        "audit.html",
        "report.json",
    ]
    condensed = load(files[0])
    images, labels = next(iter(DataLoader(condensed, batch_size=64)))
    assert (images.shape, images.dtype, labels.dtype) == ((20, 1, 8, 8), torch.float32, torch.int64)
    assert condensed.classes == list("0123456789")
    assert condensed.metadata.dataset_digest == finished_job.report["dataset"]["digest"]


def test_loading_another_file_says_what_is_wrong(tmp_path):
    (file := tmp_path / "notes.txt").write_text("not tensors")
    with pytest.raises(DecoctError, match="is not a whole condensed set"):
        load(file)


def test_a_local_client_finds_the_service_by_a_private_file(embedded, finished_job, monkeypatch):
    monkeypatch.setenv("DECOCT_HOME", str(embedded.home))
    assert Client().job(finished_job.id).status == "succeeded"
    assert stat.S_IMODE((embedded.home / "service.json").stat().st_mode) == 0o600


def test_the_local_token_goes_to_no_other_address(home):
    LocalService(url="http://127.0.0.1:1", token="local", pid=os.getpid()).write(home)
    with pytest.raises(DecoctError, match=r"no token for http://127\.0\.0\.1:2"):
        Client("http://127.0.0.1:2")


def test_the_local_token_is_withheld_once_its_service_was_killed(home):
    with subprocess.Popen([sys.executable, "-c", ""]) as gone:
        LocalService(url="http://127.0.0.1:1", token="local", pid=gone.pid).write(home)
    with pytest.raises(DecoctError, match="No service is running here"):
        Client()


@pytest.mark.parametrize("url", ["localhost:8000", "http://127.0.0.1:80a", "http://"])
def test_an_address_that_is_none_is_named(url):
    with pytest.raises(DecoctError, match="must be like http://host:8000"):
        Client(url, "token")


def test_a_download_replaces_another_result_only_on_request(finished_job, tmp_path):
    assert finished_job.download(tmp_path) == finished_job.download(tmp_path)
    (tmp_path / "report.json").write_text("a week's work")
    with pytest.raises(DecoctError, match="is another result"):
        finished_job.download(tmp_path)
    assert (tmp_path / "report.json").read_text() == "a week's work"
    finished_job.download(tmp_path, overwrite=True)
    assert finished_job.report["dataset"]["digest"] in (tmp_path / "report.json").read_text()


def test_a_proxy_does_not_see_local_requests(embedded, finished_job, monkeypatch):
    monkeypatch.setenv("DECOCT_HOME", str(embedded.home))
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:1")
    assert Client().job(finished_job.id).status == "succeeded"


def test_a_refusal_carries_its_fields(embedded):
    with pytest.raises(ServiceError, match="did you mean 'ipc'") as refusal:
        embedded.client.submit(dataset="digits", ipcs=1)
    assert (refusal.value.status, refusal.value.faults[0].field) == (422, "ipcs")


def test_a_failed_job_raises_with_its_cause_and_has_no_files(embedded, tmp_path):
    job = embedded.client.submit(TINY, method={"name": "dm", "image_rate": 1e6})
    with pytest.raises(JobFailed, match=r"diverged at step 1 .* method\.image_rate") as failure:
        job.wait(90, progress=False)
    assert failure.value.job.state.attempt == 1
    with pytest.raises(DecoctError, match="has no files"):
        job.download(tmp_path)


def test_waiting_can_time_out(embedded):
    job = embedded.client.submit(LONGER)
    with pytest.raises(TimeoutError):
        job.wait(0, progress=False)
    with pytest.raises(JobFailed, match="was cancelled"):
        job.cancel().wait(90, progress=False)


def test_a_lost_answer_makes_no_second_job(flaky, embedded):
    losses = [httpx.ReadError("lost")]

    def lose_once(response):
        if losses:
            raise losses.pop()

    before = len(list(embedded.client.jobs()))
    flaky(lose_once).submit(TINY).cancel()
    assert len(list(embedded.client.jobs())) == before + 1


def test_a_damaged_download_leaves_no_file(flaky, finished_job, tmp_path):
    def damage(response):
        if "/artifacts/" in response.url.path:
            response._content = response.read()[:-1] + b"!"

    with pytest.raises(DecoctError, match="does not match its checksum"):
        flaky(damage).job(finished_job.id).download(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_broken_event_stream_is_taken_up_where_it_broke(flaky, finished_job):
    def one_event_at_a_time(response):
        if response.url.path.endswith("/events") and response.request.headers["Last-Event-ID"] in ("0", "1"):
            response._content = response.read().partition(b"\n\n")[0] + b"\n\n"

    assert list(flaky(one_event_at_a_time).job(finished_job.id).events()) == list(finished_job.events())


@pytest.mark.parametrize("module", ["decoct.client", "decoct.plan", "decoct_api.server", "decoct_worker.app"])
def test_only_the_engine_loads_torch(module):
    code = f"import sys, {module}; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_download_that_breaks_goes_on_from_where_it_broke(finished_job, tmp_path, monkeypatch):
    whole, ranges = httpx.Response.iter_bytes, []

    def breaking(response):
        if "condensed" in response.url.path:
            ranges.append(response.request.headers["Range"])
            if len(ranges) == 1:
                yield next(whole(response, 100))
                raise httpx.ReadError("the connection broke")
        yield from whole(response)

    monkeypatch.setattr(httpx.Response, "iter_bytes", breaking)
    assert len(load(finished_job.download(tmp_path)[0])) == 20
    assert ranges == ["bytes=0-", "bytes=100-"]
