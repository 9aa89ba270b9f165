"""What the first release stored still opens. `release-0.1.json` is a job that it ran."""

import json
from hashlib import sha256
from pathlib import Path

import sqlalchemy as sa

from decoct.plan import label_of, read_plan
from decoct.report import Report
from decoct_migrations import upgrade
from decoct_report.table import result_table
from decoct_store.store import Store

REPORT = json.loads(Path(__file__).with_name("release-0.1.json").read_bytes())


def test_a_database_at_revision_0001_keeps_its_jobs(store_settings):
    store = Store(store_settings)
    with store.database.writing() as connection:
        upgrade(connection, "0001")
        jobs = sa.Table("jobs", sa.MetaData(), autoload_with=connection)
        row = {
            "spec": {},
            "plan": REPORT["plan"],
            "artifacts": [],
            "checkpoints": {},
            "cancel_requested": False,
        }
        row |= dict.fromkeys(("attempt", "crashes", "last_event", "created_at"), 0)
        connection.execute(
            jobs.insert().values(**row, id="done", status="succeeded", idempotency_key="key", report=REPORT)
        )
        connection.execute(jobs.insert().values(**row, id="waiting", status="queued"))
        connection.execute(
            sa.text("INSERT INTO tokens VALUES (:hash)"), {"hash": sha256(b"old token").hexdigest()}
        )
    store.prepare()
    assert store.jobs.submit({}, {}, "key").id == "done"
    assert store.tokens.owner("old token") == "admin"
    assert [(job.id, job.report) for job in store.jobs.page(None, None, 5).items] == [
        ("waiting", None),
        ("done", REPORT),
    ]
    assert read_plan(store.leases.claim().plan()).rdc.epochs == REPORT["plan"]["rdc"]["epochs"]
    store.database.engine.dispose()


def test_its_report_is_still_shown():
    assert label_of(REPORT["plan"]) == "auto + RDC + GUARD"
    assert result_table([Report.model_validate(REPORT)]).renderables[1].row_count == 3
