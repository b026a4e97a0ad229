"""The `toposieve` command. Each subcommand is a thin call of one public function."""

import atexit
import gc
import logging
import pkgutil
import sys
from importlib import import_module
from io import TextIOWrapper

import typer

from toposieve.cli import commands
from toposieve.errors import InputError

_INTERRUPTED = 130  # the exit status after Ctrl-C
_OBJECTS_BETWEEN_COLLECTIONS = 10_000

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def _about() -> None:
    """Which submodels of an ODE model fit the data, and which mechanisms the data need."""


for _module in pkgutil.iter_modules(commands.__path__):
    app.command(_module.name)(import_module(f"{commands.__name__}.{_module.name}").command)


class _ToStandardError(logging.Handler):
    """Looks the stream up each time, as a progress bar swaps it to keep messages above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


def main() -> None:
    # Searching the libraries for garbage, as they load and at the end, is a quarter of a short run.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # Where output is redirected on Windows, its encoding would have no χ.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    notices = logging.getLogger("toposieve")
    notices.addHandler(_ToStandardError())
    notices.setLevel(logging.INFO)
    notices.propagate = False
    try:
        app()
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(error, file=sys.stderr)
        sys.exit(1)
    except SystemExit as ending:
        if ending.code == _INTERRUPTED:
            print("Interrupted.", file=sys.stderr)
        raise
