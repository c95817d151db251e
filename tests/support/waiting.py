import threading
import time
from concurrent.futures import ThreadPoolExecutor

# Only a failing test waits so long, and a shared machine can be several times slower than its best.
PATIENCE = 90


def eventually(probe, timeout=PATIENCE, interval=None):
    """Returns the probe's first true result. A failed assertion inside it counts as "not yet"."""
    began, pause = time.monotonic(), threading.Event()
    while True:
        try:
            result = probe()
            assert result, f"still {result!r} after {timeout} s"
        except AssertionError:
            if (waited := time.monotonic() - began) > timeout:
                raise
            pause.wait(interval or min(0.03 + waited / 20, 0.2))  # asking costs the machine, too
        else:
            return result


def at_once(number, call):
    """`call` gets the number of its thread."""
    with ThreadPoolExecutor(number) as pool:
        return list(pool.map(call, range(number)))
