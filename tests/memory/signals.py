"""A job's time limit, as a task queue enforces it."""

import signal
from contextlib import contextmanager


@contextmanager
def time_limit(seconds):
    def expire(number, frame):
        raise TimeoutError("the job took too long")

    previous = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
