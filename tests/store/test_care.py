"""Cleaning up, backing up, and restoring."""

import json
import time

import pytest
import sqlalchemy as sa

from decoct.errors import DecoctError
from decoct.resources import Limits
from decoct_store import cleanup
from decoct_store.backup import back_up, restore
from decoct_store.cache import SharedCache
from decoct_store.objects import artifact_key, upload_key
from decoct_store.settings import ServiceSettings
from decoct_store.store import Store
from decoct_store.tables import metadata
from tests.servers import new_database


def claimed(store):
    store.jobs.submit({}, {})
    return store.leases.claim()


def succeeded(store, folder):
    (folder / "result").write_bytes(b"the result")
    (lease := claimed(store)).succeed(Limits(), [folder / "result"])
    return lease


def keys(store):
    return {each.key for prefix in ("jobs", "sets", "cache") for each in store.objects.under(prefix)}


@pytest.fixture
def a_day_later(monkeypatch):
    monkeypatch.setattr(cleanup, "_GRACE_SECONDS", -5)


def test_only_files_that_nothing_needs_are_removed(store, tmp_path, a_day_later):
    done, running, failed = succeeded(store, tmp_path), claimed(store), claimed(store)
    for lease in (running, failed):
        lease.save_checkpoint("stage", b"state")
    failed.fail("diverged")
    store.objects.put(upload_key("waiting"), b"images")
    store.datasets.add("waiting", "photos", {}, None)
    # Of a job that this database has never heard of, and of an attempt that is about to succeed.
    for key in (
        artifact_key("unknown", 1, "report.json"),
        artifact_key(running.job_id, 1, "result"),
        "sets/set1",
        "jobs/.DS_Store",
    ):
        store.objects.put(key, b"precious")
    needed = keys(store)
    for key in (
        artifact_key(done.job_id, 1, "checkpoints/late"),
        artifact_key(running.job_id, 1, "checkpoints/uncommitted"),
        artifact_key("deleted", 2, "checkpoints/late"),
        upload_key("refused"),
    ):
        store.objects.put(key, b"12")
    assert cleanup.clean_up(store, ServiceSettings()) == {"leftovers": 8, "cache": 0}
    assert keys(store) == needed

    time.sleep(0.01)
    assert cleanup.clean_up(store, ServiceSettings(checkpoint_days=0))["leftovers"] == len(b"state")
    assert running.load_checkpoint("stage") == b"state"
    store.jobs.retry(failed.job_id)
    assert store.leases.claim().load_checkpoint("stage") is None


def test_a_new_file_is_spared_until_its_row_can_have_come(store):
    store.objects.put(upload_key("arriving"), b"images")
    cleanup.clean_up(store, ServiceSettings())
    assert keys(store) == {upload_key("arriving")}


def test_the_cache_keeps_what_was_used_last(store):
    cache = SharedCache(store.database, store.objects, "cache")
    for name in ("used again", "forgotten", "new"):
        cache.put(name.replace(" ", "-"), bytes(100))
        time.sleep(1.05 if name == "forgotten" else 0)  # S3 counts whole seconds
    assert cache.get("used-again")
    SharedCache(store.database, store.objects, "cache/deleted").put("teacher", b"1")
    assert cleanup.clean_up(store, ServiceSettings(cache_gigabytes=250e-9))["cache"] == 101
    assert keys(store) == {"cache/used-again", "cache/new"}


def rows(store):
    with store.database.reading() as connection:
        return {
            name: sorted(connection.execute(sa.select(each)).all()) for name, each in metadata.tables.items()
        }


@pytest.fixture(params=["sqlite", "postgres"])
def new_store(request, tmp_path):

    url = f"sqlite:///{tmp_path}/new.db"
    if request.param == "postgres":
        url = new_database(request.getfixturevalue("postgres_server"))
    yield (store := Store(ServiceSettings(database_url=url, storage_url=str(tmp_path / "new"))))
    store.database.engine.dispose()


def test_a_backup_restores_whole_into_either_kind_of_store(store, new_store, tmp_path):
    token, done, deleted = (
        store.tokens.make("ada").token,
        succeeded(store, tmp_path),
        succeeded(store, tmp_path),
    )
    (tmp_path / "backup").mkdir(mode=0o755)
    assert back_up(store, tmp_path / "backup") == []
    store.jobs.delete(deleted.job_id)
    halfway = claimed(store)
    halfway.save_checkpoint("stage", b"state")
    halfway.release()
    assert back_up(store, tmp_path / "backup") == []
    assert (tmp_path / "backup").stat().st_mode & 0o077 == 0

    restore(new_store, tmp_path / "backup")
    assert (rows(new_store), keys(new_store)) == (rows(store), keys(store))
    assert not list((tmp_path / "backup").rglob(f"{deleted.job_id}/*/*"))
    assert new_store.tokens.owner(token) == "ada"
    assert new_store.objects.get(artifact_key(done.job_id, 1, "result")) == b"the result"
    assert new_store.leases.claim().load_checkpoint("stage") == b"state"
    latest = new_store.jobs.submit({}, {})
    assert new_store.jobs.page(None, None, 1).items[0].id == latest.id
    with pytest.raises(DecoctError, match="has jobs already"):
        restore(new_store, tmp_path / "backup")


def test_a_damaged_or_newer_backup_and_a_taken_folder_are_refused(home, tmp_path):
    (store := Store(ServiceSettings())).prepare()
    other = Store(ServiceSettings(database_url=f"sqlite:///{tmp_path}/new.db"))
    succeeded(store, tmp_path)
    with pytest.raises(DecoctError, match="something other than a backup"):
        back_up(store, tmp_path)
    back_up(store, backup := tmp_path / "backup")
    (copy := next(backup.rglob("result"))).write_bytes(b"the resulT")
    with pytest.raises(DecoctError, match="missing or damaged"):
        restore(other, backup)
    with pytest.raises(DecoctError, match="has no job of the backup"):
        back_up(other, backup)
    copy.unlink()
    with pytest.raises(DecoctError, match="missing or damaged"):
        restore(other, backup)
    (backup / "rows.jsonl").write_text(json.dumps({"format": 1, "revision": "9999"}))
    with pytest.raises(DecoctError, match="newer Decoct"):
        restore(other, backup, partly=True)
    assert other.jobs.page(None, None, 1).items == []


def test_a_session_ends_with_its_token_and_a_link_works_once(store):
    made = store.tokens.make("ada")
    link = store.sessions.start(made.token, "link")
    assert (store.sessions.owner(link), store.sessions.start("wrong")) == (None, None)
    cookie = store.sessions.redeem(link)
    assert (store.sessions.owner(cookie), store.sessions.redeem(link), store.sessions.redeem(cookie)) == (
        "ada",
        None,
        None,
    )
    store.tokens.make()
    store.tokens.revoke(made.id)
    assert store.sessions.owner(cookie) is None
