"""Compiled passes through a network, which fuse each norm, activation and pooling into one loop.

A compiled pass can be differentiated once: in its inputs if they ask for a gradient, and otherwise in the
weights. Whatever needs more runs under `at_most("piecewise")`, where only the loops between the
convolutions are compiled, each with its derivatives. `vmap` needs `at_most("eager")`.
"""

import logging
import shutil
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, wraps
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor
from torch.utils._triton import has_triton
lazy from torch._inductor import cpu_vec_isa, exc

from decoct.plan import Arithmetic
from decoct_core.device import is_tuned_gpu
lazy from decoct_core.networks.network import Network

Ceiling = Arithmetic | Literal["piecewise"]

_ORDER = ("eager", "piecewise", "compiled", "bfloat16")
_MOST_VARIANTS = 64  # of one function: for each network's size, precision and kind of gradient
_LARGE_BATCH = 16  # torch's convolution asks whether a batch reaches this, so each side is compiled apart
_STRAY_BATCH = _LARGE_BATCH  # a smaller pass is too rare to compile, unless all of a network's are small
_ceiling = ContextVar[Ceiling]("ceiling", default="bfloat16")


def least[Kind: Ceiling](*kinds: Kind) -> Kind:
    return min(kinds, key=_ORDER.index)


def fastest_on(device: torch.device) -> Arithmetic:
    if Path(sysconfig.get_path("include"), "Python.h").exists():
        if is_tuned_gpu(device) and has_triton() and shutil.which("gcc"):
            return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "compiled"
        if device.type == "cpu" and _compiles_for_the_cpu():
            return "bfloat16" if torch.cpu._is_avx512_bf16_supported() else "compiled"
    return "eager"


def _compiles_for_the_cpu() -> bool:
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # it misses a CUDA runtime
    # It builds and loads a small library, as it would before any compiling, and remembers the answer.
    with suppress(exc.InvalidCxxCompiler):
        return bool(cpu_vec_isa.pick_vec_isa())
    return False


@contextmanager
def at_most(arithmetic: Ceiling) -> Iterator[None]:
    before = _ceiling.set(least(arithmetic, _ceiling.get()))
    try:
        yield
    finally:
        _ceiling.reset(before)


def is_piecewise(network: Network) -> bool:
    return not torch.compiler.is_compiling() and least(network.arithmetic, _ceiling.get()) == "piecewise"


def fusible[Some: Network](method: Callable[[Some, Tensor], Tensor]) -> Callable[[Some, Tensor], Tensor]:
    @wraps(method)
    def passing(network: Some, inputs: Tensor) -> Tensor:
        arithmetic = least(network.arithmetic, _ceiling.get())
        stray = len(inputs) < max(2, min(_STRAY_BATCH, network.images_per_pass // 4))
        if arithmetic in ("eager", "piecewise") or stray:
            return method(network, inputs)
        inputs = inputs.clone(memory_format=torch.channels_last)  # other strides would be compiled anew
        # The same loops whichever batch comes first, so that a resumed job rounds as an unbroken one does.
        typical = _LARGE_BATCH * 2 if len(inputs) >= _LARGE_BATCH else _LARGE_BATCH // 2
        torch._dynamo.mark_dynamic(inputs, 0, hint_override=typical)
        network.requires_grad_(not inputs.requires_grad)
        try:
            with torch.autocast(
                inputs.device.type, torch.bfloat16, arithmetic == "bfloat16", cache_enabled=False
            ):
                outputs: Tensor = compiled(method)(network, inputs)
            return outputs.float()
        finally:
            network.requires_grad_()

    return passing


@cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    torch._dynamo.config.recompile_limit = _MOST_VARIANTS
    return torch.compile(function, dynamic=False)
