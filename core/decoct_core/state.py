"""Saving and restoring an object by the names of the attributes that change."""

from typing import Any, ClassVar

import torch


class Stateful:
    """Each name in `saved` is a tensor, a list of parts, a plain value, or has a `state_dict` itself."""

    saved: ClassVar[tuple[str, ...]] = ()

    def state_dict(self) -> dict[str, Any]:
        return {name: _state_of(getattr(self, name)) for name in self.saved}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in self.saved:
            setattr(self, name, _restored(getattr(self, name), state[name]))


def _state_of(part: Any) -> Any:
    if isinstance(part, list):
        return [_state_of(each) for each in part]
    return part.state_dict() if hasattr(part, "state_dict") else part


def _restored(part: Any, state: Any) -> Any:
    if isinstance(part, list):
        return [_restored(*pair) for pair in zip(part, state, strict=True)]
    if isinstance(part, torch.Tensor):
        part.detach().copy_(state)
    elif hasattr(part, "load_state_dict"):
        part.load_state_dict(state)
    else:
        return state
    return part
