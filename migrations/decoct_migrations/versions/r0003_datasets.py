"""Users' data sets. Each version is made by a job of the kind `import`."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("kind", sa.String(16), nullable=False, server_default="job"))
    op.add_column("jobs", sa.Column("dataset", sa.String(32)))
    op.create_table(
        "datasets",
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("id", sa.String(32), nullable=False, unique=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("owner", sa.String(32), nullable=False, server_default="admin"),
        sa.Column("shared", sa.Boolean, nullable=False),
        sa.Column("name", sa.String(64), nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.UniqueConstraint("owner", "name", "version", name="one_of_each_version"),
        sqlite_autoincrement=True,
    )
