"""Small runs under a series with one value for each hour."""

from noctule.features.carbon.kinds import INTENSITY
from noctule.features.carbon.placing import place
from noctule.features.carbon.series_files import read_series
from noctule.model.calendar import Calendar, TimeZone

H = 3600
NEW_YEAR = Calendar(1577836800.0, TimeZone(0.0))
"""Time 0 is 2020-01-01 00:00 UTC."""


def hourly(folder, values, name="carbon", step=H, **more):
    """A file whose times are seconds, with further columns."""
    rows = [("time", name, *more)]
    rows += [(at * step, *row) for at, row in enumerate(zip(values, *more.values(), strict=True))]
    (path := folder / f"{name}.csv").write_text("".join(",".join(map(str, r)) + "\n" for r in rows))
    return path


def public_series(public_data, name, kind=INTENSITY):
    return place(read_series(public_data / "carbon" / f"{name}.csv.gz", kind), NEW_YEAR).series
