"""The commands of `noctule`, as a Typer application."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from noctule.cli.output import interrupted
from noctule.model.errors import shortened
from noctule.model.version import VERSION

COMMANDS = (
    *("demo", "run", "serve", "report", "explain", "rerun", "campaign"),
    *("workload", "platform", "advise", "list"),
)
"""Each is a module of this package with a function `command`, or a Typer `app` of subcommands.
A function that takes the settings of a run is wrapped by `options.with_settings`."""


class _Commands(TyperGroup):
    def make_context(self, *arguments: Any, **options: Any) -> Any:
        with _brief():
            return super().make_context(*arguments, **options)

    def invoke(self, ctx: Any) -> Any:
        with _brief():
            return super().invoke(ctx)


@contextmanager
def _brief() -> Iterator[None]:
    """Left to itself, Typer answers Ctrl-C with silence, and echoes a wrong argument whole."""
    try:
        yield
    except KeyboardInterrupt:
        raise typer.Exit(interrupted()) from None
    except Exception as error:  # its usage errors have no public base class
        if hasattr(error, "format_message") and hasattr(error, "message"):
            error.message = shortened(error.message)
        raise


def build_app(arguments: Sequence[str] = ()) -> typer.Typer:
    """Only the command that is asked for is imported."""
    app = new_app()
    app.callback()(_root)
    add_commands(app, __package__, [name for name in COMMANDS if name in arguments[:1]] or COMMANDS)
    return app


def new_app(description: str | None = None) -> typer.Typer:
    return typer.Typer(
        cls=_Commands,
        help=description,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )


def add_commands(app: typer.Typer, package: str, names: Sequence[str]) -> None:
    for name in names:
        module = import_module(f"{package}.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            options: Mapping[str, object] = getattr(module.command, "typer_options", {})
            app.command(name, **options)(module.command)  # type: ignore[arg-type]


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
