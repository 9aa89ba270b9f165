"""What a user waits for besides the mathematics, through the command, HTTP and the SDK.

python -m benchmarks.waiting [--steps 120]
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

import httpx

from benchmarks.servers import DECOCT, Server, eventually
from decoct import Client
from decoct.home import LocalService

Spec = dict[str, Any]

_IDLE_SECONDS = 6  # for the worker to get its next process ready


def seconds(action: Callable[[], object], times: int = 1, pause: float = 0) -> float:
    def once() -> float:
        time.sleep(pause)
        started = time.perf_counter()
        action()
        return time.perf_counter() - started

    return median(once() for _ in range(times))


def command(*words: str) -> None:
    subprocess.run(words, check=True, capture_output=True)


def by_command(spec: Spec, out: Path) -> None:
    (file := out.with_suffix(".json")).write_text(json.dumps(spec))
    command(DECOCT, "run", str(file), "--out", str(out))


def by_http(http: httpx.Client, spec: Spec, out: Path) -> None:
    path = http.post("/jobs", json=spec).raise_for_status().headers["Location"]
    http.get(f"{path}/events", headers={"Accept": "text/event-stream"}).raise_for_status()
    out.write_bytes(http.get(f"{path}/artifacts/condensed.safetensors").raise_for_status().content)


def by_sdk(client: Client, spec: Spec, out: Path) -> None:
    client.submit(spec).wait(progress=False).download(out)


def to_first_step(client: Client, spec: Spec) -> float:
    """Until the API tells of one, which is up to half a second of steps later."""
    time.sleep(_IDLE_SECONDS)
    started, job = time.perf_counter(), client.submit(spec)
    eventually(lambda: (progress := job.refresh().state.progress) and progress.done, 300, pause=0.1)
    waited = time.perf_counter() - started
    job.cancel()
    eventually(lambda: job.refresh().state.done)
    return waited


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=120, help="of dm; choose them to take about a minute")
    method = {"name": "dm", "steps": parser.parse_args().steps}
    minute: Spec = {"dataset": "cifar10", "method": method, "effort": "quick", "evaluation": None}
    print(f"decoct --help: {seconds(partial(command, DECOCT, '--help'), 7):.2f} s")
    print(f"import decoct: {seconds(partial(command, sys.executable, '-c', 'import decoct'), 7):.2f} s")
    with tempfile.TemporaryDirectory() as home:
        others = {name: value for name, value in os.environ.items() if not name.startswith("DECOCT_")}
        data = {name: value for name, value in os.environ.items() if name == "DECOCT_DATA"}
        os.environ.clear()
        os.environ.update(
            others | data | {"DECOCT_HOME": home, "TORCHINDUCTOR_CACHE_DIR": f"{home}/compiled"}
        )
        with (
            Server([DECOCT, "serve", "--port", "0"], lambda: LocalService.read(Path(home)), signal.SIGTERM),
            Client() as client,
        ):
            local, outs = LocalService.read(Path(home)), (Path(home, f"out{number}") for number in count())
            assert local is not None
            headers = {"Authorization": f"Bearer {local.token}"}
            http = httpx.Client(base_url=local.url, headers=headers, trust_env=False, timeout=60)
            by_sdk(client, least := minute | {"method": "random"}, next(outs))  # CIFAR-10 has now been seen
            ways: dict[str, Callable[[Spec, Path], None]] = {
                "decoct run": by_command,
                "HTTP": partial(by_http, http),
                "SDK": partial(by_sdk, client),
            }
            for name, spec in {"The least job": least, "A minute's job": minute}.items():
                times = [
                    f"{way} {seconds(partial(run, spec, next(outs)), pause=_IDLE_SECONDS):.1f} s"
                    for way, run in ways.items()
                ]
                print(f"{name}: {', '.join(times)}", flush=True)
            compiled = minute | {"method": "auto"}
            for name, spec in {"a minute's job": minute, "auto": compiled, "auto again": compiled}.items():
                print(f"To the first step of {name}: {to_first_step(client, spec):.1f} s", flush=True)


if __name__ == "__main__":
    main()
