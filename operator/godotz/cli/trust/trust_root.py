"""Reads the cluster's trust root, and changes it after showing what that would undo."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from godotz.cli.connection import with_cluster
from godotz.cli.output import Format, complain, has_terminal, show, table
from godotz.errors import GodotzError, StalledError, count
from godotz.files.documents import Text, Unreadable
from godotz.signers.root_edits import Data
from godotz.trust.root import TRUST_ROOT, TrustRoot
from godotz.trust.sshsig import PublicKey

if TYPE_CHECKING:
    from godotz.clients.kube import Kube
    from godotz.signers.lapses import Lapse
    from godotz.signers.root_change import RootChange

_LONGEST_PATH = 255


async def fetch(kube: "Kube") -> TrustRoot:
    config_map = await kube.get(TRUST_ROOT)
    return TrustRoot.parse(config_map.get("data", {}) if config_map else None)


def prepare(edit: Callable[[Data], Data]) -> "RootChange":
    from godotz.signers.root_change import RootChange

    return with_cluster(lambda kube: RootChange.prepare(kube, edit))


@dataclass(frozen=True)
class Consent:
    dry_run: bool
    yes: bool
    output: Format = Format.TEXT
    is_implied: bool = False
    """Without a terminal, the change is made whatever lapses."""


def carry_out(change: "RootChange", consent: Consent, prevention: str) -> bool:
    """Whether it was saved. `prevention` are the options of `omc trust re-sign` that describe the change."""
    if consent.dry_run:
        lapses = _lapses(change)
        listed = [{"what": each.what, **each.ref._asdict(), "detail": each.detail} for each in lapses]
        show(consent.output, {"lapses": listed, "lockout": change.lockout}, _text(change, lapses, prevention))
        return False
    if change.takes_away:
        _obtain(change, consent, prevention)
    with_cluster(change.save)
    if values := change.chart_values:
        complain(f"warning: change {' and '.join(values)} in the chart's values too, or an upgrade may undo this.")
    return True


def _obtain(change: "RootChange", consent: Consent, prevention: str) -> None:
    try:
        lapses = _lapses(change)
    except GodotzError as error:
        # Whoever may edit the trust root must be able to take a stolen key out of it.
        complain(f"warning: what would lose its signature is not known: {error.message}")
        may_disturb = True
    else:
        complain(_text(change, lapses, prevention))
        may_disturb = any(each.what == "spec" for each in lapses)
    if consent.yes:
        return
    if has_terminal():
        typer.confirm("Change the trust root?", abort=True)
    elif may_disturb and not consent.is_implied:
        raise StalledError("WouldLapse", "Nothing was changed. To change it all the same, add --yes.")


def _lapses(change: "RootChange") -> "list[Lapse]":
    from godotz.signers.inventory import Inventory
    from godotz.signers.lapses import Lapses

    return Lapses(with_cluster(Inventory.take), change.before, change.after, datetime.now(UTC)).all()


def _text(change: "RootChange", lapses: "list[Lapse]", prevention: str) -> str:
    specs = sum(each.what == "spec" for each in lapses)
    runs = sum(each.what == "run" for each in lapses)
    lines = [table([("WHAT", "OBJECT", "DETAIL"), *lapses]) if lapses else "Nothing would lose its signature."]
    if specs:
        lines.append(f"{count(specs, 'spec')} would no longer be in force, which hits {count(runs, 'live run')}.")
        lines.append(f"To prevent that, first run: omc trust re-sign CHECKOUT {prevention} --key KEY")
    elif lapses:
        lines.append("Every spec stays in force, and no run is stopped.")
    return "\n".join(lines + ([f"warning: {change.lockout}"] if change.lockout else []))


def fingerprint(argument: str | None) -> str | None:
    return argument if argument is None or argument.startswith("SHA256:") else public_key(argument).fingerprint


def public_key(argument: str) -> PublicKey:
    is_file = " " not in argument or (len(argument) <= _LONGEST_PATH and Path(argument).expanduser().exists())
    try:
        text = Text.decode(Path(argument).expanduser().read_bytes()).content if is_file else argument
        if "PRIVATE KEY" in text:
            raise ValueError("it is a private key")
        if len(text.strip().splitlines()) != 1 or len(fields := text.split()) < 2:
            raise ValueError("expected one line with a key type and a key")
        return PublicKey.parse(fields[0], fields[1])
    except (ValueError, Unreadable) as error:
        raise StalledError("InvalidKey", f"That is not a usable SSH public key: {error}. Give a .pub file.") from None
