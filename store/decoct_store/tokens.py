"""Bearer tokens. Only their hashes are stored."""

import hashlib
import secrets
from contextlib import suppress

import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from decoct_store.database import Database
from decoct_store.tables import tokens


class Tokens:
    def __init__(self, database: Database) -> None:
        self.database = database

    def accepts(self, token: str) -> bool:
        with self.database.reading() as connection:
            return connection.scalar(sa.select(tokens).where(tokens.c.sha256 == _hash(token))) is not None

    def make(self) -> str:
        token = secrets.token_urlsafe(32)
        with self.database.writing() as connection:
            connection.execute(sa.insert(tokens).values(sha256=_hash(token)))
        return token

    def configure(self, token: str) -> None:
        """From now on this is the only token: changing the setting shuts out whoever knew the last one."""
        with self.database.writing() as connection:
            connection.execute(sa.delete(tokens).where(tokens.c.sha256 != _hash(token)))
        if not self.accepts(token):
            # Another API may be starting, and insert it first.
            with suppress(IntegrityError), self.database.writing() as connection:
                connection.execute(sa.insert(tokens).values(sha256=_hash(token)))


def _hash(token: str) -> str:
    return hashlib.sha256(token.strip().encode()).hexdigest()
