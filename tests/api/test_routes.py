import hashlib
import json
import socket

import httpx
import pytest

from benchmarks.servers import free_ports
from decoct_api.server import listen
from tests.services import TINY, service

JSON = {"Content-Type": "application/json"}


def assert_problem(response, status, words):
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert response.json()["status"] == status
    assert words in response.json()["detail"]


@pytest.mark.parametrize("header", [{}, {"Authorization": "Bearer wrong"}, {"Authorization": "Basic YTpi"}])
def test_every_route_but_health_needs_the_token(embedded, finished_job, header):
    with httpx.Client(base_url=embedded.client.url, headers=header, trust_env=False) as stranger:
        paths = stranger.get("/openapi.json").json()["paths"]
        routes = [(method, path) for path in paths for method in paths[path] if path != "/healthz"]
        assert len(routes) >= 10
        for method, path in routes:
            url = path.format(
                job_id=finished_job.id,
                name="report.json",
                comparison_id="a",
                kind="md",
                set_id="a",
                token_id="a",
                worker_id="a",
                user="a",
                file="preview.png",
            )
            assert stranger.request(method, url, json=TINY).status_code == 401, url
        assert stranger.get("/healthz").json()["status"] == "ok"


@pytest.mark.parametrize(
    ("request_options", "words"),
    [
        ({"json": {"dataset": "digits", "method": {"name": "dm", "stepz": 1}}}, "method.stepz: unknown key"),
        (
            {"json": {"dataset": "digits", "method": "random", "guard": True}},
            "guard: random synthesises nothing",
        ),
        ({"json": ["digits"]}, "must be a JSON object"),
        ({"content": b""}, "must be a JSON object"),
        ({"data": {"dataset": "digits"}}, "Content-Type: application/json"),
        ({"content": b'{"dataset": "digits",}', "headers": JSON}, "not JSON"),
        ({"content": b'{"dataset": "digits", "ipc": NaN}', "headers": JSON}, "ipc: "),
        ({"content": rb'{"dataset": "digits", "\ud800": 1}', "headers": JSON}, "unknown key"),
        ({"content": rb'{"dataset": "digits", "method": "\ud800"}', "headers": JSON}, "method: unknown name"),
        ({"content": rb'{"dataset": "di\u0000gits"}', "headers": JSON}, "did you mean 'digits'"),
    ],
)
@pytest.mark.parametrize("path", ["/jobs", "/jobs/plan"])
def test_a_spec_that_cannot_run_is_refused_at_once(embedded, path, request_options, words):
    assert_problem(embedded.http.post(path, **request_options), 422, words)


@pytest.mark.parametrize("chunked", [False, True])
def test_an_oversized_body_is_refused(embedded, chunked):
    body = b" " * (2**20 + 1)
    assert_problem(
        embedded.http.post("/jobs", content=iter([body]) if chunked else body, headers=JSON), 413, ""
    )


def test_other_errors_are_problem_documents_too(embedded, finished_job):
    http, job = embedded.http, f"/jobs/{finished_job.id}"
    assert_problem(http.get("/nowhere"), 404, "Not Found")
    assert_problem(
        http.get("/jobs/0123/events", headers={"Accept": "text/event-stream"}), 404, "no job '0123'"
    )
    assert_problem(http.get(f"{job}/artifacts/report.jsn"), 404, "did you mean 'report.json'?")
    assert_problem(http.post(f"{job}/retry"), 409, "has succeeded")
    assert_problem(http.get("/jobs", params={"limit": 0}), 422, "limit: ")
    assert_problem(http.get("/jobs", params={"cursor": 10**30}), 422, "cursor: ")


def test_planning_runs_nothing(embedded):
    before = embedded.http.get("/jobs").json()["items"]
    planned = embedded.client.plan(dataset="cifar10", method="dm")
    assert planned["plan"]["method"]["steps"] == 20_000
    assert planned["estimate"]["condense"] > 3600
    assert len(embedded.http.get("/jobs").json()["items"]) == len(before)


