"""Going through a job's suspect labels. The accepted corrections become a new version of the data set."""

import csv
import io
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np
from fastapi import APIRouter, Query, Request, Response

from decoct.errors import suggest
from decoct.imports import IMAGES_FILE, ROWS_FILE, Manifest
from decoct.packing import label_table
from decoct.report import LABELS_FILE
from decoct.resources import DatasetState, JobState
from decoct.spreadsheet import as_text
from decoct_api.dashboard.pages import page, see
from decoct_api.dashboard.visitor import Form, SignedIn
from decoct_store.objects import artifact_key, upload_key
from decoct_store.rows import Conflict, Forbidden, NotFound, new_id
from decoct_store.store import View

router = APIRouter(prefix="/labels")

_PAGE = 48


class Suspect(NamedTuple):
    row: int  # among the data set's images
    file: str
    given: str
    suggested: str
    confidence: float


@router.get("/{job_id}")
def show_suspects(
    service: SignedIn, request: Request, job_id: str, start: Annotated[int, Query(ge=0)] = 0
) -> Response:
    store, job = service.store, service.store.jobs.get(job_id)
    dataset = _newest_version(store, job)
    manifest, stored = Manifest.model_validate(dataset.report), store.datasets.imports.get(dataset.id)
    suspects, size = list(_suspects(store, job, stored, manifest.classes)), int(np.prod(manifest.shape))
    shown, key = suspects[start : start + _PAGE], artifact_key(stored.id, stored.attempt, IMAGES_FILE)
    parts = store.objects.parts(key, [each.row * size for each in shown], size)
    pictures = [np.frombuffer(each, np.uint8).reshape(manifest.shape) / 255 for each in parts]
    return page(
        request,
        "review.html",
        job=job,
        dataset=dataset,
        classes=manifest.classes,
        suspects=list(zip(shown, pictures, strict=True)),
        start=start,
        step=_PAGE,
        total=len(suspects),
    )


@router.post("/{job_id}")
def accept(service: SignedIn, job_id: str, form: Form) -> Response:
    store = service.store
    dataset = _newest_version(store, store.jobs.get(job_id))
    if dataset.owner != store.viewer.name:
        raise Forbidden(f"{dataset.reference} is {dataset.owner}'s to change")
    labels = {
        str(form.get(f"file-{row}")): str(form.get(f"label-{row}", "")) for row in form.getlist("accept")
    }
    if not labels:
        raise Conflict("No correction was ticked, so there is nothing to save")
    classes = Manifest.model_validate(dataset.report).classes
    for label in set(labels.values()) - set(classes):
        raise Conflict(f"There is no class {label!r}; go back and change it: {suggest(label, classes)}")
    store.objects.put(upload_key(import_id := new_id()), label_table(labels))
    plan = {"name": dataset.name, "dataset": {"id": dataset.id}}
    return see("datasets", store.datasets.add(import_id, dataset.name, plan, None).reference)


def _newest_version(store: View, job: JobState) -> DatasetState:
    """Of the job's images, so that each round of corrections builds on those before it."""
    about = job.plan["dataset"]
    if not about.get("id") or job.plan["noise"] or all(each.name != LABELS_FILE for each in job.artifacts):
        raise NotFound(f"Job {job.id} has not audited the labels of an uploaded data set")
    versions = store.datasets.versions_like(about["id"])
    if any(each.status == "importing" for each in versions):
        raise Conflict("A new version of this data set is being imported; come back when it is ready")
    return next(
        each for each in versions if each.report and each.report["images_digest"] == about["images_digest"]
    )


def _suspects(store: View, job: JobState, stored: JobState, classes: list[str]) -> Iterator[Suspect]:
    """Most doubted first, without those that have been corrected since."""

    def table(source: JobState, name: str) -> Iterator[list[str]]:
        content = store.objects.get(artifact_key(source.id, source.attempt, name)) or b""
        return csv.reader(io.StringIO(content.decode(), newline=""))

    doubted = {file: rest for file, *rest in table(job, LABELS_FILE) if rest[0] != rest[1]}
    names, found = {as_text(each): each for each in classes}, {}
    for row, (file, label, _) in enumerate(table(stored, ROWS_FILE)):
        given, suggested, confidence = doubted.get(as_text(file), ("", "", ""))
        if names.get(given) == classes[int(label)] and suggested in names:
            found[as_text(file)] = Suspect(row, file, names[given], names[suggested], float(confidence))
    return (found[file] for file in doubted if file in found)
