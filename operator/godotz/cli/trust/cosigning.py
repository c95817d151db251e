"""`omc trust re-sign`: one person signs the specs in force that a change of the trust root would undo."""

from datetime import UTC, datetime
from pathlib import Path

import typer

from godotz.api.base import Ref
from godotz.api.names import SIGNATURES
from godotz.cli.connection import with_cluster
from godotz.cli.output import complain, has_terminal, say
from godotz.cli.trust.signing import spec_lines, write_signed
from godotz.clients.kube import Kube
from godotz.common.binaries import ssh_keygen
from godotz.errors import StalledError, count
from godotz.files.loader import Manifest
from godotz.signers.cosigning import Cosignature, has_spec_of, source_of
from godotz.signers.inventory import Inventory
from godotz.signers.lapses import Lapses
from godotz.signers.root_change import RootChange
from godotz.trust import signing
from godotz.trust.records import Verified
from godotz.trust.root import TrustRoot
from godotz.trust.signatures import NAMESPACE, Signed, judge


def re_sign(change: RootChange, manifests: list[Manifest], key: Path, *, lapsed: bool, ask: bool) -> bool:
    """Whether all will have enough signatures, once the files are pushed."""
    inventory = with_cluster(Inventory.take)
    now = datetime.now(UTC)
    records = Lapses(inventory, change.before, change.after, now).specs
    if lapsed:
        records = {ref: each for ref, each in inventory.accepted.items() if not each.signed.holds(change.after, now)}
    if not records:
        say("No spec needs another signature.")
        return True
    files = {each.ref: each for each in manifests if each.ref in records and has_spec_of(each.data, records[each.ref])}
    sources = {ref: source_of(inventory.objects.get(ref), record) for ref, record in records.items()}
    left = [f"{ref} comes from GitSource '{sources[ref]}'" for ref in records if sources[ref] and ref not in files]
    for origin in left:
        complain(f"{origin}, and no file that you gave has its spec in force. Give a checkout of the applied commit.")
    reachable = [record for ref, record in records.items() if ref in files or not sources[ref]]
    for record in reachable:
        say("\n".join([f"{record.about}:", *(f" {line}" for line in spec_lines(record.spec))]))
    if reachable and ask and has_terminal():
        typer.confirm(f"Sign {count(len(reachable), 'spec')} for the domain '{change.after.domain}'?", abort=True)

    made = _sign(reachable, key, change.after, now)
    in_files = {ref: each.annotations(files[ref].data) for ref, each in made.items() if ref in files}
    write_signed([(files[ref], None, annotations) for ref, annotations in in_files.items()])
    with_cluster(lambda kube: _put_in_cluster(kube, [made[ref] for ref in made if not sources[ref]]))

    is_complete = not left and len(made) == len(reachable)
    for ref, each in made.items():
        places = ([files[ref].origin] if ref in files else []) + ([] if sources[ref] else ["the cluster"])
        say(f"Signed {ref}, serial {each.record.signed.serial}, in {' and '.join(places)}.")
        holder = files[ref].data if ref in files else inventory.objects.get(ref, {"metadata": {}})
        if not Signed(ref, each.record.spec, each.annotations(holder)[SIGNATURES]).holds(change.after, now):
            complain(f"{ref} needs a further signer, who runs the same command.")
            is_complete = False
    if in_files:
        say("Commit and push the files. Their signatures count once they are applied.")
    return is_complete


def _sign(records: list[Verified], key: Path, root: TrustRoot, now: datetime) -> dict[Ref, Cosignature]:
    """Only the signatures that count under that root."""
    made = {}
    for record in records:
        signature = signing.sign(ssh_keygen(), key, record.signed.payload(root.domain), NAMESPACE)
        verdict = judge(signature, record.signed.scope, root, now)
        if not isinstance(verdict, str):
            made[record.about] = Cosignature(record, root.domain, signature)
        elif all(signer.key != signature.key for signer in root.signers):
            raise StalledError("UnknownSigner", f"Nothing was signed, since it would not count afterwards. {verdict}")
        else:
            complain(f"{record.about} is left as it is. {verdict}")
    return made


async def _put_in_cluster(kube: Kube, made: list[Cosignature]) -> None:
    for each in made:
        await each.put_in_cluster(kube)
