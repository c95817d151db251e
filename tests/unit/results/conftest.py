import pytest

from godotz.audit.database import migrate
from godotz.audit.trail import Trail
from tests.unit.controllers.conftest import _redis_url, operator, people  # noqa: F401


@pytest.fixture
def trail(tmp_path):
    trail = Trail(f"sqlite:///{tmp_path}/audit.db")
    migrate(trail.engine)
    yield trail
    trail.engine.dispose()
