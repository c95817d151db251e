from tests.unit.controllers.conftest import _redis_url, operator, people  # noqa: F401
