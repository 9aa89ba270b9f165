"""What the names of folders and files say about classes and splits."""

import re
from collections.abc import Collection
from typing import NamedTuple

from decoct.errors import DecoctError

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_FILLERS = {"", "set", "data", "images", "seg"}  # as in training_set


class Place(NamedTuple):
    split: str | None
    label: str  # empty for none


def split_named(name: str) -> str | None:
    """The split that a whole name stands for."""
    words = [word for word in re.split(r"[\s_-]+", name.casefold()) if word not in _FILLERS]
    return _SPLITS.get(words[0]) if len(words) == 1 else None


def split_in(path: str) -> str | None:
    """The split that a file's name mentions, as in `train-00000-of-00002.parquet`, or else its folder's."""
    words = re.split(r"[^a-z]+", path.rpartition("/")[2].casefold())
    mentioned = {_SPLITS[word] for word in words if word in _SPLITS}
    return mentioned.pop() if len(mentioned) == 1 else split_of_folder(path)


def split_of_folder(path: str) -> str | None:
    return next(filter(None, map(split_named, reversed(path.split("/")[:-1]))), None)


def places(folders: Collection[str]) -> dict[str, Place]:
    """For each folder that holds images. Those that only wrap the rest are passed over."""
    parts = {folder: folder.split("/") if folder else [] for folder in folders}
    parts = _unwrapped(parts)
    tops = {each[0] for each in parts.values() if each}
    splits = {each[0] for each in parts.values() if len(each) > 1 and split_named(each[0])}
    if not splits:
        by_class = all(len(each) > 1 and split_named(each[1]) for each in parts.values() if each)
        return {
            folder: Place(split_named(each[1]) if each and by_class else None, each[0] if each else "")
            for folder, each in parts.items()
        }
    for other in sorted(top for top in tops if not split_named(top)):
        if any(len(each) > 1 for each in parts.values() if each[:1] == [other]):
            raise DecoctError(
                f"The folder {other!r} lies beside {min(splits)!r}, but is no split; move "
                "it, or name it train, val or test"
            )
    found = {folder: Place(None, "") for folder in parts}
    for split in splits:
        inside = _unwrapped(
            {folder: each[1:] for folder, each in parts.items() if each[:1] == [split]}, only=split
        )
        found |= {
            folder: Place(split_named(split), each[0] if each else "") for folder, each in inside.items()
        }
    return found


def _unwrapped(parts: dict[str, list[str]], only: str | None = None) -> dict[str, list[str]]:
    """With `only`, just a wrapper of that name goes, as in train/train."""
    while len(tops := {each[0] for each in parts.values() if each}) == 1 and any(
        len(each) > 1 for each in parts.values()
    ):
        if only and split_named(tops.pop()) != split_named(only):
            break
        parts = {folder: each[1:] for folder, each in parts.items()}
    return parts
