"""Fitting the work to the device: allocation, uploads, and how many images go into one pass."""

import ctypes
import math
import os
import platform
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

GPU_SWITCH = "DECOCT_COMPILE_ON_GPU"  # off until `make test-gpu` has passed with it

_CPU_CHUNK_ACTIVATIONS = 4_000_000  # a pass of this size stays in the processor's cache
_GRAPH_BYTES_PER_ACTIVATION = {1: 24, 2: 256}  # by the order of its derivatives, with room to spare
_CPU_GRAPH_BYTES = 8 << 30
_UNPINNED_BYTES = 64 << 10  # a larger copy from ordinary memory waits for the GPU


def pick_device() -> torch.device:
    _keep_freed_memory()
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def is_tuned_gpu(device: torch.device) -> bool:
    """Whether to take the fast paths that only a GPU has."""
    return device.type == "cuda" and os.environ.get(GPU_SWITCH) == "1"


def describe(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, and every step then faults their pages in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**31 - 1)


def upload(array: NDArray[Any], device: torch.device) -> Tensor:
    """Copies without waiting for the device."""
    tensor = torch.from_numpy(array)
    dtype = torch.get_default_dtype() if tensor.is_floating_point() else tensor.dtype
    tensor = tensor.to(dtype)
    large = is_tuned_gpu(device) and tensor.nbytes > _UNPINNED_BYTES
    return (tensor.pin_memory() if large else tensor).to(device, non_blocking=True)


def resident(images: Tensor, device: torch.device) -> Tensor:
    """On the device where they leave room to work, and otherwise where they are."""
    crowded = device.type == "cuda" and images.nbytes > _memory(device) // 4
    return images if crowded else images.to(device)


def storage(shape: tuple[int, ...], device: torch.device) -> Tensor:
    """Room for floats: on the device where that leaves room to work, and otherwise in a temporary file."""
    if 4 * math.prod(shape) <= _memory(device) // 4:
        return torch.empty(shape, device=device)
    with tempfile.TemporaryFile() as file:
        return torch.from_numpy(np.memmap(file, np.float32, "w+", shape=shape))


def images_in_memory(activations: int, device: torch.device, derivatives: int = 2) -> int:
    """How many images' graphs can be held at once."""
    return max(1, _memory(device) // (_GRAPH_BYTES_PER_ACTIVATION[derivatives] * activations))


def images_per_pass(activations: int, device: torch.device) -> int:
    """A GPU is fastest when full, and a CPU when the pass fits its cache."""
    if device.type == "cuda":
        return images_in_memory(activations, device)
    return max(2, _CPU_CHUNK_ACTIVATIONS // activations)


@cache
def total_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    present = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # only a container with a limit has a number here
        return min(present, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return present


def _memory(device: torch.device) -> int:
    return total_memory(device) if device.type == "cuda" else min(_CPU_GRAPH_BYTES, total_memory(device) // 2)


def chunks(count: int, most: int) -> Iterator[slice]:
    """Nearly equal slices of `range(count)`, each of at most `most` items and at least one."""
    parts = -(-count // max(1, most))
    return (slice(count * part // parts, count * (part + 1) // parts) for part in range(parts))


def in_chunks(function: Callable[[Tensor], Tensor], inputs: Tensor, most: int) -> Tensor:
    return torch.cat([function(inputs[part]) for part in chunks(max(1, len(inputs)), most)])
