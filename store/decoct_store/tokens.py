"""Bearer tokens. Only their hashes are stored."""

import hashlib
import secrets

import sqlalchemy as sa

from decoct.resources import NewToken, Page, TokenState
from decoct_store.database import Database
from decoct_store.rows import Conflict, find, new_id, page
from decoct_store.tables import ADMIN, tokens, users

_MOST_QUEUED = 1000  # for a new user
_OWNER = sa.select(tokens.c.owner).where(tokens.c.sha256 == sa.bindparam("sha256"))


class Tokens:
    def __init__(self, database: Database) -> None:
        self.database = database

    def owner(self, token: str) -> str | None:
        with self.database.reading() as connection:
            name: str | None = connection.scalar(_OWNER, {"sha256": hashed(token)})
        return name

    def make(self, user: str = ADMIN) -> NewToken:
        """And the user, if they are new."""
        token = secrets.token_urlsafe(32)
        with self.database.writing() as connection:
            self.database.take_turn(connection)
            if not connection.scalar(sa.select(sa.exists().where(users.c.name == user))):
                connection.execute(sa.insert(users).values(name=user, most_queued=_MOST_QUEUED))
            return NewToken(**self._insert(connection, user, token).model_dump(), token=token)

    def configure(self, token: str) -> None:
        """A new one becomes the administrator's only token, which shuts out whoever knew the last."""
        with self.database.writing() as connection:
            self.database.take_turn(connection)
            same, admins = tokens.c.sha256 == hashed(token), tokens.c.owner == ADMIN
            if not connection.scalar(sa.select(sa.exists().where(same, admins))):
                connection.execute(sa.delete(tokens).where(same | admins))
                self._insert(connection, ADMIN, token)

    def get(self, token_id: str) -> TokenState:
        with self.database.reading() as connection:
            return _state(find(connection, tokens, token_id))

    def page(self, before: int | None, limit: int) -> Page[TokenState]:
        with self.database.reading() as connection:
            return page(connection, tokens, _state, before, limit)

    def revoke(self, token_id: str) -> None:
        """The user's jobs and data sets stay."""
        with self.database.writing() as connection:
            self.database.take_turn(connection)
            connection.execute(
                sa.delete(tokens).where(tokens.c.id == find(connection, tokens, token_id)["id"])
            )
            if not connection.scalar(sa.select(sa.exists().where(tokens.c.owner == ADMIN))):
                raise Conflict("That is the administrator's last token; make another first")

    def _insert(self, connection: sa.Connection, user: str, token: str) -> TokenState:
        new = sa.insert(tokens).values(
            id=new_id(), owner=user, sha256=hashed(token), created_at=self.database.now
        )
        return _state(connection.execute(new.returning(tokens)).mappings().one())


def hashed(token: str) -> str:
    return hashlib.sha256(token.strip().encode()).hexdigest()


def _state(row: sa.RowMapping) -> TokenState:
    return TokenState(id=row["id"], user=row["owner"], created_at=row["created_at"])
