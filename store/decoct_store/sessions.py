"""The dashboard's sessions, and the links that start one. Each stands for a token, and ends with it."""

import secrets
from typing import Literal

import sqlalchemy as sa

from decoct_store.database import Database
from decoct_store.tables import sessions, tokens
from decoct_store.tokens import hashed

Kind = Literal["cookie", "link"]

LIFE_SECONDS: dict[Kind, int] = {"cookie": 14 * 86_400, "link": 300}


class Sessions:
    def __init__(self, database: Database) -> None:
        self.database = database

    def start(self, token: str, kind: Kind = "cookie") -> str | None:
        """Returns its secret, or None if the token is not valid."""
        with self.database.writing() as connection:
            token_id = connection.scalar(sa.select(tokens.c.id).where(tokens.c.sha256 == hashed(token)))
            return self._insert(connection, token_id, kind) if token_id else None

    def redeem(self, link: str) -> str | None:
        """A link becomes a cookie, once."""
        spent = sa.delete(sessions).where(self._live(link, "link")).returning(sessions.c.token_id)
        with self.database.writing() as connection:
            token_id = connection.scalar(spent)
            return self._insert(connection, token_id, "cookie") if token_id else None

    def owner(self, cookie: str) -> str | None:
        query = sa.select(tokens.c.owner).join_from(sessions, tokens).where(self._live(cookie, "cookie"))
        with self.database.reading() as connection:
            name: str | None = connection.scalar(query)
        return name

    def end(self, cookie: str) -> None:
        with self.database.writing() as connection:
            connection.execute(sa.delete(sessions).where(sessions.c.sha256 == hashed(cookie)))

    def _live(self, secret: str, kind: Kind) -> sa.ColumnElement[bool]:
        named = (sessions.c.sha256 == hashed(secret)) & (sessions.c.kind == kind)
        return named & (sessions.c.expires_at > self.database.now)

    def _insert(self, connection: sa.Connection, token_id: str, kind: Kind) -> str:
        secret, expiry = secrets.token_urlsafe(32), self.database.now + LIFE_SECONDS[kind]
        new = sa.insert(sessions).values(
            sha256=hashed(secret), token_id=token_id, kind=kind, expires_at=expiry
        )
        connection.execute(new)
        return secret
