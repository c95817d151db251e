import threading
import time
from concurrent.futures import ThreadPoolExecutor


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


def at_once(number, call):
    """`call` gets the number of its thread."""
    with ThreadPoolExecutor(number) as pool:
        return list(pool.map(call, range(number)))
