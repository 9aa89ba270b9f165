"""Where a worker can run jobs: each visible GPU, or else the CPU."""

import os
import subprocess


def slot_environments() -> list[dict[str, str]]:
    """For each slot, the environment of its jobs. Busy torch processes must not share cores."""
    gpus = visible_gpus()
    if not gpus:
        return [dict(os.environ)]
    threads = str(max(1, len(os.sched_getaffinity(0)) // len(gpus)))
    return [{"OMP_NUM_THREADS": threads, **os.environ, "CUDA_VISIBLE_DEVICES": gpu} for gpu in gpus]


def visible_gpus() -> list[str]:
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for gpu in listed.replace(",", " ").split() if gpu != "-1"]
    try:
        return subprocess.check_output(
            ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], text=True
        ).split()
    except (OSError, subprocess.CalledProcessError):
        return []
