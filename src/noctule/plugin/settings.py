"""Settings: declared once, and the same as a flag, a TOML key and a Python argument."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from math import isfinite
from os.path import isfile
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

from msgspec import Meta, ValidationError, convert

from noctule.model.calendar import Date
from noctule.model.choices import choose_name
from noctule.model.errors import InputError, NoEffectError
from noctule.model.units import parse_bytes, parse_duration

T = TypeVar("T")
_REPEATING = ContextVar("repeating", default=False)


@contextmanager
def as_stored() -> Iterator[None]:
    """Take settings as a stored run had them, even those that a new run would be refused."""
    token = _REPEATING.set(True)
    try:
        yield
    finally:
        _REPEATING.reset(token)


@dataclass(frozen=True, eq=False)
class Setting(Generic[T]):
    """One setting of a run.

    Attributes:
        parse: Turns what the user gave, text or a Python value, into the value that the run uses.
            It raises `ValueError` with the cure. It does not see None, which means the default.
        default: A value that JSON can hold, since the manifest records it. False makes a switch.
        choices: Gives the table of names, for `noctule list`. A function, so that it imports late.
        path: Whether the value may name input files, which are then hashed and sent to workers.
            A suffix says that only such values do: `spf` stays a name beside a file called so.
        serve: Whether it has a meaning when Batsim was started by somebody else.
        keyed: Whether its value is a list of tables, to which a campaign's `NAME.KEY` adds one.
        join: Makes one value of those of a repeated flag. Without it, the last one counts.
    """

    name: str
    parse: Callable[[Any], T]
    default: T
    help: str
    metavar: str = ""
    choices: Callable[[], Mapping[str, object]] | None = None
    path: bool | str | tuple[str, ...] = False
    serve: bool = True
    keyed: bool = False
    join: Callable[[list[str]], object] | None = None

    @property
    def flag(self) -> str:
        return flag_of(self.name)

    def may_be_file(self, value: object) -> bool:
        return self.path if isinstance(self.path, bool) else str(value).endswith(self.path)


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


class Settings:
    """The checked values of one run. `settings[SEED]` has the type that `SEED` declares."""

    def __init__(self, declared: Iterable[Setting[Any]], given: Mapping[str, Any]) -> None:
        self.stored = _REPEATING.get()
        self._declared = list(declared)
        self._raw = {name: value for name, value in given.items() if value is not None}
        self._values: dict[str, Any] = {}
        for setting in self._declared:
            if setting.name in self._raw:
                try:
                    self._values[setting.name] = setting.parse(self._raw[setting.name])
                except (ValueError, TypeError) as error:
                    raise InputError(f"{setting.flag}: {str(error).rstrip('.')}.") from None

    def __getitem__(self, setting: Setting[T]) -> T:
        value: T = self._values.get(setting.name, setting.default)
        return value

    def named(self, name: str) -> Any:
        """What was given for another feature's setting; None if nothing was, or it is absent."""
        return self._values.get(name)

    def choice(self, name: str) -> str:
        """`named`, as a word to look up among the names of policies or orders."""
        return str(self.named(name)).strip().lower()

    def as_given(self, setting: Setting[Any]) -> Any:
        """What the user gave, before it was parsed or replaced."""
        return self._raw.get(setting.name)

    def replace(self, setting: Setting[T], value: T) -> None:
        """For the rest of this run. The manifest keeps what was given."""
        self._values[setting.name] = value

    def given(self, setting: Setting[Any]) -> bool:
        """Whether the setting differs from its default."""
        return bool(self[setting] != setting.default)

    def refuse_idle(self, setting: Setting[Any], why: str, *others: Setting[Any]) -> None:
        """Refuse these settings, if given, as unable to affect the run. `why` follows the flag."""
        if (idle := list(filter(self.given, (setting, *others)))) and not self.stored:
            raise NoEffectError(f"{idle[0].flag} {why}.", *(each.name for each in idle))

    def refuse_without(self, needed: Setting[Any], *others: Setting[Any]) -> None:
        if others and not self.given(needed):
            why = f"has no effect without {needed.flag}; add that"
            self.refuse_idle(others[0], why, *others[1:])

    def files(self) -> Iterator[Path]:
        """The input files that the values name."""
        for setting in self._declared:
            if setting.may_be_file(value := self._raw.get(setting.name)):
                yield from files_in(value)

    def as_json(self) -> dict[str, Any]:
        """Every setting as it was given, with absolute paths: enough to make these again."""
        values = {s: self._raw.get(s.name, s.default) for s in self._declared}
        return {s.name: as_json(value, s.may_be_file(value)) for s, value in values.items()}


