"""What tests of any kind may need."""

import time


def wait_until(condition, timeout=60, interval=0.2, what=None):
    """Return the first true value of `condition()`, or fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout} s for {what or condition.__qualname__}")
        time.sleep(interval)
    return value
