"""Numbers and dates as people and spreadsheets spell them. `tables` settles what is ambiguous."""

import re
from datetime import UTC, datetime

_EPOCH = datetime(1970, 1, 1)
_GAPS = re.compile(r"(?<=\d)[ '\u2019\u00a0\u202f](?=\d{3}(?!\d))")
_TWO_WAYS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_WRITTEN_WITH = {
    mark: re.compile(
        rf"[+-]?(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|(?=[{mark}]\d))"
        rf"(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_CLOCK = re.compile(
    r"(?:[ ,t]+|-)(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))? *(?:([ap])\.?m\.?)?"
    r" *(?:z|utc|gmt)?(?:([+-])(\d\d):?(\d\d)?)?$"
)
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d{1,2})\2(\d{1,2})")
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|(?<!-)\d\d)")
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
_DAY, _MONTH = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?", rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*"
_NAMED = [
    re.compile(rf"{_WEEKDAY}{first}[-/. ]+{second}[-/., ]+(?P<year>\d{{4}}|\d\d)")
    for first, second in ((_DAY, _MONTH), (_MONTH, _DAY))
]


def _plain(text: str) -> str:
    return _GAPS.sub("", text).replace("\u2212", "-")


def reads_two_ways(text: str) -> bool:
    """Whether the mark could be a decimal one or could group thousands, as in `1,234`."""
    return _TWO_WAYS.fullmatch(text) is not None


def decimal_mark(text: str) -> str | None:
    """The decimal mark that this number proves its author to use, if it proves one.

    >>> [decimal_mark(text) for text in ("1,5", "1,234.5", "1.234.567", "1,234", "12")]
    [',', '.', ',', None, None]
    """
    text = _plain(text)
    marks = [mark for mark, form in _WRITTEN_WITH.items() if form.fullmatch(text)]
    return marks[0] if len(marks) == 1 else None


def parse_number(text: str, mark: str) -> float:
    """The value of a number written with this decimal mark, or a `ValueError`."""
    text = _plain(text)
    if not _WRITTEN_WITH[mark].fullmatch(text):
        raise ValueError(text)
    return float(text.replace("," if mark == "." else ".", "").replace(",", "."))


def day_comes_first(text: str) -> bool | None:
    """What a date such as `25/12/2024` proves of the order of day and month, if anything."""
    date = _YEAR_LAST.match(text)
    if not date or (int(date[1]) > 12) == (int(date[3]) > 12):
        return None
    return int(date[1]) > 12


def needs_order(text: str) -> bool:
    """Whether a date starts with its day and its month, and nothing in its form tells which."""
    date = _YEAR_LAST.match(text)
    return date is not None and date[2] != "." and int(date[1]) != int(date[3])


def is_date(text: str) -> bool:
    """Whether a cell is spelled as a date, and not as a number or a duration."""
    if text.isdecimal():
        return False
    if _YEAR_FIRST.match(text) or _YEAR_LAST.match(text):
        return True
    return any(form.match(text.lower()) for form in _NAMED)


def parse_date(text: str, day_first: bool = True) -> float:
    """Seconds since 1970 on the writer's own clock, or in UTC if the date has an offset.

    >>> parse_date("1970-01-02T00:01"), parse_date("Jan 2, 1970 12:01 AM")
    (86460.0, 86460.0)
    """
    if text[4:5] == "-":
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            pass
        else:
            return (
                moment - (_EPOCH.replace(tzinfo=UTC) if moment.tzinfo else _EPOCH)
            ).total_seconds()
    text, seconds = " ".join(text.lower().split()), 0.0
    if clock := _CLOCK.search(text):
        text, seconds = text[: clock.start()], _time_of_day(clock)
    if date := _YEAR_FIRST.fullmatch(text):
        year, month, day = int(date[1]), int(date[3]), int(date[4])
    elif date := _YEAR_LAST.fullmatch(text):
        year, month, day = int(date[4]), int(date[3]), int(date[1])
        if not day_first:
            month, day = day, month
    elif date := _NAMED[0].fullmatch(text) or _NAMED[1].fullmatch(text):
        year, month, day = int(date["year"]), _MONTHS.index(date["month"]) + 1, int(date["day"])
    else:
        raise ValueError(text)
    if year < 100:
        year += 1900 if year >= 69 else 2000  # POSIX's pivot
    return (datetime(year, month, day) - _EPOCH).total_seconds() + seconds


def _time_of_day(clock: re.Match[str]) -> float:
    hour, minute, second = (float(part.replace(",", ".")) for part in clock.groups("0")[:3])
    if hour > (12 if clock[4] else 23) or minute > 59 or second >= 61:
        raise ValueError(clock[0])
    if clock[4]:
        hour = hour % 12 + (12 if clock[4] == "p" else 0)
    offset = int(clock[6] or 0) * 3600 + int(clock[7] or 0) * 60
    return hour * 3600 + minute * 60 + second + (offset if clock[5] == "-" else -offset)
