"""Each kind of process in a workspace is frozen by a pause, and goes on where it was."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.sleepers import Sleeper


def test_set_up_service_and_tool_call_are_frozen_and_run_once(origin, start):
    origin.push({"README": "Hello"})
    set_up, service, call = Sleeper(), Sleeper(), Sleeper()
    late = {"name": "late", "cmd": f"{service.cmd}; echo service >> /tmp/ran", "ready": "test -s /tmp/ran"}
    run = start({"setup": f"{set_up.cmd}; echo set-up >> ran", "services": [late]})

    with ThreadPoolExecutor() as pool:
        results = pool.submit(run.tool_calls, ("shell", {"command": f"{call.cmd}; cat ran /tmp/ran"}))
        for sleeper in (set_up, service, call):
            sleeper.wait_until_started()
            run.pause()
            try:
                sleeper.wait_until_frozen()
            finally:
                run.pause(False)
                sleeper.wake()

    assert "set-up\nservice\n" in results.result()[0]
