"""The tables. Times are seconds since the epoch, on the database's clock."""

import sqlalchemy as sa

metadata = sa.MetaData()

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("position", sa.Integer, primary_key=True),  # in the order of submission
    sa.Column("id", sa.String(32), nullable=False, unique=True),
    sa.Column("idempotency_key", sa.String(200), unique=True),
    sa.Column("status", sa.String(16), nullable=False, default="queued"),
    sa.Column("cancel_requested", sa.Boolean, nullable=False, default=False),
    sa.Column("spec", sa.JSON, nullable=False),
    sa.Column("plan", sa.JSON, nullable=False),
    sa.Column("progress", sa.JSON),
    sa.Column("report", sa.JSON),
    sa.Column("artifacts", sa.JSON, nullable=False, default=[]),
    sa.Column("checkpoints", sa.JSON, nullable=False, default={}),  # name → key in object storage
    sa.Column("error", sa.Text),
    sa.Column("attempt", sa.Integer, nullable=False, default=0),  # the fencing token
    sa.Column("crashes", sa.Integer, nullable=False, default=0),  # since the last checkpoint
    sa.Column("last_event", sa.Integer, nullable=False, default=0),
    sa.Column("lease_until", sa.Double),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("started_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    sa.Index("jobs_by_status", "status", "position"),
    sqlite_autoincrement=True,
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("job_id", sa.String(32), sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("kind", sa.String(16), nullable=False),
    sa.Column("data", sa.JSON, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
)

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("sha256", sa.String(64), primary_key=True),
)
