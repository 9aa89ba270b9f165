"""PostgreSQL, Redis and SeaweedFS of the tests' own, on free loopback ports."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psycopg
import pytest
import redis


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while True:
        with suppress(httpx.TransportError, psycopg.OperationalError, redis.ConnectionError):
            if value := condition():
                return value
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def free_ports(count):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def child_of(process):
    children = (task.read_text() for task in Path(f"/proc/{process.pid}/task").glob("*/children"))
    return int("".join(children) or 0)


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


@contextmanager
def running(command, stop=signal.SIGKILL, **options):
    with subprocess.Popen(command, **{"stdout": subprocess.DEVNULL, **options}) as process:
        try:
            yield process
        finally:
            process.send_signal(stop)


@pytest.fixture(scope="session")
def postgres_server():
    initdb, postgres, (port,) = program("initdb"), program("postgres"), free_ports(1)
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "stderr": subprocess.DEVNULL}
        subprocess.check_output(
            [initdb, "-D", folder, "-U", "decoct", "-A", "trust", "-E", "UTF8", "-N"], **options
        )
        command = [postgres, "-D", folder, "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        with running(command, signal.SIGINT, **options):
            url = f"postgresql://decoct@127.0.0.1:{port}"
            eventually(lambda: psycopg.connect(f"{url}/postgres")).close()
            yield url


@pytest.fixture
def postgres_url(postgres_server):
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres_server}/{name}"


@pytest.fixture
def redis_url(tmp_path):
    (port,) = free_ports(1)
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with running([*command, "--requirepass", "redis-secret"], cwd=tmp_path):
        url = f"redis://:redis-secret@127.0.0.1:{port}"
        eventually(redis.from_url(url).ping)
        yield url


@pytest.fixture(scope="session")
def s3_environment(tmp_path_factory):
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    folder = tmp_path_factory.mktemp("seaweedfs")
    credentials = {"AWS_ACCESS_KEY_ID": "decoct", "AWS_SECRET_ACCESS_KEY": "s3-secret"}
    command = [
        *(program("weed"), "server", "-s3", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *("-s3.port.iceberg=0", "-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=100"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    with running(command, cwd=folder, env=os.environ | credentials, stderr=subprocess.DEVNULL):
        endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        eventually(lambda: httpx.get(f"{endpoint}/healthz", trust_env=False).is_success)
        yield credentials | {"AWS_ENDPOINT_URL": endpoint}


@pytest.fixture
def s3_url(s3_environment, monkeypatch):
    for name, value in s3_environment.items():
        monkeypatch.setenv(name, value)
    return f"s3://decoct/{uuid.uuid4().hex}"
