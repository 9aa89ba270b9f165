"""What the service can run, and whether it is well."""

import asyncio
from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field

from decoct import __version__
from decoct.resources import Page
from decoct.settings.methods import METHODS, flags, unpublished
from decoct_api.service import Authorised, Public

router = APIRouter(tags=["service"])

_PATIENCE_SECONDS = 4


class MethodInfo(BaseModel):
    name: str
    flags: list[str]
    unpublished: list[str] = Field(description="The combinations of those for which no paper has a result.")
    settings: dict[str, Any]


@router.get("/methods")
def list_methods(service: Authorised) -> Page[MethodInfo]:
    """Each method, the flags that it takes, and its settings as a JSON Schema."""
    items = [
        MethodInfo(
            name=name,
            flags=flags(name),
            unpublished=unpublished(name),
            settings=model.model_json_schema(),
        )
        for name, model in METHODS.items()
    ]
    return Page(items=items, next=None)


@router.get("/healthz")
async def health(service: Public) -> dict[str, str]:
    """Needs no token. 503 names whichever of the database, the broker and the storage is down."""
    checks = {
        "database": service.store.database.ping,
        "broker": service.broker.waiting,
        "storage": service.store.objects.ping,
    }
    answers = await asyncio.gather(*map(_answers, checks.values()))
    if down := [name for name, answered in zip(checks, answers, strict=True) if not answered]:
        raise HTTPException(503, f"Not available: {', '.join(down)}")
    return {"status": "ok", "version": __version__}


async def _answers(check: Callable[[], object]) -> bool:
    try:
        await asyncio.wait_for(asyncio.to_thread(check), _PATIENCE_SECONDS)
    except Exception:
        return False
    return True
