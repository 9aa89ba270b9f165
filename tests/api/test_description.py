"""The API against its own description: generated requests, and the examples that it shows."""

import csv
import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from benchmarks.servers import eventually
from decoct.home import LocalService
from decoct_api.examples import EXAMPLES, command
from tests.servers import program
from tests.services import TINY, service

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_schemathesis_finds_no_fault_and_no_answer_that_breaks_the_description(lab, tmp_path):
    worker = lab.start_worker()
    lab.client.submit(TINY).wait(90, progress=False)
    worker.kill()
    examples = os.environ.get("SCHEMATHESIS_EXAMPLES", "8")
    outcome = subprocess.run(
        [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{lab.client.url}/openapi.json"),
            *("--header", f"Authorization: {lab.http.headers['Authorization']}", "--checks", CHECKS),
            *("--phases", "examples,fuzzing" if examples == "8" else "examples,coverage,fuzzing"),
            *("--max-examples", examples, "--seed", "0", "--generation-database", "none"),
            *("--suppress-health-check", "all", "--no-color"),
        ],
        cwd=tmp_path,
        env=os.environ | {"NO_PROXY": "127.0.0.1"},
        capture_output=True,
        text=True,
    )
    assert outcome.returncode == 0, outcome.stdout[-20_000:]
    assert re.search(rf"Tested: {len(EXAMPLES)}\b", outcome.stdout), outcome.stdout


def test_every_route_has_an_example_and_each_works(home, tmp_path):
    program("curl")
    with service("serve", home) as server:
        paths = server.http.get("/openapi.json").json()["paths"]
        assert all("```sh\ncurl" in each["description"] for path in paths.values() for each in path.values())
        variables = {"DECOCT_URL": server.client.url, "DECOCT_TOKEN": LocalService.read(home).token}
        variables["WORKER_ID"] = eventually(server.client.workers)[0].id
        for route, *rest in EXAMPLES:
            if route == "POST /jobs/{job_id}/retry":
                eventually(lambda: server.client.job(variables["JOB_ID"]).state.done)
            if route.endswith("corrections"):
                first = zipfile.ZipFile(tmp_path / "images.zip").namelist()[0]
                with (tmp_path / "labels.csv").open("w") as table:
                    csv.writer(table).writerows([("file", "label"), (first, "7")])
            line = f"{command(route, *rest)} --silent --fail-with-body --noproxy 127.0.0.1"
            ran = subprocess.run(
                line, shell=True, cwd=tmp_path, env=os.environ | variables, capture_output=True
            )
            assert ran.returncode == 0, (route, ran.stdout)
            if made := re.fullmatch(r"POST /(job|set|comparison|token)s", route):
                variables[f"{made[1].upper()}_ID"] = json.loads(ran.stdout)["id"]
            if route.startswith("POST /datasets"):
                server.client.dataset("photos").wait(60, progress=False)
