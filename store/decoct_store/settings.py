"""Where the service keeps things. Without any setting it is all in one local folder."""

from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from decoct.errors import DecoctError
from decoct.home import home


def embedded_queue() -> Path:
    return home() / "queue.db"


class ServiceSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DECOCT_", env_ignore_empty=True)

    database_url: str = Field(default_factory=lambda: f"sqlite:///{home() / 'decoct.db'}", repr=False)
    broker_url: str = Field(default_factory=lambda: f"sqla+sqlite:///{embedded_queue()}", repr=False)
    storage_url: str = Field(default_factory=lambda: str(home() / "objects"))
    admin_token: SecretStr | None = Field(default=None, min_length=16)
    lease_seconds: float = Field(default=20, ge=2, le=3600)
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["text", "json"] = "text"
    cache_gigabytes: float = Field(default=100, ge=0)
    checkpoint_days: float = Field(default=30, ge=0)


def read_settings() -> ServiceSettings:
    try:
        return ServiceSettings()
    except ValidationError as error:
        faults = (f"DECOCT_{str(each['loc'][0]).upper()}: {each['msg']}" for each in error.errors())
        raise DecoctError("; ".join(faults).replace(" items after validation", " characters")) from None
