"""Decoct's own processes, started as a user starts them."""

import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from benchmarks.servers import DECOCT, eventually
from decoct import Client
from decoct.home import LocalService
from decoct_store.settings import ServiceSettings
from decoct_store.store import Store
from tests.servers import running

# Over in a moment.
TINY = {
    "dataset": "digits",
    "method": {"name": "dm", "steps": 5, "real_batch": 8},
    "network": {"name": "convnet", "width": 8},
    "ipc": 2,
    "evaluation": {"runs": 1, "epochs": 3, "networks": [{"name": "convnet", "width": 8}]},
}
# Long enough to be interrupted.
LONGER = TINY | {"method": TINY["method"] | {"steps": 1500}}


def decoct(*arguments, **options):
    return subprocess.run([DECOCT, *map(str, arguments)], capture_output=True, text=True, **options)


@contextmanager
def service(command, home):
    """`decoct serve` or `decoct api`, once it answers."""
    environment = os.environ | {"DECOCT_HOME": str(home)}
    with running([DECOCT, command, "--port", "0"], signal.SIGTERM, env=environment) as process:
        local = eventually(
            lambda: process.poll() or ((found := LocalService.read(home)) and found.is_running and found)
        )
        assert process.poll() is None
        headers = {"Authorization": f"Bearer {local.token}"}
        with (
            httpx.Client(base_url=local.url, headers=headers, trust_env=False, timeout=60) as process.http,
            Client(local.url, local.token) as process.client,
        ):
            process.home = home
            eventually(lambda: process.http.get("/healthz"))
            yield process


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    with service("serve", tmp_path_factory.mktemp("embedded")) as process:
        process.store = Store(ServiceSettings(storage_url=str(process.home / "objects")))
        yield process


@pytest.fixture(scope="session")
def finished_job(embedded):
    return embedded.client.submit(TINY, attacks=["linf"]).wait(90, progress=False)


class Lab:
    """An API on PostgreSQL, Redis and S3, and workers on demand."""

    def __init__(self, api, stack):
        self.http, self.client, self.stack = api.http, api.client, stack
        self.home, self.store = api.home, Store(ServiceSettings())

    def start_worker(self):
        return self.stack.enter_context(running([DECOCT, "worker"]))


@pytest.fixture
def lab(home, postgres_url, redis_url, s3_url, monkeypatch):
    monkeypatch.setenv("DECOCT_DATABASE_URL", postgres_url)
    monkeypatch.setenv("DECOCT_BROKER_URL", redis_url)
    monkeypatch.setenv("DECOCT_STORAGE_URL", s3_url)
    monkeypatch.setenv("DECOCT_LEASE_SECONDS", "4")
    with ExitStack() as stack:
        yield Lab(stack.enter_context(service("api", home)), stack)


@pytest.fixture(params=["embedded", "lab"])
def store_settings(request, home):
    if request.param == "embedded":
        return ServiceSettings()
    urls = {"database_url": "postgres_url", "storage_url": "s3_url"}
    return ServiceSettings(**{name: request.getfixturevalue(fixture) for name, fixture in urls.items()})


@pytest.fixture
def store(store_settings):
    store = Store(store_settings)
    store.prepare()
    yield store
    store.database.engine.dispose()
