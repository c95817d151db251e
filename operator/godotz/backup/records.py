"""What becomes of a state record, given the one in the backup and the one in the cluster. Plain data, with no I/O.

The cluster's is taken for the newer, and stays, unless a rule here says otherwise.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from godotz.api.base import Ref
from godotz.audit.acts import Audited
from godotz.audit.entries import Anchor
from godotz.clients.state_configmaps import StateRecord
from godotz.controllers.shared.forge_record import ForgeRecord
from godotz.controllers.shared.runs import Trigger
from godotz.controllers.shared.skill_contents import Fetched
from godotz.evolution.overlay import Overlay, Promotion, Review
from godotz.pausing.records import Pause
from godotz.tools.verdicts import Pins, Verdict
from godotz.trust.records import Verified

WithUid = TypeVar("WithUid", Verified, Review, Verdict, Promotion, Audited, Fetched)

_SHORT_UID = 8


@dataclass
class Merge:
    uids: Mapping[str, str]
    """From the old uid to the new, of each object that the restore has created."""
    created: Mapping[Ref, str]
    patches: Mapping[str, str]
    """The digest of each Mutation's patch, by its old uid."""
    notes: list[str] = field(default_factory=list)

    def _with_new_uid(self, saved: WithUid) -> WithUid:
        return saved.model_copy(update={"uid": self.uids.get(saved.uid, saved.uid)})

    def verified(self, saved: Verified, present: Verified | None) -> StateRecord:
        return present if present and present.signed.serial >= saved.signed.serial else self._with_new_uid(saved)

    def about_one_object(self, saved: WithUid, present: WithUid | None) -> WithUid:
        return self._with_new_uid(saved) if present is None or saved.uid in self.uids else present

    def trigger(self, saved: Trigger, present: Trigger | None) -> StateRecord:
        """It must be about the spec that the Swarm has, or that would run again."""
        if present is None:
            return saved
        digest = saved.spec_digest if saved.about in self.created else present.spec_digest
        return Trigger(about=saved.about, spec_digest=digest, number=max(saved.number, present.number))

    def overlay(self, saved: Overlay, present: Overlay | None) -> StateRecord:
        """A promotion is also found by its patch. Where that does, its uid stays, which its audit entry goes by."""
        kept = present if present and present.promotions else saved
        if {each.at for each in saved.promotions} - {each.at for each in kept.promotions}:
            self.notes.append(f"{saved.about} has promotions of its own here, so those in the backup are left out.")
        promotions = [
            each if self.patches.get(each.uid) == each.patch else self._with_new_uid(each) for each in kept.promotions
        ]
        return kept.model_copy(update={"promotions": promotions})

    def pins(self, saved: Pins, present: Pins | None) -> StateRecord:
        return Pins(about=saved.about, descriptions=saved.descriptions | (present.descriptions if present else {}))

    def anchor(self, saved: Anchor, present: Anchor | None) -> StateRecord:
        return present if present and present.seq >= saved.seq else saved

    def pause(self, saved: Pause, present: Pause | None) -> StateRecord:
        kept = present or saved
        if kept.is_paused:
            self.notes.append(kept.message)
        return kept

    def forge(self, saved: ForgeRecord, present: ForgeRecord | None) -> StateRecord:
        """No event from before the restore starts a run: it may have had one after the backup was taken."""
        short = {old[:_SHORT_UID]: new[:_SHORT_UID] for old, new in self.uids.items()}
        if present and (_has_history(present) or not _has_history(saved)):
            # One that has looked at its forge had counted each run before that was deleted.
            runs = [uid for ref, uid in self.created.items() if ref[:2] == ("SwarmRun", saved.about.namespace)]
            restored = [short[uid[:_SHORT_UID]] for uid in runs if present.listener]
            return present.model_copy(update={"counted": list(dict.fromkeys(present.counted + restored))})
        record = saved.model_copy(deep=True)
        record.listener = ""
        record.counted = [short.get(uid, uid) for uid in saved.counted]
        for issue in record.issues.values():
            if issue.queued:
                self.notes.append(f"{saved.about} starts no run for what was waiting on {issue.key} of {saved.url}.")
            issue.queued = []
            issue.is_unread |= bool(issue.url) and issue.state == "open"  # it may have been merged meanwhile
        return record

    def of(self, saved: StateRecord, present: StateRecord | None) -> StateRecord:
        merged: StateRecord = _RULES[type(saved)](self, saved, present)
        return merged


def _has_history(record: ForgeRecord) -> bool:
    return bool(record.issues or record.counted or record.pull_requests.opened)


_RULES: dict[type[StateRecord], Callable[[Merge, Any, Any], Any]] = {
    Verified: Merge.verified,
    Review: Merge.about_one_object,
    Verdict: Merge.about_one_object,
    Fetched: Merge.about_one_object,
    Audited: Merge.about_one_object,
    Trigger: Merge.trigger,
    Overlay: Merge.overlay,
    Pins: Merge.pins,
    Anchor: Merge.anchor,
    Pause: Merge.pause,
    ForgeRecord: Merge.forge,
}


def class_of(location: Ref) -> type[StateRecord]:
    """The base class for one that has no rule."""
    return next((each for each in _RULES if location.name.startswith(f"{each.name_prefix}-")), StateRecord)
