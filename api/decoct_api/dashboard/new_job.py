"""The form for a new job, with its errors, its estimate, and the same request as curl and as Python."""

import json
import shlex
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import APIRouter, Request, Response

from decoct.datasets import BUILT_IN
from decoct.errors import Fault, SpecError
from decoct.spec import parse
from decoct_api.dashboard.pages import page, see
from decoct_api.dashboard.spec_form import ATTACKS, FIRST, fields, spec_of, text_of, values_of
from decoct_api.dashboard.visitor import Form, SignedIn
from decoct_api.examples import command
from decoct_api.routes.jobs import plan_job
from decoct_api.service import Service
from decoct_store.rows import KeyReused
from decoct_store.store import View
from decoct_store.users import OverLimit

router = APIRouter()

_OFFERED_DATASETS = 200
_DEFAULTS = {"method.name": "auto", "guard": "false", "rdc": "false", "evaluation": "true"}
_PYTHON = """from decoct import Client

job = Client().submit(
{spec}
)
job.wait().download("out/")"""


@router.get("/new")
def blank_form(
    service: SignedIn, request: Request, like: str = "", dataset: str = "digits", task: str = ""
) -> Response:
    spec = {"dataset": dataset, "effort": "quick", "task": task}
    if like:
        spec = (job := service.store.jobs.get(like)).spec
        if (
            job.owner != service.store.viewer.name
            and job.plan["dataset"].get("id")
            and ":" not in spec["dataset"]
        ):
            spec["dataset"] = f"{job.owner}:{spec['dataset']}"
    return _form(service, request, *values_of(spec))


@router.post("/new")
def send_form(service: SignedIn, request: Request, form: Form) -> Response:
    values, attacks = {key: str(text) for key, text in form.items()}, list(map(str, form.getlist("attack")))
    if values.get("action") != "submit":
        return _form(service, request, values, attacks)
    try:
        spec = parse(spec_of(values, attacks))
        plan = service.plan(spec).model_dump(mode="json")
        job = service.store.jobs.submit(spec.as_given(), plan, values.get("key"))
    except SpecError:
        return _form(service, request, values, attacks)
    except KeyReused:
        faults = [Fault("", "This form has made a job already. Submit it again to make another.")]
    except OverLimit as error:
        faults = [Fault("", str(error))]
    else:
        service.wake_workers()
        return see("jobs", job.id)
    return _form(service, request, values, attacks, faults)


def _form(
    service: Service[View],
    request: Request,
    values: Mapping[str, str],
    attacks: list[str],
    faults: Sequence[Fault] = (),
) -> Response:
    groups, spec, planned = fields(values.get("method.name", "")), dict[str, Any](), None
    try:
        planned = plan_job(service, parse(spec := spec_of(values, attacks)))
    except SpecError as error:
        faults = error.faults
    by_path = {field.path: field for group in groups.values() for field in group}
    datasets = service.store.datasets.page(None, _OFFERED_DATASETS).items
    return page(
        request,
        "new_job.html",
        422 if faults else 200,
        first=[by_path[path] for path in FIRST],
        groups={name: [each for each in group if each.path not in FIRST] for name, group in groups.items()},
        values=values,
        defaults=_DEFAULTS | (_defaults(planned.plan.model_dump(mode="json")) if planned else {}),
        all_attacks=ATTACKS,
        attacks=attacks,
        faults=[(_nearest(each.field, by_path), each) for each in faults],
        planned=planned,
        datasets=[*BUILT_IN, *(each.reference for each in datasets if each.status == "ready")],
        key=uuid.uuid4().hex,
        curl=command("POST /jobs", "", f"--json {shlex.quote(json.dumps(spec))}"),
        python=_PYTHON.format(spec="\n".join(f"    {key}={value!r}," for key, value in spec.items())),
    )


def _defaults(plan: dict[str, Any]) -> dict[str, str]:
    inner = {
        f"{key}.{name}": each
        for key in plan
        if isinstance(plan[key], dict)
        for name, each in plan[key].items()
    }
    return {
        path: text_of(value) for path, value in (plan | inner).items() if isinstance(value, str | int | float)
    }


def _nearest(path: str, known: Mapping[str, object]) -> str:
    """The field that a fault is shown at."""
    parts = path.split(".")
    candidates = [".".join(parts[:2]), parts[0], f"{parts[0]}.name", f"{parts[0]}.kind"]
    return next((each for each in candidates if each in known), "")
