"""Removing the files that nothing needs. A result or an uploaded set never goes for want of its row."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, groupby

import sqlalchemy as sa

from decoct_store.objects import Stored, cache_prefix
from decoct_store.settings import ServiceSettings
from decoct_store.store import Store
from decoct_store.tables import cache_uses, jobs, sessions
from decoct_store.transitions import referenced_keys

_OURS = re.compile(r"jobs/\w+/[0-9]+/")
_DAY = 86_400
_GRACE_SECONDS = _DAY  # a file is written before the row that names it


def clean_up(store: Store, settings: ServiceSettings) -> Counter[str]:
    """Returns the bytes freed, by what they were."""
    database, freed = store.database, Counter(leftovers=0, cache=0)
    with database.writing() as connection:
        now = connection.execute(sa.select(database.now)).scalar_one()
        abandoned = jobs.c.status.in_(("failed", "cancelled")) & (
            jobs.c.finished_at < now - settings.checkpoint_days * _DAY
        )
        connection.execute(sa.update(jobs).where(abandoned).values(checkpoints={}))
        connection.execute(sa.delete(sessions).where(sessions.c.expires_at < now))
    for kind, files in (
        ("leftovers", _leftovers(store, now - _GRACE_SECONDS)),
        ("cache", _evicted(store, settings.cache_gigabytes * 1e9)),
    ):
        for file in files:
            store.objects.delete(file.key)
            freed[kind] += file.size
    return freed


def _leftovers(store: Store, before: float) -> Iterator[Stored]:
    """Checkpoints that no job can go on from, and what broken attempts and uploads left."""
    old = (each for each in store.objects.under("jobs") if each.written_at < before and _OURS.match(each.key))
    columns = jobs.c["id", "kind", "status", "attempt", "artifacts", "checkpoints"]
    for job_id, files in groupby(old, key=lambda each: each.key.split("/")[1]):
        with store.database.reading() as connection:
            job = connection.execute(sa.select(*columns).where(jobs.c.id == job_id)).mappings().first()
        for file in files:
            _, _, attempt, name = file.key.split("/", 3)
            # A database from a backup may be behind its storage, and not know of a result.
            passing = name == "upload" or name.startswith("checkpoints/")
            superseded = job is not None and (job["status"] == "succeeded" or int(attempt) < job["attempt"])
            if (passing or superseded) and not (job and file.key in referenced_keys(job)):
                yield file


def _evicted(store: Store, most_bytes: float) -> Iterator[Stored]:
    """What came from deleted data sets, and then whatever has gone unused the longest."""
    files = list(store.objects.under(cache_prefix(None)))
    with store.database.reading() as connection:
        used = {key: time for key, time in connection.execute(sa.select(cache_uses))}  # noqa: C416
        imports = connection.scalars(sa.select(jobs.c.id).where(jobs.c.kind == "import")).all()
    folders = set(map(cache_prefix, [None, *imports]))
    wanted = [each for each in files if each.key.rpartition("/")[0] in folders]
    wanted.sort(key=lambda each: max(each.written_at, used.get(each.key, 0)), reverse=True)
    totals = accumulate(each.size for each in wanted)
    kept = {each.key for each, total in zip(wanted, totals, strict=True) if total <= most_bytes}
    yield from (each for each in files if each.key not in kept)
    with store.database.writing() as connection:
        for key in used.keys() - kept:
            connection.execute(sa.delete(cache_uses).where(cache_uses.c.key == key))
