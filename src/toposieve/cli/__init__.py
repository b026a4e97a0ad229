"""The `toposieve` command. Each subcommand is a thin call into `toposieve.api`."""

import logging
import pkgutil
import sys
from importlib import import_module

import typer

from toposieve.cli import commands
from toposieve.errors import InputError

_INTERRUPTED = 130  # the exit status after Ctrl-C

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def _about() -> None:
    """Which submodels of an ODE model fit the data, and which mechanisms the data need."""


for _module in pkgutil.iter_modules(commands.__path__):
    app.command(_module.name)(import_module(f"{commands.__name__}.{_module.name}").command)


def main() -> None:
    notices = logging.getLogger("toposieve")
    notices.addHandler(logging.StreamHandler())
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
