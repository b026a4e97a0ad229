"""A progress bar on a terminal; elsewhere, a line in the log now and then."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from toposieve.runs.search import Progress

_SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress_display() -> Iterator[Callable[[Progress], None]]:
    console = Console(stderr=True)
    shown = console.is_terminal or console.is_jupyter
    last_line = time.monotonic()

    def show(now: Progress) -> None:
        nonlocal last_line
        bar.update(task, description=now.stage, completed=now.done, total=now.total)
        if not shown and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            share = f": {now.done / now.total:.0%}" if now.total else ""
            logging.getLogger("toposieve").info("%s%s", now.stage, share)

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=console, transient=True, disable=not shown) as bar:
        task = bar.add_task("Starting", total=None)
        yield show
