"""The first pass: every file of a source goes into the catalogue, or onto the list of those left out."""

import os
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path, PurePosixPath

from decoct.errors import DecoctError
from decoct_core.importing.bundles import Item, npz_items, parquet_items
from decoct_core.importing.catalogue import Catalogue
from decoct_core.importing.entries import DAMAGE, Entry, entries
from decoct_core.importing.limits import LARGEST_FILE_BYTES, Tally
from decoct_core.importing.pictures import Picture, Unreadable, read_picture

_THREADED_BYTES = 50_000  # below this, decoding is mostly Python, and threads would only wait for each other
_MOST_THREADS = 8


def read_source(
    source: Path,
    name: str,
    side: int | None,
    catalogue: Catalogue,
    scratch: Path,
    progress: Callable[[int], None],
) -> dict[str, bytes]:
    """Returns the label tables, by their paths."""
    tables: dict[str, bytes] = {}
    try:
        items = _items(entries(source, name), catalogue, tables, scratch)
        for count, (item, picture) in enumerate(_decoded(items, side), start=1):
            if isinstance(picture, Unreadable):
                catalogue.leave_out(item.path, str(picture))
            else:
                catalogue.add(item, picture)
            progress(count)
    except DAMAGE as error:
        raise DecoctError(f"{name} is damaged or cut short: {error}") from error
    except NotImplementedError as error:
        raise DecoctError(
            f"{name} is packed in a way that Decoct cannot read ({error}); use a plain zip or a tar"
        ) from error
    return tables


def _items(
    found: Iterable[Entry], catalogue: Catalogue, tables: dict[str, bytes], scratch: Path
) -> Iterator[Item]:
    tally = Tally()
    for entry in found:
        suffix = PurePosixPath(entry.path).suffix.lower()
        if entry.open is None:
            catalogue.leave_out(entry.path, "a link, or not a plain file")
        elif suffix in (".parquet", ".npz"):
            with entry.open() as content, (bundle := scratch / "bundle").open("wb") as copy:
                shutil.copyfileobj(content, copy)
            yield from (
                parquet_items(bundle, entry.path, tally)
                if suffix == ".parquet"
                else npz_items(bundle, entry.path, tally, scratch)
            )
        elif entry.size > LARGEST_FILE_BYTES:
            catalogue.leave_out(entry.path, f"larger than {LARGEST_FILE_BYTES >> 20} MiB")
        else:
            try:
                with entry.open() as content:
                    data = content.read(LARGEST_FILE_BYTES if not entry.size else entry.size)
            except PermissionError:
                catalogue.leave_out(entry.path, "no permission to read it")
                continue
            if suffix in (".csv", ".tsv"):
                tables[entry.path] = data
            else:
                yield Item(entry.path, data)


def _decoded(items: Iterable[Item], side: int | None) -> Iterator[tuple[Item, Picture | Unreadable]]:
    def decode(item: Item) -> tuple[Item, Picture | Unreadable]:
        try:
            return item, read_picture(item.content, item.path, side)
        except Unreadable as fault:
            return item, fault

    threads = min(_MOST_THREADS, os.cpu_count() or 1)
    pending: deque[Future[tuple[Item, Picture | Unreadable]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            if memoryview(item.content).nbytes < _THREADED_BYTES:
                yield decode(item)
                continue
            pending.append(pool.submit(decode, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        yield from (each.result() for each in pending)
