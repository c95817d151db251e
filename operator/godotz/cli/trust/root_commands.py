"""`omc trust`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from godotz.api.names import DEFAULT_NAMESPACE
from godotz.cli.output import Format, FormatOption, NamespaceOption, complain, say, say_json, table
from godotz.cli.validate import read
from godotz.errors import StalledError

if TYPE_CHECKING:
    from godotz.clients.kube import Kube
    from godotz.signers.root_edits import Scope
    from godotz.trust.root import TrustRoot

trust = typer.Typer(help="Edit the trust root: who may sign.", no_args_is_help=True)

PublicKeyArgument = Annotated[str, typer.Argument(help="A .pub file, or its content.")]
OneKeyOption = Annotated[str | None, typer.Option(help="Only this key of theirs: its fingerprint, or its .pub file.")]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Only list what would lose its signature.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask, even on a terminal.")]


@trust.command()
def add(
    name: Annotated[str, typer.Argument(help="The person. Keys under one name count as one signer.")],
    pubkey: PublicKeyArgument,
    domain: Annotated[str | None, typer.Option(help="Needed if the cluster has no trust root yet.")] = None,
    namespaces: Annotated[
        str | None, typer.Option(metavar="A,B", help="Count the person only for objects in these namespaces.")
    ] = None,
    alone: Annotated[bool, typer.Option("--alone", help="In those, one signature of theirs is enough.")] = False,
    all_namespaces: Annotated[bool, typer.Option("--all-namespaces", help="Lift an earlier --namespaces.")] = False,
    dry_run: DryRunOption = False,
    yes: YesOption = False,
) -> None:
    """Let a person sign with a key."""
    from godotz.cli.trust import trust_root
    from godotz.signers import root_edits

    scope = _scope(namespaces, alone, all_namespaces)
    key = trust_root.public_key(pubkey)
    change = trust_root.prepare(lambda data: root_edits.with_signer(data, name, key, domain, scope))
    if trust_root.carry_out(change, trust_root.Consent(dry_run, yes), f"--without {name}"):
        say(f"Added the signer '{name}' with the key {key.fingerprint}.")
        signer = next(signer for signer in change.after.signers if signer.key == key)
        if signer.object_namespaces:
            enough = ", and is enough there alone" if signer.signs_alone else ""
            say(f"'{name}' counts only for objects in {', '.join(signer.object_namespaces)}{enough}.")


def _scope(namespaces: str | None, alone: bool, all_namespaces: bool) -> "Scope | None":
    from godotz.signers.root_edits import Scope
    from godotz.trust.root import parse_namespaces

    if namespaces is None:
        if alone:
            raise typer.BadParameter("it needs --namespaces, to say where", param_hint="--alone")
        return Scope() if all_namespaces else None
    if all_namespaces:
        raise typer.BadParameter("give this or --namespaces, and not both", param_hint="--all-namespaces")
    try:
        return Scope(parse_namespaces(namespaces), alone)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--namespaces") from None


@trust.command()
def remove(
    name: Annotated[str, typer.Argument(help="A person, or one key's fingerprint.")],
    key: OneKeyOption = None,
    dry_run: DryRunOption = False,
    yes: YesOption = False,
    output: FormatOption = Format.TEXT,
) -> None:
    """Stop trusting a person or one key, after listing what would lose its signature."""
    from godotz.cli.trust import trust_root
    from godotz.signers.root_edits import signers_named, without_signers

    only = trust_root.fingerprint(key)
    change = trust_root.prepare(lambda data: without_signers(data, signers_named(data, name, only)))
    consent = trust_root.Consent(dry_run, yes, output, is_implied=True)
    if trust_root.carry_out(change, consent, f"--without {only or name}"):
        leaving = signers_named(change.old_data, name, only)
        if output is Format.JSON:
            say_json({"removed": [{"name": each.name, "fingerprint": each.key.fingerprint} for each in leaving]})
            return
        for signer in leaving:
            say(f"Removed the signer '{signer.name}' with the key {signer.key.fingerprint}.")


@trust.command()
def replace(
    name: Annotated[str, typer.Argument(help="The person.")],
    pubkey: PublicKeyArgument,
    key: OneKeyOption = None,
    dry_run: DryRunOption = False,
    yes: YesOption = False,
) -> None:
    """Put a new key in the place of a person's old one, after listing what would lose its signature."""
    from godotz.cli.trust import trust_root
    from godotz.signers.root_edits import signers_named, with_key_replaced

    new, only = trust_root.public_key(pubkey), trust_root.fingerprint(key)
    change = trust_root.prepare(lambda data: with_key_replaced(data, signers_named(data, name, only), new))
    old = signers_named(change.old_data, name, only)[0]
    if trust_root.carry_out(change, trust_root.Consent(dry_run, yes), f"--without {old.key.fingerprint}"):
        say(f"Replaced the key {old.key.fingerprint} of '{old.name}' with {new.fingerprint}.")


