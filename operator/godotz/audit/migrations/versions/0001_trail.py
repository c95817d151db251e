"""The trail, which takes no update and no deletion."""

import sqlalchemy as sql
from alembic import op

revision, down_revision = "0001", None

_REFUSAL = "'the audit trail is append-only'"


def upgrade() -> None:
    op.create_table(
        "godotz_audit",
        sql.Column("seq", sql.BigInteger, primary_key=True, autoincrement=False),
        sql.Column("id", sql.Text, nullable=False, unique=True),
        *(sql.Column(name, sql.Text, nullable=False) for name in ("at", "kind", "namespace", "run", "actor")),
        *(sql.Column(name, sql.Text, nullable=False) for name in ("event", "hash")),
        sql.Index("godotz_audit_run", "run"),
        sql.Index("godotz_audit_kind", "kind", "seq"),
    )
    if op.get_bind().dialect.name == "sqlite":
        for change in ("UPDATE", "DELETE"):
            op.execute(
                f"CREATE TRIGGER godotz_no_{change} BEFORE {change} ON godotz_audit "
                f"BEGIN SELECT RAISE(ABORT, {_REFUSAL}); END"
            )
    else:
        op.execute(
            f"CREATE FUNCTION godotz_refuse() RETURNS trigger AS $$ BEGIN RAISE {_REFUSAL}; END $$ LANGUAGE plpgsql"
        )
        op.execute(
            "CREATE TRIGGER godotz_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON godotz_audit "
            "EXECUTE FUNCTION godotz_refuse()"
        )
