"""The client of a Decoct service. It leaves validation to the server."""

import os
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

from decoct.artifact import LARGEST_SET_BYTES, set_file
from decoct.compared import Comparison
from decoct.datasets import BUILT_IN
from decoct.errors import DecoctError
from decoct.home import LocalService, home
from decoct.imported import ImportedDataset, dataset_path
from decoct.imports import LARGEST_UPLOAD_BYTES, ImportOptions
from decoct.job import Job
from decoct.packing import example_chunks, file_body, file_chunks, folder_chunks, label_table
from decoct.people import People
from decoct.resources import ComparisonState, JobState, WorkerState
from decoct.transport import Transport, path_of


class Client:
    """Without arguments it uses DECOCT_URL and DECOCT_TOKEN, or else the service on this machine."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        url, token = url or os.environ.get("DECOCT_URL"), token or os.environ.get("DECOCT_TOKEN")
        local = None if url and token else LocalService.read(home())
        if local and local.is_running and (url or local.url).rstrip("/") == local.url:
            url, token = local.url, token or local.token
        if not url:
            raise DecoctError("No service is running here. Start one with `decoct serve`, or set DECOCT_URL")
        if not token:
            raise DecoctError(f"There is no token for {url}. Set DECOCT_TOKEN")
        self.url = url
        self._transport = Transport(url, token)
        self.people = People(self._transport)

    def submit(self, spec: Mapping[str, Any] | None = None, /, *, priority: int = 0, **fields: Any) -> Job:
        """Posts a job: a spec, keywords, or both. A repeat after a lost answer makes no second job."""
        return Job(
            self._transport,
            JobState.model_validate(
                self._post_once(f"/jobs?priority={priority:d}", {**(spec or {}), **fields})
            ),
        )

    def plan(self, spec: Mapping[str, Any] | None = None, /, **fields: Any) -> dict[str, Any]:
        """Every setting as it would run, and an estimate of the time."""
        return self._transport.json("POST", "/jobs/plan", json={**(spec or {}), **fields})

    def job(self, job_id: str) -> Job:
        return Job.fetch(self._transport, job_id)

    def jobs(self, status: str | None = None) -> Iterator[Job]:
        """Newest first."""
        for state in self._transport.items("/jobs", **({"status": status} if status else {})):
            yield Job(self._transport, JobState.model_validate(state))

    def upload_set(self, file: str | PathLike[str]) -> str:
        """Sends a set, as safetensors or npz. Returns its id, which is a `source` for the task `evaluate`."""
        return str(
            self._transport.upload(
                "/sets", file_body(set_file(Path(file)), LARGEST_SET_BYTES), name=Path(file).name
            )["id"]
        )

    def add_dataset(
        self,
        source: Any,
        labels: Any = None,
        *,
        name: str | None = None,
        classes: Sequence[str] | None = None,
        **options: Any,
    ) -> ImportedDataset:
        """Uploads a path, an array of images with its `labels`, or a torch `Dataset` of pairs.

        `classes` names numbered labels. The options are `size`, `flip` and `colour`.
        """
        if unknown := options.keys() - ImportOptions.model_fields.keys():
            raise TypeError(f"add_dataset takes no option {min(unknown)!r}")
        if isinstance(source, str | PathLike):
            path = Path(source).expanduser().resolve(strict=True)
            own = re.sub(r"[^\w-]+", "-", path.name.partition(".")[0]).strip("-")[:60] or "images"
            name = name or (f"my-{own}" if own in BUILT_IN else own)
            body = partial(folder_chunks, path) if path.is_dir() else file_body(path, LARGEST_UPLOAD_BYTES)
        elif name is None:
            raise DecoctError("Images that come from memory need a name")
        else:
            if labels is not None and len(labels) != len(source):
                raise DecoctError(f"There are {len(source)} images, but {len(labels)} labels")
            pairs = source if labels is None else list(zip(source, labels, strict=True))
            pairs = list(pairs) if isinstance(pairs, Iterator) else pairs  # a retry reads them again
            body = partial(example_chunks, pairs, classes or getattr(source, "classes", None))
        query = {key: value for key, value in options.items() if value is not None}
        return ImportedDataset(self._transport, self._transport.upload("/datasets", body, name=name, **query))

    def dataset(self, name: str) -> ImportedDataset:
        """`name@version`, or the newest version of `name`."""
        return ImportedDataset(self._transport, self._transport.json("GET", dataset_path(name)))

    def datasets(self) -> Iterator[ImportedDataset]:
        """Every version, newest first."""
        return (ImportedDataset(self._transport, state) for state in self._transport.items("/datasets"))

    def correct_dataset(self, name: str, labels: Mapping[str, str] | str | PathLike[str]) -> ImportedDataset:
        """A new version, from right labels by file, or from a table such as a job's labels.csv."""
        body = (
            (lambda: [label_table(labels)])
            if isinstance(labels, Mapping)
            else partial(file_chunks, Path(labels))
        )
        return ImportedDataset(
            self._transport, self._transport.upload(f"{dataset_path(name)}/corrections", body)
        )

    def share_dataset(self, name: str, *, shared: bool = True) -> None:
        """Lets every user use these versions, as `you:name`, or takes that back."""
        self._transport.json("PUT" if shared else "DELETE", f"{dataset_path(name)}/shared")

    def delete_dataset(self, name: str) -> None:
        """`name@version`, or all the versions of `name`."""
        self._transport.json("DELETE", dataset_path(name))

    def compare(self, spec: Mapping[str, Any] | None = None, /, **fields: Any) -> Comparison:
        """Posts a comparison: its `base` spec and its `axes`, as a mapping, keywords, or both."""
        return self._comparison(self._post_once("/comparisons", {**(spec or {}), **fields}))

    def comparison(self, comparison_id: str) -> Comparison:
        return self._comparison(self._transport.json("GET", path_of("comparisons", comparison_id)))

    def comparisons(self) -> Iterator[Comparison]:
        """Newest first."""
        return map(self._comparison, self._transport.items("/comparisons"))

    def workers(self) -> list[WorkerState]:
        return [WorkerState.model_validate(each) for each in self._transport.items("/workers")]

    def drain_worker(self, worker_id: str, *, draining: bool = True) -> None:
        """It finishes its job and takes no other, or takes jobs again."""
        self._transport.json("PUT" if draining else "DELETE", path_of("workers", worker_id) + "/draining")

    def _comparison(self, state: dict[str, Any]) -> Comparison:
        return Comparison(self._transport, ComparisonState.model_validate(state))

    def _post_once(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        return self._transport.json("POST", path, json=body, headers={"Idempotency-Key": uuid.uuid4().hex})

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
