"""Numbers and dates as people and spreadsheets spell them. `tables` settles what is ambiguous."""

import re
from datetime import UTC, datetime
from functools import lru_cache

from noctule.model.calendar import EPOCH, Date

AMBIGUOUS_ORDER = "may have its day or its month first; write dates as 2024-01-31 13:00:00"
_NO_DATE = "is not a date; write it as 2024-01-31 13:00:00"
_GAPS = re.compile(r"(?<=\d)[ '\u2019\u00a0\u202f](?=\d{3}(?!\d))")
_TWO_WAYS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_WRITTEN_WITH = {
    mark: re.compile(
        rf"[+-]?(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|(?=[{mark}]\d))"
        rf"(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_YEAR_FIRST = re.compile(r"\d{4}([-/.])\d{1,2}\1\d{1,2}|\d{8}T\d\d")
_YEAR_LAST = re.compile(r"(?:[A-Za-z]{3,9},? +)?(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|(?<!-)\d\d)")
_MONTH_NAME = re.compile(r"(?i)(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)")
_MINUTES = re.compile(r"(?<=\d):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?(?![\d:.,])")
_UNIX_EPOCH = EPOCH.replace(tzinfo=UTC)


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


def starts_with_day_or_month(text: str) -> bool:
    return _YEAR_LAST.match(text) is not None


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
    return _MONTH_NAME.search(text) is not None and any(map(str.isdecimal, text))


def parse_date(text: str, day_first: bool | None = None) -> Date:
    """A whole date, or a `ValueError` with fault and cure. `day_first` settles `01/02/2024`.

    >>> parse_date("1970-01-02T00:01"), parse_date("Jan 2, 1970 12:01 AM +01:00")
    ((86460.0, None), (86460.0, 3600.0))
    """
    if text[4:5] == "-":
        try:
            return _written(datetime.fromisoformat(text))
        except ValueError:
            pass
    if day_first is None:
        day_first = day_comes_first(text)
    if day_first is None and needs_order(text):
        raise ValueError(AMBIGUOUS_ORDER)
    seconds = 0.0
    if clock := _MINUTES.search(text):
        # dateutil is slow, so it is asked once for each hour of a log.
        seconds = int(clock[1]) * 60 + float((clock[2] or "0").replace(",", "."))
        text = f"{text[: clock.start()]}:00{text[clock.end() :]}"
    hour, offset = _parse_freely(text, day_first is not False)
    return hour + seconds, offset


def _written(moment: datetime) -> Date:
    if (offset := moment.utcoffset()) is None:
        return (moment - EPOCH).total_seconds(), None
    return (moment - _UNIX_EPOCH + offset).total_seconds(), offset.total_seconds()


@lru_cache(maxsize=2**16)
def _parse_freely(text: str, day_first: bool) -> Date:
    from dateutil.parser import parse

    def offset_of(name: str | None, offset: int | None) -> int | None:
        if name and offset is None:  # CST, for one, is three different zones
            raise LookupError(name)
        return offset

    # dateutil reads GMT+1 as POSIX does, west of Greenwich, and people mean east.
    text = re.sub(r"(?i)(utc|gmt)(?=[+-]\d)", "", text).upper()
    day_first = day_first and _YEAR_LAST.match(text) is not None
    try:
        # It fills in a missing year, month or day, which two different defaults reveal.
        first, second = (
            _written(parse(text, default=default, dayfirst=day_first, tzinfos=offset_of))
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
    except LookupError as name:
        raise ValueError(
            f"has the zone {name}, and such short names are not unique; write its offset, "
            "as in 2024-01-31 13:00+01:00, or leave it out"
        ) from None
    except (ValueError, ArithmeticError):
        raise ValueError(_NO_DATE) from None
    if first != second or not is_date(text):
        raise ValueError(_NO_DATE)
    return first
