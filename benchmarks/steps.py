"""Seconds per step of the published methods, at their published settings.

python -m benchmarks.steps [--dataset cifar10] [--ipc 10] [--steps 5] [METHOD ...]
"""

import argparse
import time
from statistics import median
from typing import Any

import torch

from benchmarks.jobs import unshared_host
from decoct.estimate import Seconds
from decoct.plan import Plan
from decoct.planner import make_plan
from decoct.spec import parse
from decoct_core.assemble import Assembly
from decoct_core.data.library import Library
from decoct_core.device import describe, pick_device
from decoct_core.loop import Driver


def step_seconds(spec: dict[str, Any], steps: int) -> list[float]:
    plan = make_plan(parse(spec))
    assert isinstance(plan, Plan)
    train = Library.of_this_machine().load(plan.dataset).train
    with unshared_host() as (host, _):
        method = Assembly(plan, train, Driver(host, "benchmark", Seconds()), device := pick_device()).method()
    times = []
    for index in range(1 + steps):
        started = time.perf_counter()
        method.step(index)
        if device.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return times[1:]  # the first warms the allocator and the kernels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=["dm", "dc", "dsa", "idm"])
    parser.add_argument("--dataset", default="cifar10")
    parser.add_argument("--ipc", type=int, default=10)
    parser.add_argument("--steps", type=int, default=5)
    options = parser.parse_args()
    print(
        f"{options.dataset}, ipc {options.ipc}, {describe(pick_device())}, {torch.get_num_threads()} threads"
    )
    for method in options.methods:
        times = step_seconds(
            {"dataset": options.dataset, "ipc": options.ipc, "method": method}, options.steps
        )
        print(
            f"{method}: median {median(times):.3f} s, from {min(times):.3f} to {max(times):.3f}", flush=True
        )


if __name__ == "__main__":
    main()
