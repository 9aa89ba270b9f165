"""A service's users and their tokens. All but reading one's own use is for the administrator."""

from urllib.parse import quote

from decoct.resources import NewToken, TokenState, UserState
from decoct.transport import Transport, path_of


class People:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def make_token(self, user: str) -> NewToken:
        """Makes the user too, if they are new. The token cannot be read again."""
        return NewToken.model_validate(self._transport.json("POST", "/tokens", json={"user": user}))

    def tokens(self) -> list[TokenState]:
        return [TokenState.model_validate(each) for each in self._transport.items("/tokens")]

    def revoke_token(self, token_id: str) -> None:
        self._transport.json("DELETE", path_of("tokens", token_id))

    def users(self) -> list[UserState]:
        return [UserState.model_validate(each) for each in self._transport.items("/users")]

    def limit(self, user: str, **limits: float | None) -> UserState:
        """Sets `most_queued`, `most_bytes`, `most_hours` or `most_job_hours`. None lifts one."""
        return UserState.model_validate(
            self._transport.json("PATCH", f"/users/{quote(user, safe='')}", json=limits)
        )
