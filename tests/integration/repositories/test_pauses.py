"""A forge's events in a pause."""

from godotz.pausing.records import Pause, scope_of
from tests.support.in_process.reconciling import NAMESPACE
from tests.unit.controllers.manifests import stored_as


def test_event_is_kept_through_a_pause_and_a_restart_and_nothing_is_posted(runs, project, operator):
    runs.listen()
    operator.apply(stored_as(Pause(about=scope_of(NAMESPACE))))
    issue = runs.labeled()

    assert runs.look() == []
    operator.restart()
    operator.expect("Repository", "app", "Paused")
    assert (runs.look(), project.comments(issue)) == ([], [])
    operator.apply(stored_as(Pause(about=scope_of(NAMESPACE), is_paused=False)))

    assert runs.event(runs.one_run())["number"] == issue.number
