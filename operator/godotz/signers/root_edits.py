"""Edits of the trust root's data, with no I/O. Lines that an edit does not concern stay as they are."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from godotz.errors import StalledError, count, suggest
from godotz.trust.root import OBJECT_NAMESPACES, SIGNS_ALONE, Signer, TrustRoot, split_line
from godotz.trust.sshsig import PublicKey

Data = dict[str, str]
_SIGNERS = "allowed_signers"


class Scope(NamedTuple):
    """Where a person's signature counts. With no namespaces, that is everywhere."""

    namespaces: tuple[str, ...] = ()
    alone: bool = False

    @classmethod
    def of(cls, signer: Signer) -> "Scope":
        return cls(signer.object_namespaces, signer.signs_alone)


def with_signer(data: Data, name: str, key: PublicKey, domain: str | None = None, scope: Scope | None = None) -> Data:
    """A scope is set for all of the person's keys. Without one, a further key gets that of their others."""
    if not re.fullmatch(r"\w[-\w.@+]*", name):
        raise StalledError("InvalidName", f"{name!r} cannot be a signer's name. Use one word, or an e-mail address.")
    data = ({"domain": domain} if domain else {}) | data
    if domain and data["domain"] != domain:
        raise StalledError(
            "OtherDomain", f"The domain is '{data['domain']}'. Changing it voids every signature; use kubectl."
        )
    if not data.get("domain"):
        raise StalledError(
            "NoTrustRoot", "This cluster has no domain yet. Name one that no other cluster uses with --domain."
        )
    signers = TrustRoot.parse(data).signers
    holders = [signer.name for signer in signers if signer.key == key]
    if holders and name not in holders:
        raise _key_taken(holders[0])
    own = [signer for signer in signers if name in signer.principals]
    if not holders:
        limited = next((Scope.of(signer) for signer in own if signer.object_namespaces), Scope())
        line = _rewritten(f"{name} {key}", scope=limited)
        data[_SIGNERS] = "\n".join([*data.get(_SIGNERS, "").splitlines(), line])
    if scope is None:
        return data
    keys = {key, *(signer.key for signer in own)}
    return _with_lines(data, lambda signer: signer.key in keys, lambda line: _rewritten(line, scope=scope))


def signers_named(data: Data, name: str, fingerprint: str | None = None) -> list[Signer]:
    """`name` is a person's, or a key's fingerprint."""
    signers = TrustRoot.parse(data).signers
    found = [signer for signer in signers if name in (*signer.principals, signer.key.fingerprint)]
    if not found:
        known = [signer.name for signer in signers]
        raise StalledError(
            "UnknownSigner", f"No signer '{name}'; {suggest(name, known) if known else 'there is none.'}"
        )
    if chosen := [signer for signer in found if fingerprint in (None, signer.key.fingerprint)]:
        return chosen
    theirs = ", ".join(signer.key.fingerprint for signer in found)
    raise StalledError("UnknownSigner", f"'{name}' has no key {fingerprint}. Choose from: {theirs}")


def without_signers(data: Data, leaving: list[Signer]) -> Data:
    keys = {signer.key for signer in leaving}
    return _with_lines(data, lambda signer: signer.key in keys, lambda _: "")


def with_key_replaced(data: Data, old: list[Signer], key: PublicKey) -> Data:
    """The new key takes over the old one's options, so it can sign no more than that could."""
    keys = {signer.key for signer in old}
    if len(keys) > 1:
        choices = ", ".join(sorted(each.fingerprint for each in keys))
        raise StalledError("InvalidKey", f"'{old[0].name}' has {count(len(keys), 'key')}. Give --key one of: {choices}")
    if holder := next((signer for signer in TrustRoot.parse(data).signers if signer.key == key), None):
        raise _key_taken(holder.name)
    return _with_lines(data, lambda signer: signer.key in keys, lambda line: _rewritten(line, key=key))


def with_rules(data: Data, threshold: int | None, require_touch: bool | None) -> Data:
    rules = {"threshold": threshold, "requireTouch": require_touch}
    return data | {name: str(value).lower() for name, value in rules.items() if value is not None}


def _key_taken(holder: str) -> StalledError:
    return StalledError("KeyTaken", f"That key is already {holder}'s. Each person needs a key of their own.")


def _with_lines(data: Data, concerns: Callable[[Signer], bool], edit: Callable[[str], str]) -> Data:
    def edited(line: str) -> str:
        with suppress(ValueError):
            if not line.lstrip().startswith("#") and concerns(Signer.parse(line)):
                return edit(line)
        return line

    return data | {_SIGNERS: "".join(map(edited, data[_SIGNERS].splitlines(keepends=True)))}


def _rewritten(line: str, *, scope: Scope | None = None, key: PublicKey | None = None) -> str:
    principals, options, rest = split_line(line)
    if scope is not None:
        options = {name: option for name, option in options.items() if name not in (OBJECT_NAMESPACES, SIGNS_ALONE)}
        if scope.namespaces:
            options[OBJECT_NAMESPACES] = f'{OBJECT_NAMESPACES}="{",".join(scope.namespaces)}"'
        if scope.namespaces and scope.alone:
            options[SIGNS_ALONE] = SIGNS_ALONE
    return " ".join(filter(None, [principals, ",".join(options.values()), str(key) if key else " ".join(rest)])) + "\n"
