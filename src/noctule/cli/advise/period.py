"""`noctule advise period`."""

from pathlib import Path

import numpy as np

from noctule.cli.options import (
    JSON,
    argument,
    option,
)
from noctule.cli.output import print_json, print_table, say, warn
from noctule.features.io.tables import read_bandwidth_trace
from noctule.model.errors import InputError
from noctule.model.units import format_duration
from noctule.theory.io.period import find_period, sample
from noctule.theory.io.strategies import set_of

SAMPLING = 10.0
FEWEST_SAMPLES, MOST_SAMPLES = 2000, 2**21


def command(
    trace: Path = argument(
        "TRACE", "A table of time,bandwidth or start,end,bytes; or a run's folder."
    ),
    job: str | None = option("ID", "The job to look at, if there are several."),
    sampling: float | None = option(
        "HZ", "Samples per second. Default: 10, if the trace suits it."
    ),
    json: bool = JSON,
) -> None:
    """Find the period of an application's I/O in its bandwidth over time, with FTIO."""
    if sampling is not None and not 0 < sampling < 1e12:
        raise InputError(f"--sampling: {sampling:g} is not a rate; give Hz above 0, such as 10.")
    transfers, (first, last), left_out = read_bandwidth_trace(trace, job=job, sampling=sampling)
    span = last - first
    count = round(min(span * (sampling or SAMPLING), 1e15))
    if sampling is None:
        count = min(max(count, FEWEST_SAMPLES), MOST_SAMPLES)
    elif not 4 <= count <= MOST_SAMPLES:
        raise InputError(
            f"{trace}: {format_duration(span)} at {sampling:g} Hz is {count:,} samples; "
            f"choose a --sampling that gives from 4 to {MOST_SAMPLES:,}."
        )
    starts, ends, rates = np.array(transfers).T
    signal = sample(starts - first, ends - first, rates, np.linspace(0, span, count + 1))
    found = find_period(signal, count / span)
    answer = {
        "periodic": found is not None,
        "period": found and found.seconds,
        "resolution": found and found.seconds**2 / span,
        "confidence": found and found.confidence,
        "correlation": found and found.correlation,
        "set": found and set_of(found.seconds),
        "duration": span,
        "sampling": count / span,
        "left_out": dict(left_out),
    }
    if json:
        return print_json(answer)
    say(f"{format_duration(span)} of I/O, sampled at {count / span:.3g} Hz.")
    if found:
        rows = [
            ("Period", f"{found.seconds:.6g} s"),
            ("Resolution", f"{answer['resolution']:.2g} s"),
            ("Confidence", f"{found.confidence:.1%}"),
            ("Correlation one period later", f"{found.correlation:.2f}"),
            ("Set under set-10", answer["set"]),
        ]
        print_table(rows)
    else:
        say("It is not periodic: no frequency stands out, or the signal does not repeat at it.")
    for reason, rows_left in left_out.items():
        warn(f"Left out {rows_left:,} rows {reason}.")
