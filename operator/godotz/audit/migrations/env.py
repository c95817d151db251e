from alembic import context

context.configure(context.config.attributes["connection"], version_table="godotz_schema")
context.run_migrations()
