"""Every error as an RFC 9457 problem document."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from obstore.exceptions import BaseError as StorageError
from pydantic import BaseModel
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException

from decoct.errors import Fault, SpecError
from decoct.spec import fault
from decoct_store.rows import Conflict, Forbidden, KeyReused, NotFound
from decoct_store.users import OverLimit

MEDIA_TYPE = "application/problem+json"

_STATUSES: dict[type[Exception], int] = {
    NotFound: 404,
    Conflict: 409,
    KeyReused: 422,
    Forbidden: 403,
    OverLimit: 429,
}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[Fault] = []


# For the API description.
RESPONSES: dict[int | str, dict[str, Any]] = {
    kind: {
        "description": "A problem document",
        "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
        "model": Problem,
    }
    for kind in ("4XX", "5XX")
}


def problem(status: int, detail: str, faults: Sequence[Fault] = ()) -> Problem:
    return Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, errors=list(faults))


def as_answer(document: Problem, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json.dumps(document.model_dump()), document.status, headers, MEDIA_TYPE)


def _as_document(request: Request, error: Exception) -> Response:
    return as_answer(problem_of(error), error.headers if isinstance(error, HTTPException) else None)


def answer_with_problems(
    app: FastAPI, answer: Callable[[Request, Exception], Response] = _as_document
) -> None:
    for kind in (
        *_STATUSES,
        SpecError,
        RequestValidationError,
        HTTPException,
        OperationalError,
        StorageError,
    ):
        app.add_exception_handler(kind, answer)
    app.add_exception_handler(Exception, answer)  # Starlette still logs these


def problem_of(error: Exception) -> Problem:
    match error:
        case RequestValidationError():
            return problem_of(SpecError(*_faults(error)))
        case SpecError():
            return problem(422, str(error), error.faults)
        case HTTPException():
            return problem(error.status_code, error.detail)
        case OperationalError() | StorageError():
            part = "database" if isinstance(error, OperationalError) else "object storage"
            return problem(503, f"The {part} is not available; try again shortly")
        case _ if type(error) in _STATUSES:
            return problem(_STATUSES[type(error)], str(error))
    return problem(500, "The service has a fault; its log has the cause")


def _faults(error: RequestValidationError) -> Iterator[Fault]:
    for each in error.errors():
        if each["type"] == "json_invalid":
            yield Fault("", f"the body is not JSON: {each['ctx']['error']} at character {each['loc'][1]}")
        elif each["loc"] == ("body",) and each["type"] in ("missing", "model_attributes_type", "model_type"):
            yield Fault("", "the body must be a JSON object, sent with Content-Type: application/json")
        else:
            yield fault(each, each["loc"][1:])
