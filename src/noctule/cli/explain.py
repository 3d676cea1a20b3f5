"""`noctule explain`."""

from math import inf
from pathlib import Path
from typing import Annotated

import typer

from noctule.agents.witness import Moment
from noctule.cli.options import Json
from noctule.cli.output import print_json, print_table, say
from noctule.model.units import format_duration
from noctule.simulation.explain import explain

_NAMED = 5


def command(
    run: Annotated[Path, typer.Argument(metavar="RUN_DIR", help="The folder of a run.")],
    job: Annotated[
        str, typer.Argument(metavar="JOB", help="Its id; with several workloads, as in w1!7.")
    ],
    json: Json = False,
) -> None:
    """Replay a run, and tell why one job waited."""
    story = explain(run, job)
    if json:
        return print_json(story)
    limit = "no limit" if story.limit == inf else f"limit {format_duration(story.limit)}"
    waited = "" if story.wait is None else f", waited {format_duration(story.wait)}"
    submitted = f"submitted at {_time(story.submit)} s"
    say(f"Job {story.job}: size {story.size}, {limit}, {submitted}{waited}.")
    header = ("Time (s)", "", "Rank", "Free", "Promised", "In its way", "Why")
    print_table(map(_row, story.moments), header, left=(1, 5, 6))


def _row(moment: Moment) -> tuple[object, ...]:
    others = moment.in_the_way
    more = f" and {len(others) - _NAMED} more" if len(others) > _NAMED else ""
    return (
        *(_time(moment.time), moment.event, moment.rank or ""),
        "" if moment.free_nodes is None else moment.free_nodes,
        *(_time(moment.promised_start), ", ".join(others[:_NAMED]) + more),
        "; ".join([moment.why, *moment.reasons]),
    )


def _time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return "unknown" if seconds == inf else f"{seconds:.3f}".rstrip("0").rstrip(".")
