"""From the words of a command line to the call of a command, with argparse.

A command is a function. Its docstring is its help, the defaults of its parameters come from
`options`, and it may return an exit status. A group is a module whose `COMMANDS` names its own
functions, or submodules. Only the command that is asked for is imported.
"""

from argparse import ArgumentParser, HelpFormatter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from inspect import getdoc, signature
from types import ModuleType
from typing import Any, NoReturn

from noctule import cli
from noctule.cli.options import Option, RunSettings, help_of
from noctule.model.choices import suggestion
from noctule.model.errors import InputError
from noctule.model.version import VERSION

Command = Callable[..., int | None]


def execute(words: Sequence[str], group: ModuleType = cli, name: str = "noctule") -> int:
    """Run the command that the words name, and give its exit status."""
    if not words or words[0].startswith("-"):
        return _explain_group(words, group, name)
    if (word := words[0]) not in group.COMMANDS:
        hint = suggestion(word, group.COMMANDS)
        Parser(name).error(f"there is no command {word!r}", hint)
    if isinstance(found := member(group, word), ModuleType):
        return execute(words[1:], found, f"{name} {word}")
    return found(**CommandParser(f"{name} {word}", found).read(words[1:])) or 0


def member(group: ModuleType, name: str) -> Command | ModuleType:
    try:
        found = getattr(group, name, None) or import_module(f"{group.__name__}.{name}")
    except ModuleNotFoundError as error:
        if str(error.name).rpartition(".")[0] != "noctule.features":
            raise
        raise InputError(f"{name} needs {error.name}, which this copy of Noctule lacks.") from None
    return getattr(found, "command", found)


def _explain_group(words: Sequence[str], group: ModuleType, name: str) -> int:
    parser = Parser(name, description=group.__doc__)
    parser.add_argument("--version", action="version", version=f"noctule {VERSION}")
    if "--version" not in words:
        commands = parser.add_subparsers(title="commands", metavar="COMMAND")
        for word in group.COMMANDS:
            with suppress(InputError):  # a command goes with its feature
                summary = (getdoc(member(group, word)) or "").partition("\n")[0]
                commands.add_parser(word, help=_literal(summary))
    parser.parse_args(words)
    parser.exit(2, parser.format_help())


class Parser(ArgumentParser):
    """A mistake on the command line is bad input like any other."""

    def __init__(self, prog: str, **options: Any) -> None:
        layout = partial(HelpFormatter, max_help_position=34, width=100)
        super().__init__(prog, formatter_class=layout, **options)

    def error(self, message: str, hint: str = "") -> NoReturn:
        raise InputError(f"{message}.{hint} See {self.prog} --help.")


class CommandParser(Parser):
    """The parser that a command's signature describes."""

    def __init__(self, prog: str, command: Command) -> None:
        super().__init__(prog, description=getdoc(command), allow_abbrev=False)
        self._options: dict[str, Option] = {}
        self._settings: RunSettings | None = None
        self._takes_value = {"-h": False, "--help": False}
        usage = ["%(prog)s [OPTIONS]"]
        for name, parameter in signature(command).parameters.items():
            if isinstance(parameter.default, RunSettings):
                self._settings = parameter.default
                continue
            option = self._options[name] = parameter.default.bound(name, parameter.annotation)
            how: dict[str, Any] = {"help": _literal(help_of(option)), "metavar": option.metavar}
            if option.positional:
                nargs = "+" if option.repeated else None if option.required else "?"
                self.add_argument(name, nargs=nargs, **how)
                usage.append(option.metavar if option.required else f"[{option.metavar}]")
            elif option.default is False:
                self.add_argument(*option.flags, dest=name, action="store_true", help=how["help"])
            else:
                how |= {"action": "append" if option.repeated else "store", "dest": name}
                self.add_argument(*option.flags, required=option.required, **how)
                usage += [f"{option.flags[0]} {_literal(option.metavar)}"] * option.required
            self._takes_value |= dict.fromkeys(option.flags, option.default is not False)
        self.usage = " ".join(usage)

    def read(self, words: Sequence[str]) -> dict[str, Any]:
        """The command's arguments."""
        own, settings = self._sort(words)
        given = vars(self.parse_args(own))
        values = {name: option.value(given[name]) for name, option in self._options.items()}
        if declared := self._settings:
            values["settings"] = {name: declared.joined(name, v) for name, v in settings.items()}
        return values

    def _sort(self, words: Sequence[str]) -> tuple[list[str], dict[str, list[Any]]]:
        """Take out the settings of a run: a policy's own are only known once it has loaded.

        Each other flag is joined to its value and the files go last, since argparse refuses a
        value such as -10%, and files on both sides of a flag.
        """
        flags, files, pending = [], [], list(words)
        settings: dict[str, list[Any]] = {}
        while pending and (word := pending.pop(0)) != "--":
            flag, equals, value = word.partition("=")
            if self._settings and flag.startswith("--") and flag not in self._takes_value:
                name = flag[2:].replace("-", "_")
                self._settings.check(name, self.prog)
                given = value if equals else self._settings.take_value(name, pending)
                settings.setdefault(name, []).append(given)
            elif self._takes_value.get(word) and pending:
                flags.append(f"{word}={pending.pop(0)}")
            elif flag.startswith("--") and flag not in self._takes_value:
                self.error(f"there is no option {flag}", suggestion(flag, self._takes_value))
            elif word.startswith("-") and word != "-":
                flags.append(word)
            else:
                files.append(word)
        files += pending
        return [*flags, *["--"] * bool(files), *files], settings

    def format_help(self) -> str:
        if self._settings:
            self.epilog = self._settings.remark()
            for title, settings in self._settings.sections().items():
                add = self.add_argument_group(title).add_argument
                for each in settings:
                    how: Any = (
                        {"metavar": each.metavar} if each.metavar else {"action": "store_true"}
                    )
                    add(each.flag, help=_literal(help_of(each)), **how)
        return super().format_help()


def _literal(text: str) -> str:
    return text.replace("%", "%%")
