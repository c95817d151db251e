"""The trust root: who may sign, from the ConfigMap `godotz-system/godotz-trust`."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Self

from godotz.api.base import Ref
from godotz.api.names import GROUP, SYSTEM_NAMESPACE, is_reserved_namespace
from godotz.errors import StalledError
from godotz.trust.sshsig import PublicKey

TRUST_ROOT = Ref("ConfigMap", SYSTEM_NAMESPACE, "godotz-trust")
LOCAL_DOMAIN = "local"

_FIELD = re.compile(r'(?:[^\s"]|"[^"]*")+')
_OPTION = re.compile(r'(?:[^,"]|"[^"]*")+')
_KEY_TYPES = ("ssh-", "ecdsa-", "sk-")
# Earlier releases ignore a line with an option that they do not know, so they never take a lead for a full signer.
OBJECT_NAMESPACES = "object-namespaces"
SIGNS_ALONE = "signs-alone"
_OPTIONS = {"namespaces", "valid-after", "valid-before", OBJECT_NAMESPACES, SIGNS_ALONE}
_NAMESPACE = re.compile("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_TIME_FORMATS = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


@dataclass(frozen=True)
class Signer:
    """One line of `allowed_signers`, in the format of ssh-keygen(1)."""

    principals: tuple[str, ...]
    key: PublicKey
    namespaces: str = "*"
    """Of SSHSIG, and not of Kubernetes."""
    valid_after: datetime | None = None
    valid_before: datetime | None = None
    object_namespaces: tuple[str, ...] = ()
    """The Kubernetes namespaces to which the signer is limited, if any."""
    signs_alone: bool = False
    """Whether the signer is enough there, whatever the threshold."""

    @classmethod
    def parse(cls, line: str) -> Self:
        principals, written, fields = split_line(line)
        options = {name: option.partition("=")[2].strip('"') for name, option in written.items()}
        if unknown := options.keys() - _OPTIONS:
            raise ValueError(f"'{min(unknown)}' is not a supported option")
        if SIGNS_ALONE in options and ("=" in written[SIGNS_ALONE] or OBJECT_NAMESPACES not in options):
            raise ValueError(f"{SIGNS_ALONE} takes no value, and needs {OBJECT_NAMESPACES}")
        if len(fields) < 2:
            raise ValueError("expected: name [options] key-type key")
        return cls(
            tuple(principals.strip('"').split(",")),
            PublicKey.parse(fields[0], fields[1]),
            options.get("namespaces", "*"),
            _time(options["valid-after"]) if "valid-after" in options else None,
            _time(options["valid-before"]) if "valid-before" in options else None,
            parse_namespaces(options[OBJECT_NAMESPACES]) if OBJECT_NAMESPACES in options else (),
            SIGNS_ALONE in options,
        )

    @property
    def name(self) -> str:
        return self.principals[0]

    @property
    def scope_text(self) -> str:
        return (",".join(self.object_namespaces) or "all") + (" (alone)" if self.signs_alone else "")

    def objection(self, namespace: str, scope: str, now: datetime) -> str | None:
        """`namespace` is the signature's. `scope` is the object's, which is empty for a cluster-scoped one."""
        if not _matches(namespace, self.namespaces):
            return f"may not sign in the namespace {namespace}"
        if self.object_namespaces and scope not in self.object_namespaces:
            # Another team may read this in a status, so the signer's own namespaces are not named.
            where = f"in the namespace {scope}" if scope else "for what the whole cluster shares"
            return f"is limited to some namespaces, and does not count {where}"
        if self.valid_after and now < self.valid_after:
            return f"is not valid before {self.valid_after:%Y-%m-%d %H:%M:%S} UTC"
        if self.valid_before and now.replace(microsecond=0) > self.valid_before:
            return f"expired at {self.valid_before:%Y-%m-%d %H:%M:%S} UTC"
        return None


def split_line(line: str) -> tuple[str, dict[str, str], list[str]]:
    """The principals, each option under its name, and the key with its comment, all as they are written."""
    principals, *fields = _FIELD.findall(line)
    options = _OPTION.findall(fields.pop(0)) if fields and not fields[0].startswith(_KEY_TYPES) else []
    return principals, {option.partition("=")[0].lower(): option for option in options}, fields


def parse_namespaces(text: str) -> tuple[str, ...]:
    names = {name.strip() for name in text.split(",")}
    for name in sorted(names):
        if not _NAMESPACE.fullmatch(name):
            raise ValueError(f"{name!r} is not a namespace; list whole names with commas, such as team-a,team-b")
        if is_reserved_namespace(name):
            raise ValueError(f"'{name}' belongs to the platform; list only teams' namespaces")
    return tuple(sorted(names))


def _time(text: str) -> datetime:
    """Local time unless it ends in Z, as in OpenSSH."""
    digits = text.upper().removesuffix("Z")
    if len(digits) not in _TIME_FORMATS:
        raise ValueError(f"'{text}' is not a time; write YYYYMMDD[HHMM[SS]]Z")
    moment = datetime.strptime(digits, _TIME_FORMATS[len(digits)])  # noqa: DTZ007
    return moment.replace(tzinfo=UTC) if digits != text.upper() else moment.astimezone(UTC)


def _matches(name: str, pattern_list: str) -> bool:
    """OpenSSH's patterns: `*`, `?`, and `!` to rule out."""
    matching = [
        pattern
        for pattern in pattern_list.split(",")
        if re.fullmatch(re.escape(pattern.removeprefix("!")).replace(r"\*", ".*").replace(r"\?", "."), name)
    ]
    return bool(matching) and not any(pattern.startswith("!") for pattern in matching)


