"""One Swarm on a Repository, with its runs and a copy of its record, for the length of a reconcile."""

from godotz.api import Repository, Swarm, SwarmRun
from godotz.api.trigger import EventType, Trigger
from godotz.controllers.runtime.context import Context
from godotz.controllers.runtime.pauses import pause_of
from godotz.controllers.shared.forge_record import ForgeRecord, listener_id, record_of
from godotz.forges.model import IssueKey

_MOST_ISSUES = 1500


class Listener:
    def __init__(self, swarm: Swarm, repository: Repository, context: Context) -> None:
        self.swarm = swarm
        self.context = context
        self.id = listener_id(swarm, repository.metadata.uid)
        stored = record_of(swarm, context)
        self._saved = stored.dump() if stored else ""
        self.record = ForgeRecord(about=swarm.ref, url=repository.spec.url)
        if stored and stored.url == repository.spec.url:
            self.record = stored.model_copy(deep=True)
        elif stored:  # the numbers of its issues mean nothing here
            self.record.pull_requests = stored.pull_requests.model_copy(deep=True)
        self.under_way: dict[str, list[SwarmRun]] = {}
        """By the key of their issue in the record."""

    @property
    def trigger(self) -> Trigger:
        return self.swarm.spec.trigger or Trigger.model_construct()

    @property
    def is_new(self) -> bool:
        return self.record.listener != self.id

    @property
    def is_paused(self) -> bool:
        """Its events and notices then stay in the record."""
        return pause_of(self.swarm.namespace, self.context.objects) is not None

    def wants(self, type_: EventType) -> bool:
        return any(each.type == type_ for each in self.trigger.events or ())

    def note_read(self, key: IssueKey) -> None:
        if record := self.record.issues.get(str(key)):
            record.is_unread = False

    async def save(self) -> None:
        self._forget_what_is_over()
        if (content := self.record.dump()) != self._saved:
            await self.context.objects.put_state(self.record)
            self._saved = content

    def _forget_what_is_over(self) -> None:
        issues = self.record.issues
        idle = [each for each in issues.values() if each.is_idle]
        for each in idle:
            # One of ours that was closed may be opened again, and then merged.
            if each.state == "merged" or (each.state == "closed" and not each.url):
                del issues[str(each.key)]
        oldest = (each for each in idle if str(each.key) in issues)
        least_needed = sorted(oldest, key=lambda each: bool(each.url) and each.state == "open")
        for each in least_needed[: max(len(issues) - _MOST_ISSUES, 0)]:
            del issues[str(each.key)]
