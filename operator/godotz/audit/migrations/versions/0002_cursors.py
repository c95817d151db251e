"""How far each receiver of traces or events has been served."""

import sqlalchemy as sql
from alembic import op

revision, down_revision = "0002", "0001"


def upgrade() -> None:
    op.create_table(
        "godotz_cursors",
        sql.Column("name", sql.Text, primary_key=True),
        sql.Column("seq", sql.BigInteger, nullable=False),
    )
