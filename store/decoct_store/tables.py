"""The tables. Times are seconds since the epoch, on the database's clock."""

import sqlalchemy as sa

ADMIN = "admin"

metadata = sa.MetaData()


def _listed(name: str, *columns: sa.schema.SchemaItem) -> sa.Table:
    """A table whose rows users read by their id, or a page at a time."""
    return sa.Table(
        name,
        metadata,
        sa.Column("position", sa.Integer, primary_key=True),  # in the order of their making
        sa.Column("id", sa.String(32), nullable=False, unique=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("owner", sa.String(32), nullable=False, server_default=ADMIN),
        *columns,
        sqlite_autoincrement=True,
    )


jobs = _listed(
    "jobs",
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
    sa.Column("started_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    sa.Column("kind", sa.String(16), nullable=False, server_default="job"),  # or `import`
    sa.Column("dataset", sa.String(32)),  # the id of a user's data set that it reads
    sa.Column("priority", sa.Integer, nullable=False, server_default="0"),  # among its owner's jobs
    sa.Column("bytes", sa.BigInteger, nullable=False, server_default="0"),  # of its artifacts
    sa.Column("device_seconds", sa.Double, nullable=False, server_default="0"),
    sa.Column("plan_digest", sa.String(64)),
    sa.Index("jobs_by_status", "status", "position"),
    sa.Index("jobs_by_owner", "owner", "status", "position"),
    sa.Index("jobs_of_owner", "owner", "position"),
    sa.Index("jobs_by_plan", "plan_digest"),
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

comparisons = _listed(
    "comparisons",
    sa.Column("idempotency_key", sa.String(200), unique=True),
    sa.Column("spec", sa.JSON, nullable=False),
    sa.Column("cells", sa.JSON, nullable=False),  # each with its row's labels, and its job or its refusal
)

datasets = _listed(
    "datasets",
    sa.Column("name", sa.String(64), nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("shared", sa.Boolean, nullable=False, default=False),  # with every user
    sa.UniqueConstraint("owner", "name", "version", name="one_of_each_version"),
)

sets = _listed(
    "sets",
    sa.Column("source", sa.JSON, nullable=False),
    sa.Column("bytes", sa.BigInteger, nullable=False),
)

tokens = _listed("tokens", sa.Column("sha256", sa.String(64), nullable=False, unique=True))

users = sa.Table(
    "users",
    metadata,
    sa.Column("name", sa.String(32), primary_key=True),
    sa.Column("most_queued", sa.Integer),
    sa.Column("most_bytes", sa.BigInteger),
    sa.Column("most_hours", sa.Double),
    sa.Column("most_job_hours", sa.Double),
    sa.Column("device_seconds", sa.Double, nullable=False, server_default="0"),  # of deleted jobs
    sa.Column(
        "last_turn", sa.Double, nullable=False, server_default="0"
    ),  # when a job of theirs last started
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("host", sa.Text, nullable=False),
    sa.Column("device", sa.Text, nullable=False),
    sa.Column("memory_bytes", sa.BigInteger),
    sa.Column("job", sa.String(32)),
    sa.Column("draining", sa.Boolean, nullable=False, default=False),
    sa.Column("seen_at", sa.Double, nullable=False),
)

log_lines = sa.Table(
    "log_lines",
    metadata,
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("job_id", sa.String(32), sa.ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False),
    sa.Column("attempt", sa.Integer, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Index("log_of_job", "job_id", "position"),
)

cache_uses = sa.Table(
    "cache_uses",
    metadata,
    sa.Column("key", sa.String(200), primary_key=True),
    sa.Column("used_at", sa.Double, nullable=False),
)

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("sha256", sa.String(64), primary_key=True),
    sa.Column("token_id", sa.String(32), sa.ForeignKey("tokens.id", ondelete="CASCADE"), nullable=False),
    sa.Column("kind", sa.String(16), nullable=False),  # `cookie`, or a `link` that is traded for one
    sa.Column("expires_at", sa.Double, nullable=False),
)
