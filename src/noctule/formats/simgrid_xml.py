"""The elements of a SimGrid platform file, each with its line, and SimGrid's units."""

import re
from collections.abc import Iterable, Mapping
from math import inf
from typing import NoReturn
from xml.parsers import expat

from noctule.model.errors import InputError

MAX_DEPTH = 60
MAX_TAGS = 3_000_000

_DECIMAL = ("", "k", "M", "G", "T", "P", "E", "Z", "Y")
_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei", "Zi", "Yi")
_WORDS = ("", "kilo", "mega", "giga", "tera", "peta", "exa", "zeta", "yotta")


def _scale(prefixes: Iterable[str], unit: str, base: float, one: float = 1.0) -> dict[str, float]:
    return {prefix + unit: one * base**power for power, prefix in enumerate(prefixes)}


# The first unit of each is the example that an error message gives.
SPEED = {"Gf": 1e9} | _scale(_DECIMAL, "f", 1000) | _scale(_WORDS, "flops", 1000)
TIME = {"us": 1e-6, "ps": 1e-12, "ns": 1e-9, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
TIME |= {"d": 86400.0, "w": 604800.0}
BANDWIDTH = {"MBps": 1e6} | _scale(_DECIMAL, "Bps", 1000) | _scale(_BINARY, "Bps", 1024)
BANDWIDTH |= _scale(_DECIMAL, "bps", 1000, 1 / 8) | _scale(_BINARY, "bps", 1024, 1 / 8)

_QUANTITY = re.compile(r"\s*\+?((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)\s*([^\W\d]*)\s*")
_DOCTYPE = re.compile(r"<!DOCTYPE[^\[<>]*>")
_OLDER_TAGS = {"AS": "zone", "ASroute": "zoneRoute", "bypassASroute": "bypassZoneRoute"}


class Element:
    """One XML element. Its methods read attributes, and raise with the file and the line."""

    __slots__ = ("attributes", "children", "place", "tag")

    def __init__(self, tag: str, attributes: dict[str, str], place: str) -> None:
        self.tag = _OLDER_TAGS.get(tag, tag)
        self.attributes = attributes
        self.place = place
        self.children: list[Element] = []

    def error(self, message: str) -> InputError:
        name = f" {self.attributes['id']!r}" if "id" in self.attributes else ""
        return InputError(f"{self.place}: <{self.tag}>{name}: {message}")

    def text(self, key: str, default: str | None = None) -> str:
        value = self.attributes.get(key, default)
        if value is None:
            raise self.error(f'the attribute {key} is missing; add {key}="...".')
        return value

    def choice(self, key: str, choices: Iterable[str], default: str | None = None) -> str:
        """One of the choices, in any letter case."""
        value = self.text(key, default)
        for choice in choices:
            if choice.lower() == value.strip().lower():
                return choice
        raise self.error(f"{key} {value!r} is unknown; use one of {', '.join(choices)}.")

    def integer(self, key: str, default: int, *, least: int) -> int:
        value = self.text(key, str(default))
        whole = re.fullmatch(r"\s*([0-9]{1,9})(\.0*)?\s*", value)
        if not whole or int(whole[1]) < least:
            raise self.error(f"{key} is {value!r}; give a whole number from {least} up.")
        return int(whole[1])

    def quantity(self, key: str, units: Mapping[str, float], default: str | None = None) -> float:
        return self._convert(key, self.text(key, default) or default or "", units)

    def speeds(self) -> tuple[float, ...]:
        """One for each power state."""
        if "power" in self.attributes:  # its name before version 4 of the format
            self.attributes.setdefault("speed", self.attributes["power"])
        text = self.text("speed")
        if re.search(r"(^|,)\s*[1-9][0-9]*,[0-9]+[a-zA-Z]{2}|(^|,)\s*0,[0-9]+[a-zA-Z]{2}", text):
            raise self.error(
                f"speed {text!r} may hold a decimal comma; write 2.5Gf, or a unit on every state."
            )
        return tuple(self._convert("speed", part, SPEED) for part in text.split(","))

    def properties(self) -> dict[str, str]:
        """Of two with one id, the first counts, as in SimGrid."""
        properties: dict[str, str] = {}
        for prop in (child for child in self.children if child.tag == "prop"):
            properties.setdefault(prop.text("id"), prop.text("value"))
        return properties

    def _convert(self, key: str, text: str, units: Mapping[str, float]) -> float:
        try:
            return parse_quantity(text, units)
        except ValueError as error:
            raise self.error(f"{key} {error}.") from None


def parse_quantity(text: str, units: Mapping[str, float]) -> float:
    """A number with one of the units, or with none.

    >>> parse_quantity("2.5Gf", SPEED), parse_quantity("1KiBps", BANDWIDTH)
    (2500000000.0, 1024.0)
    """
    match = _QUANTITY.fullmatch(text)
    example = f"12.5{next(iter(units))}"
    if match and match[2] and match[2] not in units:
        close = [unit for unit in units if unit.lower() == match[2].lower()]
        cure = " or ".join(close) or f"a unit of SimGrid's, as in {example}"
        raise ValueError(f"{text.strip()!r} has the unknown unit {match[2]!r}; use {cure}")
    value = float(match[1]) * units.get(match[2], 1.0) if match else inf
    if value == inf:
        raise ValueError(f"{text.strip()!r} is not a quantity; write it as {example}")
    return value


def parse_xml(text: str, name: str) -> Element:
    """The outermost element. No DTD is fetched, and no entity is declared or expanded."""
    body = text.lstrip()  # SimGrid allows blank lines before `<?xml`; XML does not
    if not body:
        raise InputError(f"{name}: it is empty; `noctule platform generate` writes a platform.")
    if body.count("<") > MAX_TAGS:
        raise InputError(f"{name}: more than the limit of {MAX_TAGS:,} tags; use <cluster>.")
    skipped = text.count("\n", 0, len(text) - len(body))
    parser = expat.ParserCreate()
    open_elements = [Element("", {}, name)]

    def place() -> str:
        return f"{name}, line {parser.CurrentLineNumber + skipped}"

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = Element(tag, attributes, place())
        if len(open_elements) > MAX_DEPTH:
            raise element.error(f"it is nested more than {MAX_DEPTH} deep; flatten the zones.")
        open_elements[-1].children.append(element)
        open_elements.append(element)

    def refuse_entities(*_: object) -> NoReturn:
        raise InputError(
            f"{place()}: XML entities and declarations are never expanded; write the values out."
        )

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: open_elements.pop()
    parser.StartDoctypeDeclHandler = refuse_entities
    try:
        # Once it has seen the name of a DTD, expat drops an unknown `&entity;` in silence.
        parser.Parse(_DOCTYPE.sub(lambda found: "\n" * found[0].count("\n"), body), True)
    except expat.ExpatError as error:
        if expat.ErrorString(error.code) == expat.errors.XML_ERROR_UNDEFINED_ENTITY:
            refuse_entities()
        raise InputError(
            f"{name}, line {error.lineno + skipped}: not valid XML "
            f"({expat.ErrorString(error.code)}); correct it there."
        ) from None
    return open_elements[0].children[0]
