"""What commands share: options, their checking, and a flag for every setting of a run."""

from collections.abc import Callable, Collection
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from typer.core import TyperCommand

from noctule.cli.flags import split_settings
from noctule.formats.writing import check_folder, spare_inputs
from noctule.model.errors import InputError, as_input_error
from noctule.model.units import parse_duration

if TYPE_CHECKING:
    from noctule.plugin.settings import Setting

Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of the table.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace its own earlier output.")]
Out = Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The folder to write.")]
OptionalOut = Annotated[
    Path | None, typer.Option("--out", "-o", metavar="DIR", help="The folder to write.")
]
Command = Callable[..., None]
T = TypeVar("T")


def option(metavar: str, meaning: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=meaning)


def parsed(flag: str, parse: Callable[[str], T], text: str) -> T:
    """The value of a flag, or an error that names it."""
    with as_input_error(flag):
        return parse(text)


def seconds(flag: str, text: str) -> float:
    return parsed(flag, parse_duration, text)


def check_page_folder(out: Path | None, overwrite: bool, command: str, *inputs: object) -> None:
    """Refuse an `--out` that is taken before the work, and not after it."""
    if out is not None:
        spare_inputs((name for name in inputs if isinstance(name, str | Path)), out)
        check_folder(out, command, overwrite=overwrite)


class _SettingsCommand(TyperCommand):
    """Takes the settings out of the arguments, and lists them in the help by family.

    They are not declared to Typer, since the policy's own arguments are only known once it loads.
    """

    omitted: Collection[str] = ()

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        own = {flag: param for param in self.get_params(ctx) for flag in param.opts}
        switches = {flag for flag, param in own.items() if getattr(param, "is_flag", False)}
        rest, ctx.meta["settings"] = split_settings(args, own, switches)
        for name in self.omitted:
            if name in ctx.meta["settings"]:
                flag = "--" + name.replace("_", "-")
                raise InputError(f"{flag} does not apply to {ctx.command_path}; leave it out.")
        return super().parse_args(ctx, rest)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        from noctule.simulation.catalogue import sections

        for title, settings in sections().items():
            rows = [
                (f"{s.flag} {s.metavar}".strip(), help_of(s))
                for s in settings
                if s.name not in self.omitted
            ]
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)
        formatter.write_paragraph()
        others = "Any other flag is an argument of the policy's constructor. "
        formatter.write_text(
            f"{others * ('policy' not in self.omitted)}Durations take units, as in 90, 60m or 10y. "
            "`noctule list` shows the names to choose from."
        )


def with_settings(
    omit: Callable[[Any], bool] = lambda setting: False,
) -> Callable[[Command], Command]:
    """Give a command the flags of a run, which it receives as the dict `settings`."""
    from noctule.simulation.catalogue import all_settings

    omitted = {"workload", *(name for name, setting in all_settings().items() if omit(setting))}

    def decorate(function: Command) -> Command:
        @wraps(function)
        def command(context: typer.Context, **own: Any) -> None:
            function(settings=context.meta["settings"], **own)

        kept = [p for name, p in signature(function).parameters.items() if name != "settings"]
        context = Parameter("context", Parameter.POSITIONAL_OR_KEYWORD, annotation=typer.Context)
        vars(command).update(
            __signature__=signature(function).replace(parameters=[context, *kept]),
            typer_options={"cls": type("Command", (_SettingsCommand,), {"omitted": omitted})},
        )
        command.__annotations__ = {p.name: p.annotation for p in (context, *kept)}
        return command

    return decorate


def help_of(setting: "Setting[Any]") -> str:
    if (value := setting.default) is None or value is False:
        return setting.help
    return f"{setting.help} Default: {value:{'g' if isinstance(value, float) else ''}}."
