import time

import pytest
import sqlalchemy as sa

from decoct.resources import Limits
from decoct_store.rows import Conflict, NotFound
from decoct_store.tables import tokens
from decoct_store.users import OverLimit


@pytest.fixture
def views(store):
    return {name: store.seen_by(store.tokens.make(name).user) for name in ("ada", "bo")}


def submit(view, key=None, priority=0):
    return view.jobs.submit({}, {}, key, priority).id


def test_users_take_turns_and_a_priority_orders_only_ones_own_jobs(store, views):
    ada = [submit(views["ada"], priority=priority) for priority in (0, 0, 9, 9)]
    bo = [submit(views["bo"], priority=-9) for _ in range(2)]
    order = []
    while lease := store.leases.claim():
        order.append(lease.job_id)
        lease.fail("over")
        time.sleep(0.002)  # SQLite's clock counts milliseconds
    assert order == [ada[2], bo[0], ada[3], bo[1], ada[0], ada[1]]


def test_whoever_has_fewer_jobs_running_goes_first(store, views):
    ada = [submit(views["ada"]) for _ in range(2)]
    assert store.leases.claim().job_id == ada[0]
    for _ in range(2):
        job = submit(views["bo"])
        lease = store.leases.claim()
        assert lease.job_id == job
        lease.fail("over")


def test_one_users_idempotency_key_means_nothing_to_another(views):
    assert submit(views["ada"], "key") == submit(views["ada"], "key") != submit(views["bo"], "key")


def test_a_limit_on_queued_jobs_holds_for_new_and_retried_ones(store, views):
    store.users.limit("ada", Limits(most_queued=1))
    views["ada"].jobs.cancel(cancelled := submit(views["ada"]))
    submit(views["ada"])
    for attempt in (lambda: submit(views["ada"]), lambda: views["ada"].jobs.retry(cancelled)):
        with pytest.raises(OverLimit, match="2 queued jobs, and you may have 1"):
            attempt()
    assert [(each.name, each.queued) for each in views["ada"].users.all()] == [("ada", 1)]
    assert submit(views["bo"])


def test_bytes_go_with_a_deleted_job_and_device_hours_stay(store, views, tmp_path):
    (tmp_path / "file").write_bytes(b"12345")
    job, lease = submit(views["ada"]), store.leases.claim()
    time.sleep(0.05)
    lease.renew()
    lease.succeed(Limits(), [tmp_path / "file"])
    store.users.limit("ada", Limits(most_bytes=5))
    with pytest.raises(OverLimit, match="You store 5 of your 5 bytes"):
        submit(views["ada"])
    views["ada"].jobs.delete(job)
    user = store.users.limit("ada", Limits(most_hours=0.04 / 3600))
    assert (user.stored_bytes, user.most_bytes) == (0, 5)
    with pytest.raises(OverLimit, match="device hours"):
        submit(views["ada"])


def test_a_configured_token_replaces_only_the_administrators(store):
    first, users = store.tokens.make(), store.tokens.make("ada")
    for _ in range(2):
        store.tokens.configure("a-token-of-the-administrator")
    owners = map(store.tokens.owner, (first.token, users.token, "a-token-of-the-administrator"))
    assert list(owners) == [None, "ada", "admin"]
    with store.database.reading() as connection:
        assert users.token not in str(connection.execute(sa.select(tokens)).all())
    second = store.tokens.make()
    store.tokens.configure("a-token-of-the-administrator")
    store.tokens.revoke(store.tokens.get(second.id).id)
    store.tokens.revoke(users.id)
    assert store.tokens.owner(users.token) is None
    with pytest.raises(Conflict, match="last token"):
        store.tokens.revoke(store.tokens.page(None, 9).items[0].id)
    with pytest.raises(NotFound, match="no user 'cy'"):
        store.users.limit("cy", Limits())
