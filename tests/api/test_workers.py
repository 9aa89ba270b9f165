from prometheus_client.parser import text_string_to_metric_families

from benchmarks.servers import eventually
from decoct import Client
from tests.services import TINY, decoct


def test_a_job_says_why_it_waits_until_a_worker_can_take_it(lab):
    client, job = lab.client, lab.client.submit(TINY, method={"name": "dm", "steps": 10**6})
    assert job.state.waiting.startswith("No worker is running")
    process = lab.start_worker()
    (worker,) = eventually(lambda: [each for each in client.workers() if each.job == job.id])
    assert (worker.device, worker.memory_bytes > 2**28, job.refresh().state.waiting) == ("cpu", True, None)
    assert f"job {job.id}" in decoct("workers").stdout
    (seen,) = Client(client.url, client.people.make_token("ada").token).workers()
    assert (seen.busy, seen.job) == (True, None)

    second = client.submit(TINY)
    assert second.state.waiting == "Every worker is busy"
    client.drain_worker(worker.id)
    job.cancel()
    eventually(lambda: not client.workers()[0].busy)
    assert second.refresh().state.waiting == "Every worker is being drained"
    samples = [
        each
        for family in text_string_to_metric_families(lab.http.get("/metrics").text)
        for each in family.samples
    ]
    figures = {(each.name, *each.labels.values()): each.value for each in samples}
    assert [figures["decoct_jobs", each] for each in ("queued", "running", "cancelled")] == [1, 0, 1]
    assert (figures["decoct_workers", "draining"], figures["decoct_device_hours",] > 0) == (1, True)

    client.drain_worker(worker.id, draining=False)
    second.wait(90, progress=False)
    process.terminate()
    process.wait(30)
    assert client.workers() == []