def test_an_idempotency_key_returns_the_first_job(embedded):
    first, again, other = (
        embedded.http.post("/jobs", json=spec, headers={"Idempotency-Key": "once"})
        for spec in (TINY, dict(reversed(TINY.items())), TINY | {"ipc": 3})
    )
    assert (first.status_code, again.status_code) == (201, 201)
    assert first.headers["location"] == f"/jobs/{again.json()['id']}"
    assert_problem(other, 422, "from another spec")
    embedded.http.post(f"{first.headers['location']}/cancel")


def test_a_finished_job_has_its_spec_its_plan_and_its_report(embedded, finished_job):
    job = embedded.http.get(f"/jobs/{finished_job.id}").json()
    assert job["spec"] == TINY | {"attacks": [{"name": "linf"}]}
    assert (job["plan"]["device"], job["plan"]["attacks"][0]["eps"]) == ("cpu", 0.1)
    assert job["report"] == embedded.http.get(f"/jobs/{finished_job.id}/artifacts/report.json").json()
    assert job["created_at"] <= job["started_at"] <= job["finished_at"]
    assert embedded.http.post(f"/jobs/{finished_job.id}/cancel").json()["status"] == "succeeded"


def test_events_page_and_stream_alike(embedded, finished_job):
    url = f"/jobs/{finished_job.id}/events"
    first = embedded.http.get(url, params={"limit": 2}).json()
    rest = embedded.http.get(url, params={"cursor": first["next"]}).json()
    events = first["items"] + rest["items"]
    assert [event["number"] for event in events] == list(range(1, len(events) + 1))
    assert [event["data"].get("status") for event in (*events[:2], events[-1])] == [
        "queued",
        "running",
        "succeeded",
    ]
    assert {event["data"].get("stage") for event in events} == {None, "condense", "evaluate"}

    stream = embedded.http.get(url, headers={"Accept": "text/event-stream", "Last-Event-ID": "2"})
    data = [json.loads(line[6:]) for line in stream.text.splitlines() if line.startswith("data: ")]
    assert data == [*rest["items"], {}]


@pytest.mark.parametrize(
    ("wanted", "status", "part"),
    [
        ("", 200, slice(None)),
        ("bytes=5-9", 206, slice(5, 10)),
        ("bytes=100-", 206, slice(100, None)),
        ("bytes=-7", 206, slice(-7, None)),
        ("bytes=0-99999999", 206, slice(None)),
        ("bytes=0-1,4-5", 200, slice(None)),
    ],
)
def test_an_artifact_comes_in_ranges_with_its_checksum(embedded, finished_job, wanted, status, part):
    url = f"/jobs/{finished_job.id}/artifacts/condensed.safetensors"
    whole, response = embedded.http.get(url).content, embedded.http.get(url, headers={"Range": wanted})
    assert (response.status_code, response.content) == (status, whole[part])
    assert response.headers["etag"] == f'"{hashlib.sha256(whole).hexdigest()}"'


def test_a_range_past_the_end_is_refused(embedded, finished_job):
    url = f"/jobs/{finished_job.id}/artifacts/report.json"
    assert_problem(embedded.http.get(url, headers={"Range": "bytes=99999999-"}), 416, "The file has")


def test_methods_list_their_flags_and_settings(embedded):
    methods = {each["name"]: each for each in embedded.http.get("/methods").json()["items"]}
    assert (methods["random"]["flags"], methods["dsa"]["flags"]) == (["rdc"], ["guard", "rdc"])
    assert methods["dm"]["unpublished"] == ["rdc", "guard+rdc"]
    assert methods["dm"]["settings"]["properties"]["steps"]["default"] == 20_000


def test_without_a_broker_health_says_so_and_a_job_is_still_accepted(home, monkeypatch):
    monkeypatch.setenv("DECOCT_BROKER_URL", f"redis://127.0.0.1:{free_ports(1)[0]}")
    with service("api", home) as api:
        assert_problem(api.http.get("/healthz"), 503, "Not available: broker")
        assert api.client.submit(TINY).refresh().status == "queued"


def test_a_connection_sends_without_waiting_for_acknowledgements():
    with (
        listen("127.0.0.1", 0) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
