"""Seconds per step and peak memory, on the GPU if there is one. The two sides take turns, each in a process.

make bench ARGS="[TABLE ...] [--only PATTERN] [--side plain|decoct] [--bfloat16]"
"""

import argparse
import ctypes
import gc
import multiprocessing
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import torch

from benchmarks.memory import resident_bytes
from benchmarks.speed import attacks, ours, plain
from benchmarks.speed.cases import TABLES, Case
from decoct_core.device import describe, pick_device

_LEAST_SECONDS = 2
_NEEDS_NO_WARMING_SECONDS = 4
_GPU_WARMING_STEPS = 4  # which compile and record

Steps = Callable[[Case, torch.device], Iterator[object]]


class Timing(NamedTuple):
    seconds: float
    mebibytes: float


def measure(side: str, steps: Steps, case: Case, device: torch.device) -> Timing:
    """The mean step once warm, and the most memory that the steps added."""

    def take() -> float:
        started = time.perf_counter()
        next(running)
        return time.perf_counter() - started

    def start_weighing() -> int:
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        return resident_bytes("VmRSS")

    if side == "decoct":
        pick_device()  # which also tunes the allocator
    running = steps(case, device)
    if device.type == "cuda":
        return measure_on_a_gpu(running)
    if side == "decoct":
        take()  # compiles, and loads kernels
    before, first = start_weighing(), take()
    # Only its first step pays for that.
    paging = side == "decoct" and resident_bytes("VmRSS") - before > 1 << 30
    times = [first] if first > _NEEDS_NO_WARMING_SECONDS and not paging else []
    while sum(times) < _LEAST_SECONDS or (case.what == "auto" and len(times) % 4):  # whole snapshots
        times.append(take())
    return Timing(sum(times) / len(times), (resident_bytes("VmHWM") - before) / 2**20)


def measure_on_a_gpu(running: Iterator[object]) -> Timing:
    """As in a job, the host runs ahead of the card. Memory is all that the process holds on it."""
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    for _ in range(_GPU_WARMING_STEPS):
        next(running)
    torch.cuda.synchronize()
    started, steps = time.perf_counter(), 0
    while time.perf_counter() - started < _LEAST_SECONDS:
        next(running)
        steps += 1
    torch.cuda.synchronize()
    return Timing((time.perf_counter() - started) / steps, torch.cuda.max_memory_reserved() / 2**20)


def row(cells: list[str]) -> None:
    print(" | ".join(cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"of {', '.join(TABLES)}; by default all")
    parser.add_argument("--only", default="", help="the cases whose names match this regular expression")
    parser.add_argument("--side", choices=("plain", "decoct"))
    parser.add_argument("--bfloat16", action="store_true", help="for Decoct's steps, where the device has it")
    options, device = parser.parse_args(), torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"there is no table {unknown.pop()}")
    sides = [options.side] if options.side else ["plain", "decoct"]
    process = cache(lambda side: ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
    print(f"{describe(device)}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    for table in options.tables or TABLES:
        steps: dict[str, Steps] = {
            "plain": plain.steps,
            "decoct": partial(ours.steps, most="bfloat16" if options.bfloat16 else "compiled"),
        }
        if table == "attacks":
            weights = process("decoct").submit(attacks.trained_weights, device).result()
            steps = {side: partial(attacks.steps, weights=weights, plain=side == "plain") for side in steps}
        row([f"\n{table}", *(f"{side}, s | MiB" for side in sides), *["Ratio"] * (len(sides) - 1)])
        for case in (each for each in TABLES[table] if re.search(options.only, str(each))):
            timings = [
                process(side).submit(measure, side, steps[side], case, device).result() for side in sides
            ]
            ratios = [f"{timings[0].seconds / each.seconds:.1f}" for each in timings[1:]]
            row([str(case), *(f"{seconds:.3g} | {memory:,.0f}" for seconds, memory in timings), *ratios])


if __name__ == "__main__":
    main()
