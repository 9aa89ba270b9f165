"""Decoct's contract and its client. Names load on first use, so the import itself is instant."""

lazy from decoct.client import Client
lazy from decoct.compared import Comparison
lazy from decoct.condensed import CondensedSet, load
lazy from decoct.errors import DecoctError, JobFailed, ServiceError
lazy from decoct.job import Job

__version__ = "0.3.0"
__all__ = ["Client", "Comparison", "CondensedSet", "DecoctError", "Job", "JobFailed", "ServiceError", "load"]
