from tests.unit.controllers.conftest import _redis_url, operator, people  # noqa: F401
from tests.unit.gateway.conftest import _gateway_url, agent_on, cache_redis, gateway, ledger_redis  # noqa: F401
from tests.unit.interpreter.conftest import _swarms, swarms  # noqa: F401
