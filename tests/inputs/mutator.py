"""Seeded damage to a valid input. The same seed gives the same bytes."""

import json
import re

_NUMBERS = ["0", "-1", "-0", "0.5", "7", "1e-320", "1e11", "1e18", "1e300", "1e308", "1e999"]
_NUMBERS += [*"1234"] * 3
_NUMBERS += ["nan", "inf", "-inf", "2147483648", "9" * 19, "9" * 400, "9" * 5000, "²", "٣"]
_NUMBERS += ["", "1,5", "1_0", "0-99999999999", "5-2", "1:1:1", "9999-99-99", "0001-01-01"]
_PIECES = [*"\"',;|\t\n\r\0 #()[]{}<>=%\\-.:!é\u2028\ufeff", "\\ud800", "[" * 3000, "true", "null"]
_VALUES = [None, True, -1, 0, 1, 0.5, 2**31, 2**63, 1e18, 1e300, 1e308, "", "x", "nan", "²"]
_VALUES += ["0-99999999999", "9" * 5000, "w0!1", "a\0b", [], [[]], [0], ["x"], {}, {"a": {}}]
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e\d+)?")
_WORD = re.compile(r'"[^"\n]*"|[A-Za-z_]+')


def mutate(text, draw):
    """One to three changes, to values more often than to the syntax."""
    for _ in range(draw.choice([1, 1, 1, 2, 3])):
        text = draw.choice(_CHANGES)(text, draw) if text else text
    return text.encode() if draw.random() < 0.99 else text.encode().replace(b"a", b"\xff", 1)


def _replace(pattern, text, draw, new):
    found = list(pattern.finditer(text))
    if not found:
        return text
    old = draw.choice(found)
    return text[: old.start()] + (draw.choice(found)[0] if new is None else new) + text[old.end() :]


def _number(text, draw):
    return _replace(_NUMBER, text, draw, draw.choice(_NUMBERS))


def _word(text, draw):
    """Another of the file's own words, which makes cycles and repeated names."""
    return _replace(
        _WORD, text, draw, draw.choice([None, None, '""', "[]", "{}", "1", '"\\u0000"'])
    )


def _splice(text, draw):
    at = draw.randrange(len(text))
    return text[:at] + draw.choice([*_PIECES, ""]) + text[at + draw.choice([0, 0, 1, 5]) :]


def _cut(text, draw):
    return text[: draw.randrange(len(text))]


def _line(text, draw):
    lines = text.splitlines(keepends=True)
    at = draw.randrange(len(lines))
    lines[at : at + draw.randint(0, 1)] = draw.choices(lines, k=draw.randint(0, 1))
    return "".join(lines)


def _value(text, draw):
    """Replace, drop or repeat one value of a JSON document."""
    try:
        document = json.loads(text)
        places = list(_places(document))
        holder, key = draw.choice(places)
    except (ValueError, RecursionError, IndexError):
        return _number(text, draw)
    if draw.random() < 0.15:
        del holder[key]
    elif isinstance(holder, list) and draw.random() < 0.4:
        holder.append(holder[key])
    else:
        other, its_key = draw.choice(places)
        holder[key] = draw.choice([*_VALUES, *[json.loads(json.dumps(other[its_key]))] * 5])
    return json.dumps(document)


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


_CHANGES = [_number, _number, _value, _value, _value, _value, _word, _word, _splice, _line, _cut]
