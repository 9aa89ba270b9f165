"""The files of a folder, a zip or a tar, one at a time. Nothing is written under an archive's names."""

import gzip
import lzma
import re
import stat
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import IO, NamedTuple, cast

from decoct.errors import DecoctError
from decoct.folders import is_stray, walk
from decoct_core.importing.limits import Tally

DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    gzip.BadGzipFile,
    lzma.LZMAError,
    zlib.error,
    EOFError,
    UnicodeDecodeError,
)

_UTF8_NAMES, _ENCRYPTED = 0x800, 0x1


class Entry(NamedTuple):
    path: str  # with forward slashes
    size: int
    open: Callable[[], IO[bytes]] | None  # None for a link. It works only until the next entry is asked for


def clean_path(path: str) -> str:
    """The same for a name from any system."""
    spelt = re.sub(
        "[\0\ud800-\udfff]", lambda stray: f"%{ord(stray[0]) & 0xFF:02X}", path
    )  # bytes that are not UTF-8
    text = unicodedata.normalize("NFC", spelt)
    return "/".join(
        part.strip() for part in text.replace("\\", "/").split("/") if part.strip() not in ("", ".")
    )


def entries(source: Path, name: str) -> Iterator[Entry]:
    """A source that is neither a folder nor an archive is its own one entry."""
    found: Iterable[Entry]
    if source.is_dir():
        found = starmap(_plain, walk(source))
    elif (is_parquet := _starts_with(source, b"PAR1")) or _is_npz(source):
        found = [_plain(Path(name).stem + (".parquet" if is_parquet else ".npz"), source)]
    else:
        found = _zipped(source) if _starts_with(source, b"PK") else _tarred(source, name)
    tally = Tally()
    for entry in found:
        tally.add(entry.size)
        if not is_stray(entry.path):
            yield entry._replace(path=clean_path(entry.path))


def _plain(path: str, file: Path) -> Entry:
    return (
        Entry(path, file.stat().st_size, lambda: file.open("rb")) if file.is_file() else Entry(path, 0, None)
    )


def _starts_with(file: Path, magic: bytes) -> bool:
    with file.open("rb") as content:
        return content.read(len(magic)) == magic


def _is_npz(file: Path) -> bool:
    """By the name of its first member, which follows a header of 30 bytes."""
    with file.open("rb") as content:
        header = content.read(30)
        return header.startswith(b"PK") and content.read(int.from_bytes(header[26:28], "little")).endswith(
            b".npy"
        )


def _zipped(file: Path) -> Iterator[Entry]:
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        Tally().add(sum(each.file_size for each in members), len(members))  # so that a refusal is quick
        for member in (each for each in members if not each.filename.endswith(("/", "\\"))):
            if member.flag_bits & _ENCRYPTED:
                raise DecoctError("The zip has a password; make one without")
            path = member.filename
            if not member.flag_bits & _UTF8_NAMES:  # macOS writes UTF-8 and does not say so
                with suppress(UnicodeError):
                    path = path.encode("cp437").decode()
            is_link = stat.S_ISLNK(member.external_attr >> 16)
            yield Entry(path, member.file_size, None if is_link else partial(archive.open, member))


def _tarred(file: Path, name: str) -> Iterator[Entry]:
    if not tarfile.is_tarfile(file):
        raise DecoctError(f"{name} is not a folder, a zip, a tar, Parquet or npz")
    with tarfile.open(file) as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # or it keeps every header
            if not member.isdir():
                content = cast("Callable[[], IO[bytes]]", partial(archive.extractfile, member))
                yield Entry(member.name, member.size, content if member.isreg() else None)
        archive.fileobj.seek(archive.offset)
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(
            tarfile.BLOCKSIZE
        ):  # tarfile stops without a word
            raise EOFError("the tar has no end")
