"""Each page's commands and code run, in order. Jobs get a few more flags, which make them small."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from decoct import Client
from decoct.home import LocalService
from tests.services import TINY, service
from tests.uploads import photos

ROOT = Path(__file__).parents[1]
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```sh" in page.read_text()
]
SMALL_SCORING = {
    "evaluation": {"runs": 1, "epochs": 1, "networks": [{"width": 4}], "baseline": False, "eps_curve": False},
    "attacks": [{"name": "fgsm", "images": 10}],
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def small(line):
    settings = {} if "photos" in line else {"train_images": 200}
    settings |= {} if "--source" in line else {"network.width": 4}
    settings |= {} if "--audit" in line else SMALL_SCORING
    settings |= {} if "--audit" in line or "--source" in line else {"method.steps": 2}
    settings |= {"rdc.epochs": 2} if "spec.json" in line else {}
    return " ".join(shlex.quote(f"--set={key}={json.dumps(value)}") for key, value in settings.items())


def as_it_runs(line, page):
    """None for what other tests start: a server, or compose."""
    if line.startswith(("decoct serve", "docker compose")):
        return None
    if line.startswith("make "):  # one of them is running this test
        return f"{line} --dry-run --directory {ROOT}"
    if page.name in ("results.md", "speed.md"):  # hours of measuring
        return f"cd {ROOT} && " + (f"{line} --help" if "python" in line else f"{line} --dry-run")
    return f"{line} {small(line)}" if re.match("decoct (run|submit|compare)", line) else line


@pytest.fixture(scope="module")
def environment(real_data, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DECOCT_DATA", str(real_data))
        with service("serve", home := tmp_path_factory.mktemp("manual")) as server:
            yield os.environ | {
                "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
                "NO_PROXY": "127.0.0.1",
                "DECOCT_HOME": str(home),
                "DECOCT_URL": server.client.url,
                "DECOCT_TOKEN": LocalService.read(home).token,
                "JOB_ID": server.client.submit(TINY).wait(90, progress=False).id,
            }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs(page, environment, tmp_path):
    shutil.unpack_archive(photos(tmp_path / "photos.zip"), tmp_path / "photos")
    shutil.copy(ROOT / ".env.example", tmp_path)
    (tmp_path / "labels.csv").write_text("file,label\n=one/0-0.png,<img src=x onerror=alert(1)>\n")
    np.savez(tmp_path / "theirs.npz", images=np.zeros((10, 3, 32, 32), np.float32), labels=np.arange(10))
    (tmp_path / "spec.json").write_text(blocks(ROOT / "docs/jobs.md", "json")[0])
    comparison = json.loads(blocks(ROOT / "docs/comparisons.md", "json")[0])
    comparison["axes"] = {axis: values[:1] for axis, values in comparison["axes"].items()}
    (tmp_path / "comparison.json").write_text(json.dumps(comparison))

    lines = [line.partition(" #")[0].strip() for block in blocks(page, "sh") for line in block.splitlines()]
    if any("--source out/" in line for line in lines):
        lines.insert(0, "decoct run --dataset cifar10 --method dm --out out/")
    shrunk = f"submit({ {key: TINY[key] for key in ('method', 'network', 'evaluation')} }, "
    code = [shlex.join(["python", "-c", each.replace("submit(", shrunk)]) for each in blocks(page, "python")]
    for command in filter(None, [*(as_it_runs(line, page) for line in lines), *code]):
        ran = subprocess.run(
            command, shell=True, timeout=600, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert ran.returncode == 0, (command, ran.stderr)
    with Client(environment["DECOCT_URL"], environment["DECOCT_TOKEN"]) as client:
        for job in client.jobs():  # what a page only submits would hold up the next
            job.cancel()
