"""`omc swarm cancel` and `retry` for many runs."""

import pytest
import typer

from godotz.cli.swarm import bulk
from godotz.cli.swarm.commands import _is_bulk, _lifetime
from godotz.clients.kube import KubeApiError
from godotz.runs import commands as run_commands
from tests.unit.controllers.manifests import run, table


class Listed:
    """Refuses to patch the run `locked`, and ends any other at once."""

    def __init__(self, *runs):
        self.runs, self.patched = runs, []

    async def list(self, kind, namespace, labels=""):
        return self.runs

    async def user_name(self):
        return None

    async def merge(self, ref, patch):
        if ref.name == "locked":
            raise KubeApiError(403, "Forbidden", "It is forbidden.")
        self.patched.append(ref.name)
        return had(ref.name, "Cancelled")


def had(name, phase, started=True, **spec):
    return run(name, **spec) | {"status": {"phase": phase} | ({"startedAt": "2026-01-31T09:00:00Z"} if started else {})}


async def test_only_runs_that_can_be_retried_and_have_not_been_are_chosen():
    noted = had("noted", "Failed")
    noted["metadata"]["annotations"] = {"godotz.ai/retried-by": "gone"}
    kube = Listed(
        had("good", "Succeeded"),
        had("going", "Running"),
        had("first", "Failed"),
        had("second", "Failed", retryOf="first"),
        had("stopped", "Cancelled"),
        had("unstarted", "Cancelled", started=False, retryOf="stopped"),
        had("child", "Failed", parent="second"),
        had("trial", "Failed", trial={"case": 0}),
        noted,
    )
    assert [each.name for each in await run_commands.to_retry(kube, "team", "")] == ["second", "stopped"]


async def test_cancel_goes_on_after_a_failure_and_reports_each(capsys):
    kube = Listed(
        had("locked", "Running"), had("old", "Failed"), had("parent", "Running"), had("a", "Running", parent="parent")
    )

    assert not await bulk.cancel(kube, "team", "")

    out, err = capsys.readouterr()
    assert (kube.patched, out.startswith("team/parent: Cancelled")) == (["parent"], True)
    assert err == "error: team/locked: It is forbidden.\n1 of 2 runs could not be cancelled.\n"


@table(
    "arguments",
    {
        "name and all": ("job", True, None, False),
        "all and selector": (None, True, "a=b", False),
        "only all namespaces": (None, False, None, True),
        "empty selector": (None, False, "", False),
    },
)
def test_unclear_choice_of_runs_is_refused(arguments):
    with pytest.raises(typer.BadParameter):
        _is_bulk(*arguments, changes_runs=True)


def test_lifetime_is_seconds_or_a_duration():
    assert [_lifetime(text) for text in ("0", "90", "1d12h")] == [0, 90, 129_600]
    for text in ("-1", "soon", "", "9999999999"):
        with pytest.raises(typer.BadParameter):
            _lifetime(text)
