"""The command line. Commands import what they need when they run, so that `--help` answers at once."""

import os
import sys
from contextlib import suppress
from typing import Annotated

import typer

from tabwright.cli.clean import clean
from tabwright.cli.cluster import cluster
from tabwright.cli.compare import compare
from tabwright.cli.explain import explain
from tabwright.cli.export import export
from tabwright.cli.flags import with_imports
from tabwright.cli.labels import labels
from tabwright.cli.monitor import monitor
from tabwright.cli.outcomes import outcomes
from tabwright.cli.predict import evaluate, predict
from tabwright.cli.prepare import apply, prepare
from tabwright.cli.process import (
    collect_garbage_seldom,
    ending_as_on_interrupt,
    plain_warnings,
    use_utf8,
    with_sources_apart,
)
from tabwright.cli.profile import profile
from tabwright.cli.refit import refit
from tabwright.cli.serve import serve
from tabwright.cli.terminal import say
from tabwright.cli.train import train
from tabwright.core.errors import OptionError, TabwrightError, UsageError
from tabwright.io.files.inputs import one_job

_INTERRUPTED = 130

app = typer.Typer(
    help="Messy tables in; model-ready data, a strong model and a score you can trust out.",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
)
for command in (
    train,
    predict,
    evaluate,
    monitor,
    refit,
    compare,
    serve,
    clean,
    profile,
    prepare,
    apply,
    export,
    explain,
    outcomes,
    labels,
    cluster,
):
    app.command()(with_imports(command))


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"tabwright {version('tabwright')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 on success, 2 on a wrong call, 128 plus a signal's number, and 1 on any other failure."""
    use_utf8()
    if arguments is None:  # The process is ours.
        collect_garbage_seldom()
    try:
        with ending_as_on_interrupt() as received, plain_warnings(), one_job():
            app(with_sources_apart(sys.argv[1:] if arguments is None else arguments), prog_name="tabwright")
    except SystemExit as stop:
        if stop.code != _INTERRUPTED:
            raise
        with suppress(OSError):  # After SIGHUP, the terminal is gone.
            print("Stopped. Nothing unfinished was written.", file=sys.stderr)
        sys.exit(128 + received[0] if received else _INTERRUPTED)
    except BrokenPipeError:
        # The reader has had enough. Python would complain again when it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (TabwrightError, OSError, MemoryError) as error:
        message = str(error)
        if isinstance(error, OptionError) and not error.owner:
            message = f"--{error.option.replace('_', '-')} {error.problem}"
        say(f"Error: {message or 'Out of memory. Use fewer rows or columns.'}", "red")
        sys.exit(2 if isinstance(error, UsageError) else 1)
