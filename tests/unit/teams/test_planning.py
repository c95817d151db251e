"""What a plan refuses, and what it says that it cannot see."""

import pytest

from godotz.cli.validate import read
from godotz.clients.kube import KubeApiError
from godotz.controllers.services.team_reports import TeamReports
from godotz.errors import StalledError
from godotz.files.writer import to_yaml
from godotz.preview import planning
from tests.support.cluster import manifest
from tests.support.in_process.reconciling import NAMESPACE
from tests.unit.controllers.manifests import key, route, swarm

NEW = [manifest("Namespace", "new"), manifest("VirtualKey", "default", {"budget": {"usd": 1}}, "new")]


@pytest.fixture
def plan(operator, tmp_path):
    operator.apply(manifest("Namespace", NAMESPACE), key(), route())

    def plan(*objects, source=None, namespace="default"):
        (path := tmp_path / "all.yaml").write_text(to_yaml(objects))
        return operator.run(planning.plan(operator.kube, lambda it: read([path], it), namespace, ".", source))

    return plan


@pytest.fixture
def confine(operator, monkeypatch):
    """From then on, lists are answered as for a role that is bound in the team's namespace."""
    listed = operator.kube.list

    async def only_own(kind, namespace="", labels=""):
        if namespace != NAMESPACE:
            raise KubeApiError(403, "Forbidden", "forbidden")
        return await listed(kind, namespace, labels)

    return lambda: monkeypatch.setattr(operator.kube, "list", only_own)


def test_namespace_that_only_the_files_have_fails_unless_something_else_applies_them(operator, plan):
    operator.apply(manifest("GitSource", "all", {"url": "/all", "suspend": True}))

    for objects, source in ((NEW, None), ([*NEW, key()], "all"), ([NEW[1], key()], "all")):
        with pytest.raises(StalledError, match="there is no namespace 'new'"):
            plan(*objects, source=source)
    for objects in ([*NEW, key()], [NEW[1], key()], [NEW[1]]):
        assert "there is no namespace 'new'" in plan(*objects)["warnings"][-1]
    operator.apply(NEW[0])
    assert [each["action"] for each in plan(*NEW, source="all")["objects"]] == ["create"]


def test_object_without_a_namespace_goes_where_the_source_would_put_it(operator, plan):
    operator.apply(manifest("GitSource", "own", {"url": "/own", "namespaces": [NAMESPACE], "suspend": True}))

    with pytest.raises(StalledError, match="in place of 'default'"):
        plan(manifest("VirtualKey", "other", {"budget": {"usd": 1}}), source="own", namespace=NAMESPACE)


def test_team_gets_the_plan_of_an_administrator_also_for_a_deleted_swarm_that_has_run(operator, plan, confine):
    operator.apply(swarm())
    operator.delete("Swarm", "job")
    operator.run(TeamReports(operator.kube.cache, operator.backends).publish())
    whole = plan(swarm(), swarm(name="other"))

    confine()

    assert plan(swarm(), swarm(name="other")) == whole
    assert [each["name"] for each in whole["runs"]] == ["other"]


def test_team_is_told_what_is_not_checked(plan, confine):
    confine()

    planned = plan(swarm(), route("more"), NEW[1])

    assert [each["name"] for each in planned["objects"]] == ["job"]
    told = ("create configmap godotz-report", "ModelRoute 'more' is left out", "VirtualKey 'new/default' is left out")
    assert all(words in line for words, line in zip(told, planned["unchecked"], strict=True))
    with pytest.raises(StalledError, match="Name your namespace"):
        plan(NEW[1])
