"""A lab's servers as plain processes on loopback, each of which can be killed and started again."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import httpx
import psycopg
import redis

DECOCT = str(Path(sys.executable).with_name("decoct"))
TOKEN = "the-token-of-the-administrator"


def eventually[Value](
    condition: Callable[[], Value | None], seconds: float = 90, pause: float = 0.05
) -> Value:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError, psycopg.OperationalError, redis.ConnectionError):
            if value := condition():
                return value
        time.sleep(pause)
    raise TimeoutError("waited in vain")


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def answers(url: str) -> bool:
    return httpx.get(url, trust_env=False).is_success


class Server:
    def __init__(
        self,
        command: list[str],
        is_ready: Callable[[], object] = lambda: True,
        stop: signal.Signals = signal.SIGKILL,
        **options: Any,
    ) -> None:
        self.command, self.is_ready, self.stop_signal = command, is_ready, stop
        self.options: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options

    def __enter__(self) -> Self:
        self.process = subprocess.Popen(self.command, **self.options)
        try:
            eventually(self.is_ready)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    def restart(self) -> None:
        self.__exit__()
        self.__enter__()


def children(pid: int) -> list[int]:
    listed = []
    for task in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):  # the thread has ended
            listed += task.read_text().split()
    return list(map(int, listed))


def busy_child(pid: int) -> int:
    """A worker's process that has begun a job, and so has opened the database, or else 0."""
    for child in children(pid):
        with suppress(OSError):  # it has ended
            if any(str(each.readlink()).startswith("socket") for each in Path(f"/proc/{child}/fd").iterdir()):
                return child
    return 0


@contextmanager
def postgres(user: str = "decoct", password: str = "postgres-secret") -> Iterator[tuple[Server, str]]:
    """With its URL, less a database's name. It stops as if it had crashed."""
    (port,), owner = free_ports(1), "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if owner:
            shutil.chown(folder, owner)
        Path(folder, "password").write_text(password)
        options: dict[str, Any] = {"user": owner, "cwd": folder, "stderr": subprocess.DEVNULL}
        initdb = [
            "initdb",
            "-D",
            "data",
            "-U",
            user,
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "-N",
        ]
        subprocess.check_output(initdb, **options)
        url = f"postgresql://{user}:{password}@127.0.0.1:{port}"
        command = ["postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]

        def is_ready() -> bool:
            with psycopg.connect(f"{url}/postgres"):
                return True

        with Server(command, is_ready, signal.SIGQUIT, **options) as server:
            yield server, url


@contextmanager
def redis_server() -> Iterator[tuple[Server, str]]:
    (port,) = free_ports(1)
    command = [
        "redis-server",
        "--bind",
        "127.0.0.1",
        "--port",
        str(port),
        "--save",
        "",
        "--requirepass",
        "secret",
    ]
    url = f"redis://:secret@127.0.0.1:{port}"
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(command, redis.from_url(url).ping, cwd=folder) as server,
    ):
        yield server, url


def seaweed_ports() -> dict[str, int]:
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    return dict(zip(names, free_ports(len(names)), strict=True))


@contextmanager
def seaweedfs() -> Iterator[tuple[Server, dict[str, str]]]:
    """With the environment that reaches it."""
    ports = seaweed_ports()
    credentials = {"AWS_ACCESS_KEY_ID": "decoct", "AWS_SECRET_ACCESS_KEY": "s3-secret"}
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    command = [
        *("weed", "server", "-s3", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.port.iceberg=0"),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=1024", "-volume.max=100"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(
            command, lambda: answers(f"{endpoint}/healthz"), cwd=folder, env=os.environ | credentials
        ) as server,
    ):
        yield server, credentials | {"AWS_ENDPOINT_URL": endpoint}


class Lab(NamedTuple):
    url: str
    environment: dict[str, str]
    api: Server
    workers: list[Server]
    postgres: Server
    redis: Server
    storage: Server


@contextmanager
def whole_lab(workers: int, settings: Mapping[str, str] = {}) -> Iterator[Lab]:
    with ExitStack() as stack:
        database, database_url = stack.enter_context(postgres())
        broker, broker_url = stack.enter_context(redis_server())
        storage, s3 = stack.enter_context(seaweedfs())
        home = stack.enter_context(tempfile.TemporaryDirectory())
        others = {
            name: value for name, value in os.environ.items() if not name.startswith(("DECOCT_", "AWS_"))
        }
        environment = (
            others | s3 | {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1", "TMPDIR": home, **settings}
        )
        environment |= {
            "DECOCT_HOME": home,
            "DECOCT_DATABASE_URL": f"{database_url}/postgres",
            "DECOCT_BROKER_URL": broker_url,
            "DECOCT_STORAGE_URL": "s3://decoct",
            "DECOCT_ADMIN_TOKEN": TOKEN,
        }
        url, options = (
            f"http://127.0.0.1:{(port := free_ports(1)[0])}",
            dict[str, Any](env=environment, stderr=None),
        )
        api = Server([DECOCT, "api", "--port", str(port)], lambda: answers(f"{url}/openapi.json"), **options)
        stack.enter_context(api)
        started = [stack.enter_context(Server([DECOCT, "worker"], **options)) for _ in range(workers)]
        yield Lab(url, environment, api, started, database, broker, storage)