@lru_cache(maxsize=8)
def _parse_signers(text: str) -> tuple[tuple[Signer, ...], tuple[str, ...]]:
    signers = []
    ignored = []
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            try:
                signers.append(Signer.parse(line))
            except ValueError as error:
                ignored.append(f"Line {number} of allowed_signers is ignored: {error}.")
    return tuple(signers), tuple(ignored)


@dataclass(frozen=True)
class TrustRoot:
    domain: str
    signers: tuple[Signer, ...]
    threshold: int = 1
    require_touch: bool = False
    ignored_lines: tuple[str, ...] = ()

    @classmethod
    def parse(cls, data: Mapping[str, str] | None) -> Self:
        def unusable(why: str) -> StalledError:
            return StalledError("NoTrustRoot", f"{TRUST_ROOT} {why}. Until then no signature counts.")

        if data is None:
            raise unusable("is missing; make it with `omc trust add NAME PUBKEY --domain DOMAIN`")
        domain = data.get("domain", "").strip()
        threshold = data.get("threshold", "1").strip()
        require_touch = data.get("requireTouch", "false").strip().lower()
        if not domain:
            raise unusable("has no domain; set one that no other cluster uses")
        if not re.fullmatch("[1-9][0-9]{0,2}", threshold):
            raise unusable(f"has the threshold '{threshold}'; set a whole number from 1")
        if require_touch not in ("true", "false"):
            raise unusable(f"has requireTouch '{require_touch}'; set true or false")
        signers, ignored = _parse_signers(data.get("allowed_signers", ""))
        return cls(domain, signers, int(threshold), require_touch == "true", ignored)

    def people(self, signers: Iterable[Signer]) -> list[str]:
        """One name for each person. Lines that share a principal or a key are the same person's."""
        names: dict[frozenset[object], str] = {}
        for signer in signers:
            marks: set[object] = {signer.key, *signer.principals}
            while more := {
                mark
                for other in self.signers
                if marks & {other.key, *other.principals}
                for mark in (other.key, *other.principals)
                if mark not in marks
            }:
                marks |= more
            names.setdefault(frozenset(marks), signer.name)
        return sorted(names.values())

    def are_enough(self, signers: Collection[Signer]) -> bool:
        """Of signers that count for one and the same thing."""
        return any(signer.signs_alone for signer in signers) or len(self.people(signers)) >= self.threshold

    def gate_signers(self, now: datetime) -> list[str]:
        """The people who could sign a gate."""
        able = (signer for signer in self.signers if signer.key.is_security_key or not self.require_touch)
        return self.people(signer for signer in able if not signer.objection(GROUP, "", now))

    def next_change(self, now: datetime) -> datetime | None:
        """When a signer's validity next begins or ends."""
        moments = (moment for signer in self.signers for moment in (signer.valid_after, signer.valid_before))
        return min((moment for moment in moments if moment and moment >= now.replace(microsecond=0)), default=None)