def files_in(value: object) -> list[Path]:
    values = value if isinstance(value, list | tuple) else [value]
    return [Path(v).resolve() for v in values if isinstance(v, str | Path) and isfile(v)]


def as_json(value: Any, path: bool = False) -> Any:
    """A Python object, which cannot be made again from JSON, becomes `{"object": its name}`."""
    if isinstance(value, list | tuple):
        return [as_json(item, path) for item in value]
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, str | Path):
        return str(Path(value).resolve() if path and isfile(value) else value)
    if hasattr(value, "item") and hasattr(value, "tolist"):
        return as_json(value.tolist())
    if value is None or isinstance(value, bool | int | float):
        return str(value) if isinstance(value, float) and not isfinite(value) else value
    return {"object": getattr(value, "__qualname__", type(value).__qualname__)}


# Parsers


def _checked(kind: Any, wanted: str) -> Callable[[Any], Any]:
    def parse(value: Any) -> Any:
        plain = value.item() if hasattr(value, "item") else value  # numpy's scalars
        try:
            if kind is not bool and isinstance(plain, str):
                plain = int(plain) if plain.strip().lstrip("+-").isdecimal() else float(plain)
            return convert(plain, kind, strict=False)
        except (ValidationError, ValueError):
            raise ValueError(f"{value!r} is not {wanted}") from None

    return parse


_LARGE = 1e300
switch: Callable[[Any], bool] = _checked(bool, "true or false")
natural: Callable[[Any], int] = _checked(Annotated[int, Meta(ge=0)], "a whole number from 0 up")
count: Callable[[Any], int] = _checked(Annotated[int, Meta(ge=1)], "a whole number from 1 up")
number: Callable[[Any], float] = _checked(Annotated[float, Meta(ge=-_LARGE, le=_LARGE)], "a number")
positive: Callable[[Any], float] = _checked(
    Annotated[float, Meta(gt=0, le=_LARGE)], "a number above 0"
)
non_negative: Callable[[Any], float] = _checked(
    Annotated[float, Meta(ge=0, le=_LARGE)], "a number from 0 up"
)
share: Callable[[Any], float] = _checked(Annotated[float, Meta(ge=0, le=1)], "a number from 0 to 1")
duration = parse_duration


def positive_duration(value: Any) -> float:
    if not (seconds := parse_duration(value)):
        raise ValueError("the duration must be above 0")
    return seconds


def bandwidth(value: Any) -> float:
    if not (rate := parse_bytes(value)):
        raise ValueError("a bandwidth of zero moves nothing; give one above 0, such as 10GB/s")
    return rate


def percent(value: Any) -> Any:
    """`5%` as 0.05, and anything else as it is, for another parser to check."""
    text = str(value).strip()
    return number(text[:-1]) / 100 if text.endswith("%") else value


def share_or_percent(value: Any) -> float:
    return share(percent(value))


def date(value: Any) -> Date:
    from noctule.formats.cells import parse_date

    text = str(value).strip()
    try:
        return parse_date(text[:100])
    except ValueError as error:
        raise ValueError(f"{text[:60]!r} {error}") from None


def parts(value: Any) -> list[Any]:
    """The values of `A,B`, of `A..B` or of a list."""
    found = value.replace("..", ",").split(",") if isinstance(value, str) else value
    return list(found) if isinstance(found, list | tuple) else [found]


def anything(value: Any) -> Any:
    """For a setting whose feature reads the value itself."""
    return value


def or_off(parse: Callable[[Any], T]) -> Callable[[Any], T | None]:
    """`off` leaves a feature out, for a campaign's grid: TOML has no empty value."""
    return lambda value: None if str(value).strip().lower() == "off" else parse(value)


def one_of(what: str, table: Callable[[], Mapping[str, object]]) -> Callable[[Any], str]:
    """A parser that gives the table's own spelling of a name."""
    return lambda value: choose_name(what, str(value), table())
