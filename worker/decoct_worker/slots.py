"""Where a worker can run jobs: each visible GPU, or else the CPU."""

import os
import subprocess
from dataclasses import dataclass, field

from decoct_store.rows import new_id
from decoct_worker.lifeline import Child
from decoct_worker.supervisor import standby


@dataclass
class Slot:
    environment: dict[str, str]  # of its jobs
    device: str
    memory_bytes: int | None
    id: str = field(default_factory=new_id)
    job: str | None = None
    child: Child | None = None

    def ready_child(self) -> Child:
        """Loading torch takes seconds, so an idle slot has the next job's process waiting."""
        if self.child is None or self.child.poll() is not None:
            self.child = standby("decoct_worker.child", self.environment)
        return self.child


def slots() -> list[Slot]:
    """Busy torch processes must not share cores."""
    gpus = visible_gpus()
    if not gpus:
        return [Slot(dict(os.environ), "cpu", os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))]
    threads = str(max(1, len(os.sched_getaffinity(0)) // len(gpus)))
    return [
        Slot({"OMP_NUM_THREADS": threads, **os.environ, "CUDA_VISIBLE_DEVICES": gpu}, *_described(gpu))
        for gpu in gpus
    ]


def _described(gpu: str) -> tuple[str, int | None]:
    name, _, mebibytes = _ask_driver("--query-gpu=name,memory.total", f"--id={gpu}").strip().rpartition(", ")
    return name or f"GPU {gpu}", int(mebibytes) << 20 if mebibytes.isdigit() else None


def visible_gpus() -> list[str]:
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for gpu in listed.replace(",", " ").split() if gpu != "-1"]
    return _ask_driver("--query-gpu=uuid").split()


def _ask_driver(*query: str) -> str:
    try:
        return subprocess.check_output(["nvidia-smi", *query, "--format=csv,noheader,nounits"], text=True)
    except OSError, subprocess.CalledProcessError:
        return ""
