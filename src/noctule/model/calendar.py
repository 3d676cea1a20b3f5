"""The one calendar of a run: which date a time is, and which time a date is."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple, TypeAlias

from noctule.model.units import DAY

Date: TypeAlias = tuple[float, float | None]
"""A date as written: seconds since 1970 on its writer's clock, and its offset from UTC if any."""

EPOCH = datetime(1970, 1, 1)
UNIX_TIME_FROM = 5e8
"""A number of seconds past this (1985, or 16 years into a log) is a Unix time."""
_SERIAL_EPOCH = 25_569
_NEAR = 3 * 365 * 86400


class TimeZone(NamedTuple):
    """`offset` is the seconds east of UTC at time 0.

    A zone with no `name` keeps it but for its `changes`, each a Unix time and the offset from then.
    """

    offset: float
    name: str | None = None
    changes: tuple[tuple[float, float], ...] = ()

    def offset_at(self, unix_time: float) -> float:
        if self.name:
            return _offset(_utc(unix_time).astimezone(zone_named(self.name)))
        at = bisect_right(self.changes, unix_time, key=itemgetter(0))
        return self.changes[max(at - 1, 0)][1] if self.changes else self.offset

    def offset_on(self, clock: float) -> float:
        """When its clock shows this. An hour that it shows twice is read as the first."""
        if self.name:
            return _offset((EPOCH + timedelta(seconds=clock)).replace(tzinfo=zone_named(self.name)))
        return self.offset_at(clock - self.offset_at(clock - DAY))


def _utc(unix_time: float) -> datetime:
    return EPOCH.replace(tzinfo=UTC) + timedelta(seconds=unix_time)


def _offset(moment: datetime) -> float:
    return (moment.utcoffset() or timedelta()).total_seconds()


@cache
def zone_named(name: str) -> tzinfo:
    """The rules of a zone such as `Europe/Paris`, in any letter case, or a `ValueError`."""
    from zoneinfo import ZoneInfo, available_timezones

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        for known in available_timezones():
            if known.lower() == name.lower():
                return ZoneInfo(known)
    raise ValueError(f"there is no time zone {name[:60]!r}; name one such as Europe/Paris or UTC")


class Calendar(NamedTuple):
    """Time 0 on the log's own clock, as seconds since 1970, and that clock's zone if it is known.

    >>> paris = Calendar.from_unix(1719828000, zone_named("Europe/Paris"))
    >>> str(paris.date(0)), str(paris.date(180 * 86400))
    ('2024-07-01 12:00:00+02:00', '2024-12-28 11:00:00+01:00')
    """

    start: float
    zone: TimeZone | None = None

    @classmethod
    def from_unix(cls, unix_time: float, rules: tzinfo) -> "Calendar":
        offset = _offset(_utc(unix_time).astimezone(rules))
        return cls(unix_time + offset, TimeZone(offset, getattr(rules, "key", None)))

    @classmethod
    def from_offsets(cls, unix_time: float, offsets: Mapping[float, float]) -> "Calendar":
        """Of a log whose dates had these offsets at these Unix times. With none, it is in UTC."""
        changes = [next(same) for _, same in groupby(sorted(offsets.items()), key=itemgetter(1))]
        zone = TimeZone(
            changes[0][1] if changes else 0.0, None, tuple(changes) * (len(changes) > 1)
        )
        return cls(zone.offset, zone).from_time(unix_time)

    @property
    def unix_time(self) -> float:
        """Of time 0. A clock whose zone is unknown is taken for UTC."""
        return self.start - (self.zone.offset if self.zone else 0.0)

    @property
    def is_real(self) -> bool:
        """A generated workload's calendar begins in 1970, and tells only hours and weekdays."""
        return self.start > UNIX_TIME_FROM

    def date(self, time: float) -> datetime:
        """What the log's clock shows at this time. It has a zone if the log has."""
        if self.zone is None:
            return EPOCH + timedelta(seconds=self.start + time)
        unix_time, name = self.unix_time + time, self.zone.name
        offset = timedelta(seconds=self.zone.offset_at(unix_time))
        return _utc(unix_time).astimezone(zone_named(name) if name else timezone(offset))

    def clock(self, time: float) -> float:
        """`date` as seconds since 1970, from which the hour and the weekday follow."""
        return self.from_time(time).start

    def from_time(self, time: float) -> "Calendar":
        """The same calendar, with this time as its time 0."""
        if self.zone is None:
            return Calendar(self.start + time)
        offset = self.zone.offset_at(self.unix_time + time)
        return Calendar(self.unix_time + time + offset, self.zone._replace(offset=offset))

    def time(self, date: Date) -> float:
        """Seconds from time 0. A date with no offset is on the log's clock.

        A `ValueError` says why a date cannot be placed.
        """
        clock, offset = date
        if self.zone is None:
            if offset is None:
                return clock - self.start
            raise ValueError(
                "is tied to UTC, but the log does not name its time zone; add --time-zone, as in "
                "--time-zone Europe/Paris, or write the date as the log's clock showed it"
            )
        if offset is None:
            offset = self.zone.offset_on(clock)
        return clock - offset - self.unix_time

    def could_be_serial_date(self, number: float) -> bool:
        """Whether a spreadsheet, which counts days from 1900, could mean a date near the log."""
        return abs((number - _SERIAL_EPOCH) * 86400 - self.start) < _NEAR

    def place(self, seconds: float) -> float:
        """The time that a bare number means: itself, unless it is a Unix time."""
        is_unix = self.is_real and seconds > UNIX_TIME_FROM
        return self.time((seconds, 0.0)) if is_unix else seconds


def common_calendar(calendars: Sequence[Calendar | None]) -> tuple[Calendar | None, list[float]]:
    """One calendar for several logs, from the earliest, and the time at which each begins in it.

    A log with no dates begins at 0. One with no zone is on the clock of the first that has one.
    """
    real = {at: each for at, each in enumerate(calendars) if each and each.is_real}
    if not real:
        return calendars[0], [0.0] * len(calendars)
    base = min(real.values(), key=lambda each: each.zone is None)
    starts = {at: base.time((c.start, c.zone and c.zone.offset)) for at, c in real.items()}
    first = min(starts.values())
    return base.from_time(first), [starts.get(at, first) - first for at in range(len(calendars))]
