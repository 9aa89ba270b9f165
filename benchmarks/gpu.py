"""All that is to be measured on a GPU, in pieces. Run it again until it says that it is done.

python -m benchmarks.gpu FOLDER [--seconds 540] [--only PATTERN] [--shorten 1]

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

from decoct.artifact import set_file
from decoct.planner import make_plan
from decoct.report import Report
from decoct.setfile import describe
from decoct.spec import parse
from decoct_core import pipeline
from decoct_core.data.library import Library
from decoct_core.device import GPU_SWITCH
from decoct_core.host import FolderShelf, Host, Stopped

_COMMANDS = {
    "correct": ["pytest", "--noconftest", "--quiet", "tests/core/test_gpu.py"],
    "timings": ["benchmarks.speed.suite", "published"],
    "bfloat16-timings": ["benchmarks.speed.suite", "published", "--side", "decoct", "--bfloat16"],
    "attack-timings": ["benchmarks.speed.suite", "attacks"],
}
_NOISES = {"worse": {"kind": "human", "variant": "worse"}, "asymmetric": {"kind": "asymmetric", "rate": 0.4}}

Spec = dict[str, Any]


def scored(protocol: str, *attacks: str, **settings: object) -> Spec:
    evaluation = {"protocol": protocol, "baseline": False, "eps_curve": False, "runs": 3} | settings
    return {"dataset": "cifar10", "attacks": list(attacks), "evaluation": evaluation}


def jobs(shorten: int) -> dict[str, Spec]:
    """One with a `source` scores an earlier one's set."""
    standard, attacked = scored("standard"), scored("standard", "pgd100")
    dm = scored("native", runs=5) | {"method": {"name": "dm", "steps": 20_000 // shorten}}
    dc = scored("native", "pgd100", runs=5) | {"method": {"name": "dc", "steps": 10_000 // shorten}}
    idm = scored("native", networks=["resnet18"]) | {"network": "resnet18"}
    sides: dict[str, Spec] = {
        "idm": {"method": {"name": "idm", "steps": 20_000 // shorten}},
        "idm-rdc": {"method": "idm", "rdc": {"epochs": max(2, 150 // shorten)}},
    }
    rescored = {
        "auto-ipc-10-autoattack": ("auto-ipc-10", scored("standard", "autoattack", runs=1)),
        "auto-guard-autoattack": ("auto-guard", scored("standard", "autoattack", "square", runs=1)),
    }
    return {
        "auto-ipc-10": attacked,
        **{f"auto-ipc-{ipc}": standard | {"ipc": ipc} for ipc in (1, 50)},
        **{f"auto-rdc-{name}": standard | {"rdc": True, "noise": noise} for name, noise in _NOISES.items()},
        "auto-guard": attacked | {"guard": True},
        "dm": dm,
        "dc": dc,
        "dc-guard": dc | {"guard": True},
        **{name: spec | {"task": "evaluate", "source": source} for name, (source, spec) in rescored.items()},
        **{
            f"{side}-{name}": idm | spec | {"noise": noise}
            for name, noise in _NOISES.items()
            for side, spec in sides.items()
        },
    }


def run_command(words: list[str]) -> str:
    ran = subprocess.run([sys.executable, "-m", *words], capture_output=True, text=True)
    if ran.returncode:
        raise SystemExit(ran.stdout + ran.stderr)
    return ran.stdout


def run_job(spec: Spec, out: Path, deadline: float) -> Report:
    shelves = FolderShelf(out.parent / "cache"), FolderShelf(out / "checkpoints")
    host = Host(*shelves, should_stop=lambda: time.monotonic() > deadline)
    out.mkdir(exist_ok=True)
    plan = make_plan(
        parse(spec), find_source=lambda name: describe(set_file(out.parent / name), name, "the set")
    )
    source = set_file(out.parent / spec["source"]) if "source" in spec else None
    report = pipeline.run(plan, Library.of_this_machine(), host, out, source)
    (out / "report.json").write_text(report.model_dump_json())
    return report


def summary(report: Report) -> str:
    (result,) = report.evaluations
    scores = {"clean": result.clean} | {each.name: each for each in result.attacks}
    accuracies = ", ".join(
        f"{name} {each.mean:.1%} ± {100 * (each.std or 0):.1f}" for name, each in scores.items()
    )
    making = report.seconds.making + report.cached_seconds.making
    return f"{accuracies}; made in {making:.0f} s on {report.plan['device']}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=540, help="after which a job stops at a checkpoint")
    parser.add_argument(
        "--only", default="", help=f"a regular expression, over {', '.join(_COMMANDS | jobs(1))}"
    )
    parser.add_argument("--shorten", type=int, default=1, help="divides the published methods' lengths")
    options = parser.parse_args()
    os.environ.setdefault(GPU_SWITCH, "1")  # the first piece tests it
    options.folder.mkdir(parents=True, exist_ok=True)
    deadline, specs = time.monotonic() + options.seconds, jobs(options.shorten)
    for name in filter(re.compile(options.only).search, _COMMANDS | specs):
        if not (log := options.folder / f"{name}.txt").exists():
            try:
                if time.monotonic() > deadline:
                    raise Stopped
                if name in _COMMANDS:
                    log.write_text(run_command(_COMMANDS[name]))
                else:
                    log.write_text(summary(run_job(specs[name], options.folder / name, deadline)))
            except Stopped:
                raise SystemExit(f"Stopped at {name}; run this again to go on") from None
        print(f"{name}: {log.read_text()}", end="", flush=True)
    print("Done")


if __name__ == "__main__":
    main()
