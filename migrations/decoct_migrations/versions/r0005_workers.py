"""Workers, a row for each slot."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "workers",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("device", sa.Text, nullable=False),
        sa.Column("memory_bytes", sa.BigInteger),
        sa.Column("job", sa.String(32)),
        sa.Column("draining", sa.Boolean, nullable=False),
        sa.Column("seen_at", sa.Double, nullable=False),
    )
