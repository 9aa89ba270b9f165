"""All that is to be measured on a GPU, in pieces. Run it again until it says that it is done.

python -m benchmarks.gpu FOLDER [--seconds 540] [--only PATTERN]

FOLDER keeps the logs, results and checkpoints. It needs the engine's libraries and pytest, but no service's.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from decoct.planner import make_plan
from decoct.report import Report
from decoct.spec import parse
from decoct_core import pipeline
from decoct_core.data.library import Library
from decoct_core.host import FolderShelf, Host, Stopped
from decoct_core.networks.fusion import GPU_SWITCH

_COMMANDS = {
    "correct": ["pytest", "--noconftest", "--quiet", "tests/core/test_gpu.py"],
    "timings": ["benchmarks.speed.suite", "published"],
    "compiled-timings": ["benchmarks.speed.suite", "published", "--side", "decoct"],
    "attack-timings": ["benchmarks.speed.suite", "attacks"],
}
_STANDARD = {"evaluation": {"protocol": "standard", "baseline": False, "eps_curve": False}}
_NATIVE = {"evaluation": {"protocol": "native", "baseline": False, "eps_curve": False}}
_ON_RESNET = {
    "method": "idm",
    "network": "resnet18",
    "evaluation": _NATIVE["evaluation"] | {"networks": ["resnet18"]},
}
_NOISES = {"worse": {"kind": "human", "variant": "worse"}, "asymmetric": {"kind": "asymmetric", "rate": 0.4}}
_JOBS: dict[str, dict[str, Any]] = {
    **{f"auto-ipc-{ipc}": _STANDARD | {"ipc": ipc} for ipc in (10, 1, 50)},
    **{f"auto-rdc-{name}": _STANDARD | {"rdc": True, "noise": noise} for name, noise in _NOISES.items()},
    "auto-guard": _STANDARD | {"guard": True, "attacks": ["autoattack"]},
    "compiled-auto": _STANDARD | {"precision": "mixed"},
    "dm": _NATIVE | {"method": "dm"},
    "dc": _NATIVE | {"method": "dc", "attacks": ["pgd100"]},
    "dc-guard": _NATIVE | {"method": "dc", "guard": True, "attacks": ["pgd100"]},
    **{
        f"idm{'-rdc' * rdc}-{name}": _ON_RESNET | {"rdc": rdc, "noise": noise}
        for name, noise in _NOISES.items()
        for rdc in (False, True)
    },
}


def run_command(words: list[str]) -> str:
    ran = subprocess.run([sys.executable, "-m", *words], capture_output=True, text=True)
    if ran.returncode:
        raise SystemExit(ran.stdout + ran.stderr)
    return ran.stdout


def run_job(spec: dict[str, Any], folder: Path, deadline: float) -> Report:
    shelves = FolderShelf(folder / "cache"), FolderShelf(folder / "checkpoints")
    host = Host(*shelves, should_stop=lambda: time.monotonic() > deadline)
    folder.mkdir(exist_ok=True)
    return pipeline.run(
        make_plan(parse({"dataset": "cifar10"} | spec)), Library.of_this_machine(), host, folder
    )


def summary(report: Report) -> str:
    (scored,) = report.evaluations
    figures = {"clean": scored.clean.mean} | {each.name: each.mean for each in scored.attacks}
    accuracies = ", ".join(f"{name} {100 * mean:.1f}" for name, mean in figures.items())
    return f"{accuracies}; made in {report.seconds.making:.0f} s on {report.plan['device']}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=540, help="after which a job stops at a checkpoint")
    parser.add_argument(
        "--only", default="", help=f"a regular expression, over {', '.join(_COMMANDS | _JOBS)}"
    )
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + options.seconds
    for name in filter(re.compile(options.only).search, _COMMANDS | _JOBS):
        if not (log := options.folder / f"{name}.txt").exists():
            os.environ[GPU_SWITCH] = "1" if name.startswith("compiled") else "0"
            try:
                if time.monotonic() > deadline:
                    raise Stopped
                if name in _COMMANDS:
                    log.write_text(run_command(_COMMANDS[name]))
                else:
                    log.write_text(summary(run_job(_JOBS[name], options.folder / name, deadline)))
            except Stopped:
                raise SystemExit(f"Stopped at {name}; run this again to go on") from None
        print(f"{name}: {log.read_text()}", end="", flush=True)
    print("Done")


if __name__ == "__main__":
    main()
