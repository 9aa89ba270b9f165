"""Teachers, experts and baselines that jobs share. Any of it can be made again, so none of it need last."""

import logging
from dataclasses import dataclass

import sqlalchemy as sa

from decoct_store.database import Database
from decoct_store.objects import Objects
from decoct_store.outages import OUTAGES
from decoct_store.tables import cache_uses

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SharedCache:
    database: Database
    objects: Objects
    prefix: str

    def get(self, name: str) -> bytes | None:
        if (data := self.objects.get(key := f"{self.prefix}/{name}")) is not None:
            with self.database.writing() as connection:
                self.database.take_turn(connection)
                connection.execute(sa.delete(cache_uses).where(cache_uses.c.key == key))
                connection.execute(sa.insert(cache_uses).values(key=key, used_at=self.database.now))
        return data

    def put(self, name: str, data: bytes) -> None:
        try:
            self.objects.put(f"{self.prefix}/{name}", data)
        except OUTAGES as error:
            log.warning("A result was not cached: %s", error)