@trust.command("set")
def set_(
    threshold: Annotated[int | None, typer.Option(min=1, max=999, help="How many people must sign.")] = None,
    require_touch: Annotated[bool | None, typer.Option(help="Count only security keys that were touched.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Even if too few people could sign afterwards.")] = False,
    dry_run: DryRunOption = False,
    yes: YesOption = False,
) -> None:
    """Set how many people must sign, and with what, after listing what would lose its signature."""
    from godotz.cli.trust import trust_root
    from godotz.signers.root_edits import with_rules

    if threshold is None and require_touch is None:
        raise typer.BadParameter("give --threshold, --require-touch or --no-require-touch")
    change = trust_root.prepare(lambda data: with_rules(data, threshold, require_touch) if data else data)
    if change.asks_for_more and change.lockout and not (force or dry_run):
        raise StalledError("TooFewSigners", f"{change.lockout} Add signers with `omc trust add` first, or use --force.")
    root = change.after
    prevention = f"--threshold {root.threshold}{' --require-touch' if root.require_touch else ''}"
    if trust_root.carry_out(change, trust_root.Consent(dry_run, yes or force), prevention):
        say(f"The threshold is {root.threshold}, and touch is {'' if root.require_touch else 'not '}required.")


@trust.command("re-sign")
def re_sign(
    key: Annotated[Path, typer.Option(help="An SSH private key, or the public key of one in ssh-agent.")],
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH]...", help="The files and folders that the objects come from.")
    ] = None,
    without: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A person who is to go, or a key's fingerprint.")
    ] = None,
    threshold: Annotated[int | None, typer.Option(min=1, max=999, help="The threshold that is to come.")] = None,
    require_touch: Annotated[bool, typer.Option("--require-touch", help="Touch is to be required.")] = False,
    lapsed: Annotated[bool, typer.Option("--lapsed", help="Also what has lost its signature already.")] = False,
    yes: YesOption = False,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
) -> None:
    """Add your signature to each spec in force that a change of the trust root would withdraw."""
    from godotz.cli.trust import cosigning, trust_root
    from godotz.signers.root_edits import Data, signers_named, with_rules, without_signers

    if not (without or threshold or require_touch or lapsed):
        raise typer.BadParameter("give --without, --threshold, --require-touch or --lapsed")

    def edit(data: Data) -> Data:
        leaving = [signer for name in without or () for signer in signers_named(data, name)]
        return with_rules(without_signers(data, leaving) if leaving else data, threshold, require_touch or None)

    manifests = read(paths, namespace, build=False).valid() if paths else []
    if not cosigning.re_sign(trust_root.prepare(edit), manifests, key.expanduser(), lapsed=lapsed, ask=not yes):
        raise typer.Exit(1)


@trust.command("list")
def list_(output: FormatOption = Format.TEXT) -> None:
    """Show who may sign."""
    from godotz.cli.connection import with_cluster
    from godotz.cli.trust import trust_root
    from godotz.teams.access import if_permitted, reported_trust

    async def fetch(kube: "Kube") -> "TrustRoot":
        return await if_permitted(trust_root.fetch(kube)) or (await reported_trust(kube)).root

    root = with_cluster(fetch)
    if output is Format.JSON:
        signers = [
            {"name": each.name, "type": each.key.type, "fingerprint": each.key.fingerprint}
            | ({"namespaces": each.object_namespaces, "alone": each.signs_alone} if each.object_namespaces else {})
            for each in root.signers
        ]
        say_json(
            {"domain": root.domain, "threshold": root.threshold, "requireTouch": root.require_touch, "signers": signers}
        )
    else:
        say(f"Domain '{root.domain}', threshold {root.threshold}{', touch required' if root.require_touch else ''}.")
        rows = [(each.name, each.key.type, each.key.fingerprint, each.scope_text) for each in root.signers]
        say(table([("NAME", "TYPE", "FINGERPRINT", "NAMESPACES"), *rows]))
    for line in root.ignored_lines:
        complain(line)
