"""The lines of the trail's `result` entries, in columns that a report can sum quickly."""

import sqlalchemy as sql
from alembic import op

revision, down_revision = "0003", "0002"


def upgrade() -> None:
    names = ("at", "namespace", "swarm", "topmost_run", "pull_request", "agent", "harness", "route", "model", "work")
    counts = ("accepted", "rejected", "failed", "stopped", "escalated", "tries")
    op.create_table(
        "godotz_results",
        *(sql.Column(name, sql.Text, nullable=False) for name in names),
        *(sql.Column(name, sql.Integer, nullable=False) for name in counts),
        *(sql.Column(name, sql.Double, nullable=False) for name in ("usd", "seconds")),
        sql.Index("godotz_results_swarm", "namespace", "swarm", "at"),
    )
