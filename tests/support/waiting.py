import threading
import time


def eventually(probe, timeout=45, interval=0.03):
    """Returns the probe's first true result. A failed assertion inside it counts as "not yet"."""
    deadline, pause = time.monotonic() + timeout, threading.Event()
    while True:
        try:
            result = probe()
            assert result, f"still {result!r} after {timeout} s"
        except AssertionError:
            if time.monotonic() > deadline:
                raise
            pause.wait(interval)
        else:
            return result
