"""The life of a job, on SQLite with a folder and on PostgreSQL with S3."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from decoct import DecoctError
from decoct.resources import Progress
from decoct_store.database import Database
from decoct_store.leases import LeaseLost
from decoct_store.objects import Objects
from decoct_store.rows import Conflict, KeyReused, NotFound
from decoct_store.tables import events, metadata


def submit(store, key=None):
    return store.jobs.submit({"dataset": "digits"}, {}, key).id


def claim_and_lapse(store):
    return replace(store.leases, seconds=-1).claim()


def stored_keys(store):
    return [entry["path"] for entry in store.objects.store.list("jobs").collect()]


def test_migrations_that_start_at_once_build_the_tables_of_the_models(store_settings):
    databases = [Database(store_settings.database_url) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(Database.migrate, databases))
    with databases[0].reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_database_of_a_later_release_is_refused(store):
    with store.database.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(DecoctError, match="belongs to a newer Decoct"):
        store.prepare()


def test_racing_workers_claim_each_job_once_and_the_oldest_first(store):
    ids = [submit(store) for _ in range(41)]
    assert store.leases.claim().job_id == ids[0]
    with ThreadPoolExecutor(4) as pool:
        claims = pool.map(lambda _: [lease.job_id for lease in iter(store.leases.claim, None)], range(4))
    assert sorted(job_id for claimed in claims for job_id in claimed) == sorted(ids[1:])


def test_racing_repeats_of_a_submission_make_one_job(store):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: submit(store, "key"), range(8)))) == 1
    with pytest.raises(KeyReused):
        store.jobs.submit({"dataset": "mnist"}, {}, "key")


def test_a_worker_that_lost_its_lease_can_write_nothing(store):
    job_id = submit(store)
    stale = claim_and_lapse(store)
    store.leases.reclaim_lapsed()
    current = store.leases.claim()
    current.save_checkpoint("condense", b"current")
    for write in (
        stale.renew,
        stale.release,
        lambda: stale.fail("stale"),
        lambda: stale.save_checkpoint("condense", b"stale"),
        lambda: stale.report_progress(Progress(stage="condense", done=1, total=2), as_event=True),
    ):
        with pytest.raises(LeaseLost):
            write()
    job = store.jobs.get(job_id)
    assert (job.status, job.attempt, job.progress) == ("running", 2, None)
    assert current.load_checkpoint("condense") == b"current"


def test_a_live_lease_is_not_reclaimed(store):
    job_id = submit(store)
    store.leases.claim()
    store.leases.reclaim_lapsed()
    assert store.jobs.get(job_id).status == "running"


def test_a_job_that_keeps_crashing_fails_with_the_cause_and_can_be_retried(store):
    job_id = submit(store)
    for _ in range(3):
        store.leases.claim().release("it tripped")
    assert store.jobs.get(job_id).error == "The job broke off 3 times in a row. Last time, it tripped"
    assert store.leases.claim() is None
    retried = store.jobs.retry(job_id)
    assert (retried.status, retried.error, retried.finished_at) == ("queued", None, None)


def test_handovers_and_crashes_between_checkpoints_never_fail_a_job(store):
    job_id = submit(store)
    for number in range(4):
        store.leases.claim().release()
        lease = store.leases.claim()
        lease.save_checkpoint("condense", bytes([number]))
        lease.release("it tripped")
    assert store.jobs.get(job_id).status == "queued"
    assert store.leases.claim().load_checkpoint("condense") == b"\x03"
    assert len(stored_keys(store)) == 1


def test_cancelling_a_running_job_asks_its_worker(store):
    job_id = submit(store)
    lease = store.leases.claim()
    assert not lease.renew()
    assert store.jobs.cancel(job_id).status == "running"
    assert lease.renew()
    lease.release()
    events = store.jobs.events(job_id, after=0, limit=10).items
    assert [(each.number, each.data["status"]) for each in events] == [
        (1, "queued"),
        (2, "running"),
        (3, "cancelled"),
    ]


def test_a_cancelled_job_whose_worker_died_does_not_run_again(store):
    job_id = submit(store)
    claim_and_lapse(store)
    store.jobs.cancel(job_id)
    store.leases.reclaim_lapsed()
    assert store.jobs.get(job_id).status == "cancelled"


def test_deleting_takes_a_jobs_files_and_events_and_no_others(store):
    job_id, other = submit(store), submit(store)
    leases = [store.leases.claim(), store.leases.claim()]
    for lease in leases:
        lease.save_checkpoint("condense", b"state")
    with pytest.raises(Conflict, match="cancel it first"):
        store.jobs.delete(job_id)
    leases[0].fail("enough")
    store.jobs.delete(job_id)
    with pytest.raises(NotFound):
        store.jobs.get(job_id)
    with store.database.reading() as connection:
        assert set(connection.scalars(sa.select(events.c.job_id))) == {other}
    assert [key.split("/")[1] for key in stored_keys(store)] == [other]


def test_pages_hold_every_job_once_newest_first(store):
    ids = [submit(store) for _ in range(4)]
    first = store.jobs.page(None, None, 2)
    submit(store)
    second = store.jobs.page(None, int(first.next), 2)
    assert [job.id for job in first.items + second.items] == ids[::-1]
    assert second.next is None


def test_an_id_that_no_database_could_hold_is_not_found(store):
    with pytest.raises(NotFound):
        store.jobs.get("a\x00b")


def test_wrong_storage_credentials_show_at_the_start(s3_url, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(DecoctError, match="DECOCT_STORAGE_URL cannot be written to"):
        Objects(s3_url).prepare()
