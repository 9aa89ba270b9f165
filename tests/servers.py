"""PostgreSQL, Redis and SeaweedFS of the tests' own, on free loopback ports."""

import shutil
import signal
import subprocess
import uuid
from contextlib import contextmanager

import psycopg
import pytest

from benchmarks import servers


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
    program("initdb")
    with servers.postgres() as (_, url):
        yield url


def new_database(server, name=None):
    name = name or f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server}/{name}"


@pytest.fixture
def postgres_url(postgres_server):
    return new_database(postgres_server)


@pytest.fixture
def redis_url():
    program("redis-server")
    with servers.redis_server() as (_, url):
        yield url


@pytest.fixture(scope="session")
def s3_environment():
    program("weed")
    with servers.seaweedfs() as (_, environment):
        yield environment


@pytest.fixture
def s3_url(s3_environment, monkeypatch):
    for name, value in s3_environment.items():
        monkeypatch.setenv(name, value)
    return f"s3://decoct/{uuid.uuid4().hex}"
