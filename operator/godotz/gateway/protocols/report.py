"""What a provider has said about one call so far."""

from dataclasses import dataclass, field

from godotz.api.values import Json


@dataclass(slots=True)
class Report:
    choices: int = 1
    """How many replies were asked for."""
    input_tokens: int = 0
    """With the cache's. 0 until it has counted them."""
    output_tokens: int | None = None
    """With the reasoning."""
    cache_reads: int = 0
    cache_writes: int = 0
    hour_writes: int | None = None
    searches: int = 0
    tier: str | None = None
    factors: dict[str, str] = field(default_factory=dict)
    billing: Json = field(default_factory=dict)
    """The last usage as it came, in which OpenRouter says what it has charged."""
    ids: list[str] = field(default_factory=list)
    has_bare_reasoning: bool = False
    """Whether it holds reasoning that a client can send back only by its id."""
    error: Json | None = None
    has_output: bool = False
    """Whether the model has begun to write."""
    is_finished: bool = False
    """Whether the provider has said why the model stopped."""
    finished_choices: int = 0
    is_over: bool = False
    """Whether the last frame has come."""
    counts: dict[str, int] = field(default_factory=dict)
    """For a protocol that gives its usage in parts."""

    def finish_choices(self, number: int) -> None:
        self.finished_choices += number
        self.is_finished |= self.finished_choices >= self.choices
