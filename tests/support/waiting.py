import time


def wait_for(condition, timeout=30, *, interval=0.02, message=None):
    """Returns the first truthy value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{message or 'not true'} after {timeout} s"
        time.sleep(interval)
    return value
