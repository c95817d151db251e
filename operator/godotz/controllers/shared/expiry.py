"""How long before a credential expires people are warned."""

from datetime import UTC, datetime, timedelta

from godotz.api import Repository
from godotz.api.values import timestamp

EXPIRY_WARNING = timedelta(days=14)


def warn_of_token_expiry(repository: Repository, expires_at: datetime | None) -> None:
    if expires_at and expires_at - datetime.now(UTC) < EXPIRY_WARNING:
        secret = repository.spec.secret_ref.name
        message = f"Its token expires at {timestamp(expires_at)}. Put a new one in Secret '{secret}'."
        repository.status.set_condition("KeyExpiring", True, "KeyExpiring", message)
    else:
        repository.status.clear_condition("KeyExpiring")
