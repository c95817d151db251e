import threading
import time


def eventually(probe, timeout=45):
    """Returns the probe's first true result. A failed assertion inside it counts as "not yet"."""
    deadline, pause = time.monotonic() + timeout, threading.Event()
    while True:
        try:
            result = probe()
            assert result, f"still {result!r} after {timeout} s"
        except AssertionError:
            if time.monotonic() > deadline:
                raise
            pause.wait(0.03)
        else:
            return result
