"""`omc`. A command imports what it needs when it runs, so that `omc validate` does not wait for Temporal."""

import atexit
import gc
import re
import sys

import typer

from godotz.cli import (
    audit,
    demo,
    doctor,
    files,
    fleet,
    gateway,
    importing,
    init,
    install,
    memory,
    money,
    mutation,
    preview,
    processes,
    source,
    stack,
    swarm,
    tasks,
    tool,
    trust,
    ui,
)
from godotz.cli.output import complain
from godotz.errors import GodotzError

app = typer.Typer(
    help="godotz: push YAML, and get budgeted, durable swarms of LLM agents behind a signed gate.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (
    demo,
    init,
    stack,
    doctor,
    files,
    preview,
    source,
    swarm,
    mutation,
    trust,
    tool,
    fleet,
    money,
    audit,
    tasks,
    memory,
    ui,
    importing,
    install,
    processes,
    gateway,
):
    app.add_typer(module.commands)


def main() -> None:
    # What is imported or cached lives on, and scanning it again and again takes a fifth of the time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        # kubectl's users write -o=json.
        app([re.sub(r"^(-[no])=", r"\1", argument) for argument in sys.argv[1:]], prog_name="omc")
    except GodotzError as error:
        complain(error.message)
        sys.exit(1)
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        sys.exit(1)
