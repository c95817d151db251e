"""The state records of pauses. A person writes a `Pause`, and the operator answers with `PausesInForce`."""

from datetime import UTC, datetime
from typing import Self

from pydantic import AwareDatetime, Field

from godotz.api.base import Ref
from godotz.api.names import PAUSE_NOTE
from godotz.api.values import Json, timestamp
from godotz.clients.state_configmaps import StateRecord
from godotz.errors import StalledError

CLUSTER = Ref("Cluster", "", "all")
LONGEST_REASON = 500
# A team writes its runs' notes, and a time at the calendar's edge cannot be shown in UTC.
_EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST = datetime(9999, 1, 1, tzinfo=UTC)


def scope_of(namespace: str | None) -> Ref:
    """None stands for the cluster."""
    return CLUSTER if namespace is None else Ref("Namespace", "", namespace)


def subject_of(scope: Ref) -> str:
    return "The cluster" if scope == CLUSTER else str(scope)


def resume_command(scope: Ref) -> str:
    if scope.kind == "SwarmRun":
        return f"omc swarm resume {scope.name} -n {scope.namespace}"
    return "omc resume -A" if scope == CLUSTER else f"omc resume -n {scope.name}"


class Pause(StateRecord):
    """The last pause or resume of the cluster or a namespace. A run's is in an annotation, and only explains."""

    name_prefix = "pause"

    is_paused: bool = True
    at: AwareDatetime | None = Field(None, ge=_EARLIEST, le=_LATEST)
    by: str = Field("", max_length=512)
    """As its writer has given it. The audit trail has the name that the API server vouches for."""
    reason: str = Field("", max_length=LONGEST_REASON)

    @classmethod
    def of_config_map(cls, scope: Ref, config_map: Json | None) -> Self | None:
        """A record that cannot be read counts as a pause."""
        try:
            found = cls.read(config_map)
        except StalledError as error:
            return cls(about=scope, reason=f"its record is unreadable ({error.reason})")
        return found.model_copy(update={"about": scope}) if found else None

    @classmethod
    def of_run(cls, raw: Json) -> Self | None:
        """By its own spec.suspend."""
        if not raw["spec"].get("suspend"):
            return None
        try:
            note = cls.load(raw["metadata"].get("annotations", {}).get(PAUSE_NOTE, ""))
        except StalledError:
            return cls(about=Ref.of(raw), reason="its spec.suspend is set")
        return note.model_copy(update={"about": Ref.of(raw), "is_paused": True})

    @property
    def message(self) -> str:
        who = f" by {self.by}" if self.by else ""
        when = f" at {timestamp(self.at)}" if self.at else ""
        why = f": {self.reason.rstrip('.')}" if self.reason else ""
        lead = "To resume, run" if self.about.kind == "SwarmRun" else "To resume, an administrator runs"
        sentence = f"{subject_of(self.about)} was paused{who}{when}{why}. {lead}: {resume_command(self.about)}"
        return " ".join(sentence.split())


class PausesInForce(StateRecord):
    """What the operator has passed on to the gateways and workers. Only the commands read it, to know when to end."""

    name_prefix = "enforced"

    about: Ref = CLUSTER
    seen: dict[str, datetime | None] = Field(default_factory=dict)
    """The `at` of each pause or resume, by the name of its ConfigMap."""
