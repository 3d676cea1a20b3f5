"""What a command declares as the defaults of its parameters.

    def command(log: Path = argument("LOG", "A log."), tau: float = option("T", "...", duration)):

The annotation tells the rest: a `list` may be repeated, and a value is required unless it has a
default or may be None. The command receives values that are already parsed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

from msgspec import Struct

from noctule.formats.writing import check_folder, spare_inputs
from noctule.model.errors import InputError
from noctule.plugin.settings import Setting, flag_of, natural, number
from noctule.simulation import catalogue

_COMMON = (
    *("nodes", "platform", "policy", "order", "predictor"),
    *("partition", "since", "until", "seed", "backend"),
)
_PYTHON_ONLY = ("progress", "tell", "endpoint")
"""Arguments of `simulate` and `serve`, for which a flag must not pass."""
_PARSERS: dict[Any, Callable[[str], Any]] = {Path: Path, int: natural, float: number}


@dataclass(frozen=True)
class Option:
    metavar: str
    help: str
    parse: Callable[[str], Any] | None = None
    default: Any = None
    """As the user would write it. False makes a switch."""
    flags: Sequence[str] = ()
    positional: bool = False
    repeated: bool = False
    required: bool = False

    def bound(self, name: str, annotation: Any) -> "Option":
        """With what follows from the name and the annotation of its parameter."""
        kind, *others = get_args(annotation) if isinstance(annotation, UnionType) else [annotation]
        repeated = get_origin(kind) is list and self.parse is None
        return replace(
            self,
            parse=self.parse or _PARSERS.get(get_args(kind)[0] if repeated else kind, str),
            flags=() if self.positional else self.flags or [flag_of(name)],
            repeated=repeated,
            required=self.default is None and NoneType not in others,
        )

    def value(self, given: Any) -> Any:
        given = self.default if given is None else given
        if given is None or self.default is False or self.parse is None:
            return given
        try:
            return list(map(self.parse, given)) if self.repeated else self.parse(given)
        except ValueError as error:
            place = self.flags[0] if self.flags else self.metavar
            raise InputError(f"{place}: {str(error).rstrip('.')}.") from None


def option(
    metavar: str,
    meaning: str,
    parse: Callable[[str], Any] | None = None,
    default: str | None = None,
    flags: Sequence[str] = (),
) -> Any:
    """A flag with a value. It is named after its parameter, unless `flags` are given."""
    return Option(metavar, meaning, parse, default, flags)


def switch(meaning: str) -> Any:
    return Option("", meaning, default=False)


def argument(metavar: str, meaning: str) -> Any:
    return Option(metavar, meaning, positional=True)


def output(metavar: str, meaning: str, default: str | None = None) -> Any:
    return option(metavar, meaning, default=default, flags=("--out", "-o"))


def each(parse: Callable[[str], Any], separator: str = ",") -> Callable[[str], list[Any]]:
    return lambda text: [parse(part) for part in text.split(separator)]


def up_to(most: int, least: int = 1) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.strip().isdecimal() and least <= int(text) <= most):
            raise ValueError(f"{text} is out of range; give a number from {least} to {most:,}")
        return int(text)

    return parse


JSON = switch("Print JSON in place of the table.")
OVERWRITE = switch("Replace its own earlier output.")
OUT = output("DIR", "The folder to write.")


def help_of(declared: Setting[Any] | Option) -> str:
    if (value := declared.default) in (None, "") or value is False:
        return declared.help
    return f"{declared.help} Default: {value:{'g' if isinstance(value, float) else ''}}."


def check_page_folder(out: Path | None, overwrite: bool, command: str, *inputs: object) -> None:
    """Refuse an `--out` that is taken before the work, and not after it."""
    if out is not None:
        spare_inputs((name for name in inputs if isinstance(name, str | Path)), out)
        check_folder(out, command, overwrite=overwrite)


class RunSettings(Struct, frozen=True):
    applies: Callable[[Setting[Any]], bool]

    def takes(self, setting: Setting[Any]) -> bool:
        return setting.name != "workload" and self.applies(setting)

    def sections(self) -> dict[str, list[Setting[Any]]]:
        """The common settings come first, and leave their own sections."""
        common = [catalogue.all_settings()[name] for name in _COMMON]
        rest = {
            title: [setting for setting in own if setting not in common]
            for title, own in catalogue.sections().items()
        }
        every = {"Common settings": common, **rest}
        return {title: list(filter(self.takes, own)) for title, own in every.items()}

    def check(self, name: str, command: str) -> None:
        if name in _PYTHON_ONLY:
            raise InputError(f"there is no setting {flag_of(name)}; leave it out.")
        if name in ("out", "overwrite"):  # a command that writes declares them itself
            raise InputError(f"{command} writes no files; leave out {flag_of(name)}.")
        if (setting := catalogue.all_settings().get(name)) and not self.takes(setting):
            raise InputError(f"{setting.flag} does not apply to {command}; leave it out.")

    def joined(self, name: str, values: list[Any]) -> object:
        """The value of a flag that was given once or more."""
        setting = catalogue.all_settings().get(name)
        return setting.join(values) if setting and setting.join and values[1:] else values[-1]

    def take_value(self, name: str, pending: list[str]) -> str | bool:
        """The next word, or True for a switch. A flag that no feature declares may be either."""
        setting = catalogue.all_settings().get(name)
        if setting and setting.default is False:
            return True
        if pending and not pending[0].startswith("--"):
            return pending.pop(0)
        if setting:
            raise InputError(f"{setting.flag} needs a value: {setting.flag} {setting.metavar}.")
        return True

    def remark(self) -> str:
        others = "Any other flag is an argument of the policy's constructor. "
        return others * self.takes(catalogue.all_settings()["policy"]) + (
            "Durations take units, as in 90, 60m or 10y. `noctule list` shows the names to choose "
            "from."
        )


def run_settings(applies: Callable[[Setting[Any]], bool] = lambda setting: True) -> Any:
    """For the parameter `settings`: a flag for each setting that applies, in a dict as typed."""
    return RunSettings(applies)
