"""Users. Everything so far, the token included, is the administrator's."""

from hashlib import sha256

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    users = op.create_table(
        "users",
        sa.Column("name", sa.String(32), primary_key=True),
        sa.Column("most_queued", sa.Integer),
        sa.Column("most_bytes", sa.BigInteger),
        sa.Column("most_hours", sa.Double),
        sa.Column("device_seconds", sa.Double, nullable=False, server_default="0"),
        sa.Column("last_turn", sa.Double, nullable=False, server_default="0"),
    )
    op.bulk_insert(users, [{"name": "admin"}])
    for table in ("jobs", "comparisons", "sets"):
        op.add_column(table, sa.Column("owner", sa.String(32), nullable=False, server_default="admin"))
    op.add_column("jobs", sa.Column("priority", sa.Integer, nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("bytes", sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("device_seconds", sa.Double, nullable=False, server_default="0"))
    op.create_index("jobs_by_owner", "jobs", ["owner", "status", "position"])

    database = op.get_bind()
    jobs = sa.table(
        "jobs",
        sa.column("id"),
        sa.column("artifacts", sa.JSON),
        sa.column("idempotency_key"),
        sa.column("bytes"),
    )
    for job_id, artifacts, key in database.execute(
        sa.select(jobs.c.id, jobs.c.artifacts, jobs.c.idempotency_key)
    ).all():
        size, own_key = (
            sum(each["bytes"] for each in artifacts),
            key and f"admin:{sha256(key.encode()).hexdigest()}",
        )
        database.execute(jobs.update().where(jobs.c.id == job_id).values(bytes=size, idempotency_key=own_key))

    hashes = database.scalars(sa.text("SELECT sha256 FROM tokens")).all()
    op.drop_table("tokens")
    tokens = op.create_table(
        "tokens",
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("id", sa.String(32), nullable=False, unique=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("owner", sa.String(32), nullable=False, server_default="admin"),
        sa.Column("sha256", sa.String(64), nullable=False, unique=True),
        sqlite_autoincrement=True,
    )
    op.bulk_insert(
        tokens, [{"id": f"first{n}", "created_at": 0, "sha256": each} for n, each in enumerate(hashes)]
    )
