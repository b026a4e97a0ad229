"""When a search must stop for a job to keep its time limit."""

import math
import time

_CLOSING_SHARE, _MOST_CLOSING_SECONDS = 0.1, 10  # kept back for writing the results


class Countdown(float):
    """A time limit in seconds that runs from when it was made, so that start-up counts."""

    def __init__(self, _: float) -> None:
        self.started = time.monotonic()


def _started_at(time_limit: float | None) -> float:
    return time_limit.started if isinstance(time_limit, Countdown) else time.monotonic()


def search_deadline(time_limit: float | None) -> float:
    """On the monotonic clock. However slow the start, half of the limit is left for searching."""
    if time_limit is None:
        return math.inf
    closing = min(_CLOSING_SHARE * time_limit, _MOST_CLOSING_SECONDS)
    return max(_started_at(time_limit) + time_limit - closing, time.monotonic() + time_limit / 2)


def seconds_until(deadline: float) -> float | None:
    """As a timeout; None for one that is too far off to wait for."""
    left = deadline - time.monotonic()
    return max(left, 0) if left < 1e9 else None
