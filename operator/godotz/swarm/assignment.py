"""Who takes the items of a list, and in which order. It passes through Temporal, as `payloads` do."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Assignment:
    """Only a list for specialists has one, or a list whose items have an agent, a priority or files."""

    takers: list[list[str]]
    """Each set of agents that an item goes to. The first of a set is the one whose work other agents build on."""
    taken_by: list[int]
    """For each item, its place in `takers`."""
    is_by_name: bool = False
    """Whether items go to agents by their names, so that one agent may need another's work."""
    ranks: list[int] = field(default_factory=list)
    """For each item, 0 for the highest priority. Empty if all have the same."""
    turns: list[list[int]] = field(default_factory=list)
    """For each item, those just before it that have some of its files. Empty if there are none."""
    awaited: list[str] = field(default_factory=list)
    """The takers that another taker starts after."""

    def takers_of(self, item: int) -> list[str]:
        return self.takers[self.taken_by[item]]

    def rank_of(self, item: int) -> int:
        return self.ranks[item] if self.ranks else 0

    def maker_of(self, needed: int, item: int, agent: str, sharers: list[str]) -> str | None:
        """Whose work on `needed` the agent builds on, as it works on `item`."""
        takers = self.takers_of(needed)
        if agent in takers:
            return agent
        if sharer := next((each for each in takers if each in sharers), None):
            return sharer
        # An earlier stage waits for no outsider, whose work may need that of the stage after it.
        is_earlier_stage = agent in self.awaited and self.takers_of(item)[0] != agent
        return None if is_earlier_stage else takers[0]
