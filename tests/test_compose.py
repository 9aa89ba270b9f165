"""The compose file's own commands and environment, as plain processes. Only addresses and folders differ."""

import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import redis

from benchmarks import servers
from benchmarks.servers import DECOCT, Server, answers, eventually, free_ports
from decoct import Client, DecoctError
from tests.servers import new_database, program
from tests.services import TINY

ROOT = Path(__file__).parents[1]
SECRETS = {
    name: f"{name.lower()}-of-this-test"
    for name in re.findall(r"(?m)^(\w+)=$", (ROOT / ".env.example").read_text())
}


def services(*overrides):
    files = ":".join(["docker-compose.yml", *(f"docker-compose.{each}.yml" for each in overrides)])
    environment = os.environ | SECRETS | {"COMPOSE_FILE": files, "DECOCT_SERVER": "192.0.2.10"}
    command = [
        program("docker-compose"),
        "--env-file",
        os.devnull,
        "--profile",
        "tls",
        "config",
        "--format",
        "json",
    ]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=environment))["services"]


def published(described):
    return {
        (name, port.get("host_ip"), port["target"])
        for name, each in described.items()
        for port in each.get("ports", [])
    }


def test_only_the_api_is_published_until_a_second_machine_is_let_in():
    assert published(services("cpu")) == {("api", "127.0.0.1", 8000), ("tls", None, 8443)}
    opened = published(services("first")) - published(services())
    assert opened == {
        (name, "192.0.2.10", port)
        for name, port in {"postgres": 5432, "redis": 6379, "storage": 8333}.items()
    }
    second = services("second")["worker"]
    assert sorted(second["extra_hosts"]) == [
        f"{name}=192.0.2.10" for name in ("postgres", "redis", "storage")
    ]
    assert "depends_on" not in second


def test_the_image_does_not_run_as_root():
    assert re.findall(r"(?m)^USER (.*)", (ROOT / "Dockerfile").read_text()) == ["decoct"]


def test_its_services_run_a_job_over_tls(tmp_path, monkeypatch):
    described, weed, (redis_port, api_port, tls_port) = services(), servers.seaweed_ports(), free_ports(3)
    for folder in ("data", "tls"):
        (tmp_path / folder).mkdir()
    subprocess.check_output(
        [
            *(program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=decoct"),
            *("-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "certificate.pem"),
        ],
        cwd=tmp_path / "tls",
        stderr=subprocess.DEVNULL,
    )
    with ExitStack() as stack:
        account = described["postgres"]["environment"]  # the image's entry point makes these
        _, server = stack.enter_context(
            servers.postgres(account["POSTGRES_USER"], account["POSTGRES_PASSWORD"])
        )
        new_database(server, account["POSTGRES_USER"])
        places = {
            "@postgres/": f"@{server.rpartition('@')[2]}/",
            "@redis": f"@127.0.0.1:{redis_port}",
            "storage:8333": f"127.0.0.1:{weed['s3.port']}",
            "0.0.0.0": "127.0.0.1",
            "/data": f"{tmp_path}/data",
            "/tls/": f"{tmp_path}/tls/",
        }

        def local(text):
            return re.sub("|".join(map(re.escape, places)), lambda found: places[found[0]], text)

        def start(name, entry, more, is_ready=lambda: True):
            own = {key: local(value) for key, value in described[name]["environment"].items()}
            command = [*entry, *map(local, described[name]["command"]), *map(str, more)]
            log = stack.enter_context((tmp_path / f"{name}.log").open("w"))
            environment = os.environ | own | {"DECOCT_HOME": str(tmp_path / name)}
            stack.enter_context(Server(command, is_ready, env=environment, cwd=tmp_path, stderr=log))

        broker = redis.Redis("127.0.0.1", redis_port, password=SECRETS["REDIS_PASSWORD"])
        start("redis", [], ["--port", redis_port, "--bind", "127.0.0.1"], broker.ping)
        s3 = f"http://127.0.0.1:{weed['s3.port']}"
        start(
            "storage",
            [program("weed")],
            [f"-{name}={port}" for name, port in weed.items()],
            lambda: answers(f"{s3}/healthz"),
        )
        start("api", [DECOCT], ["--port", api_port], lambda: answers(f"http://127.0.0.1:{api_port}/healthz"))
        start("tls", [DECOCT], ["--port", tls_port], (tmp_path / "tls/service.json").exists)
        start("worker", [DECOCT], [])

        assert httpx.get(f"{s3}/decoct/decoct", trust_env=False).status_code == 403
        with pytest.raises(redis.AuthenticationError):
            redis.Redis("127.0.0.1", redis_port, retry=None).ping()
        url = f"https://127.0.0.1:{tls_port}"
        with pytest.raises(DecoctError, match="CERTIFICATE_VERIFY_FAILED"):
            Client(url, SECRETS["DECOCT_ADMIN_TOKEN"]).workers()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "tls/certificate.pem"))
        job = Client(url, SECRETS["DECOCT_ADMIN_TOKEN"]).submit(TINY).wait(120, progress=False)
        assert job.download(tmp_path / "out")
        eventually(lambda: "Is over" in (tmp_path / "worker.log").read_text())
    records = map(json.loads, (tmp_path / "worker.log").read_text().splitlines())
    assert {"job": job.id, "attempt": 1, "level": "INFO", "message": "Succeeded"}.items() <= next(
        each for each in records if each["message"] == "Succeeded"
    ).items()
    shutil.rmtree(tmp_path / "data")
