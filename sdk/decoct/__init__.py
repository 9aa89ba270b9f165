"""Decoct's contract and its client. Names load on first use, so the import itself is instant."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from decoct.client import Client
    from decoct.compared import Comparison
    from decoct.condensed import CondensedSet, load
    from decoct.errors import DecoctError, JobFailed, ServiceError
    from decoct.job import Job

__version__ = "0.3.0"
__all__ = ["Client", "Comparison", "CondensedSet", "DecoctError", "Job", "JobFailed", "ServiceError", "load"]

_MODULES = {
    "Client": "client",
    "Comparison": "compared",
    "CondensedSet": "condensed",
    "DecoctError": "errors",
    "Job": "job",
    "JobFailed": "errors",
    "ServiceError": "errors",
    "load": "condensed",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'decoct' has no attribute {name!r}")
    return getattr(import_module(f"decoct.{_MODULES[name]}"), name)
