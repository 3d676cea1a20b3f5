"""`noctule`: finds the command, and turns errors into one message and an exit status."""

import gc
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from traceback import extract_tb
from typing import Annotated, NoReturn

import typer

from noctule.model.errors import DecisionError, InputError, NoctuleError
from noctule.model.version import VERSION

COMMANDS = (
    *("demo", "run", "serve", "report", "explain", "rerun", "campaign"),
    *("workload", "platform", "advise", "list"),
)
"""Each is a module of this package with a function `command`, or a Typer `app` of subcommands.
A function that takes the settings of a run is wrapped by `options.with_settings`."""


def main() -> None:
    run_guarded("noctule", lambda: build_app(sys.argv[1:])(prog_name="noctule"))


def build_app(arguments: Sequence[str] = ()) -> typer.Typer:
    """Only the command that is asked for is imported."""
    app = new_app()
    app.callback()(_root)
    add_commands(app, __package__, [name for name in COMMANDS if name in arguments[:1]] or COMMANDS)
    return app


def new_app(description: str | None = None) -> typer.Typer:
    return typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )


def add_commands(app: typer.Typer, package: str, names: Sequence[str]) -> None:
    for name in names:
        try:
            module = import_module(f"{package}.{name}")
        except ModuleNotFoundError as error:  # TEMPORARY while commands are landing
            if error.name != f"{package}.{name}":
                raise
            continue
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            options: Mapping[str, object] = getattr(module.command, "typer_options", {})
            app.command(name, **options)(module.command)  # type: ignore[arg-type]


def run_guarded(program: str, action: Callable[[], object]) -> None:
    """Bad input exits 2, a failed run 1. A kill unwinds as Ctrl-C does, so that we clean up."""
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) is signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    try:
        action()
    except DecisionError as error:
        _fail(program, f"{_users_line(error)}{error}", 1)
    except NoctuleError as error:
        _fail(program, str(error), 2 if isinstance(error, InputError) else 1)
    finally:
        gc.freeze()  # the process is about to end: freeing a run's objects would only cost time


def _users_line(error: DecisionError) -> str:
    """Where in the user's scheduler the decision was made."""
    package = str(Path(__file__).parent.parent)
    frames = extract_tb(error.__traceback__)
    outside = [i for i, frame in enumerate(frames) if not frame.filename.startswith(package)]
    if not outside or not any("dispatcher" in f.filename for f in frames[: outside[-1]]):
        return ""
    return f"{frames[outside[-1]].filename}, line {frames[outside[-1]].lineno}: "


def _fail(program: str, message: str, status: int) -> NoReturn:
    from noctule.cli.output import printable

    print(f"{program}: {printable(message)}", file=sys.stderr)
    sys.exit(status)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"noctule {VERSION}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    """A scheduler toolkit for the Batsim HPC simulator. Start with: noctule demo"""
