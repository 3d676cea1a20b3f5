"""`noctule explain`."""

from math import inf
from pathlib import Path

from noctule.cli.options import JSON, argument, switch
from noctule.cli.output import print_json, print_table, say
from noctule.metrics.numbers import format_value
from noctule.metrics.verdict import CAUSES, ON_HOLD, SHORT_POOL, Other, Verdict
from noctule.model.units import HOUR, format_duration
from noctule.simulation.explain import Story, explain
from noctule.simulation.witness import Moment

_NAMED = 5
_LONGEST_NAME = 60


def command(
    run: Path = argument("RUN_DIR", "The folder of a run."),
    job: str = argument("JOB", "Its id; with several workloads, as in w1!7."),
    replay: bool = switch("Make the run again, with the code that it names, for the full story."),
    json: bool = JSON,
) -> None:
    """Tell why one job waited."""
    answer = explain(run, job, replay=True) if replay else explain(run, job)
    if json:
        return print_json(answer)
    limit = "no limit" if answer.limit == inf else f"limit {format_duration(answer.limit)}"
    waited = "" if answer.wait is None else f", waited {format_duration(answer.wait)}"
    submitted = f"submitted at {_time(answer.submit)} s"
    if not isinstance(answer, Story) and answer.held_time:
        held = format_duration(answer.held_time)
        submitted = f"held by the workload for {held}, eligible at {_time(answer.submit)} s"
    say(f"Job {_name(answer.job)}: size {answer.size}, {limit}, {submitted}{waited}.")
    if isinstance(answer, Story):
        header = ("Time (s)", "", "Rank", "Free", "Promised", "In its way", "Why")
        print_table(map(_row, answer.moments), header, left=(1, 5, 6))
    elif answer.wait == 0:
        say("It started at once.")
    else:
        _print_verdict(answer)
        say("--replay adds the policy's own reasons. It runs the code that the folder names.")


def _print_verdict(verdict: Verdict) -> None:
    if verdict.wait is None:
        fate = "was rejected" if verdict.state == "REJECTED" else "never started"
        if short := verdict.rejected_for:
            return say(f"It {fate}: even the empty machine is short of {_name(short)} for it.")
        return say(f"It {fate}. It asks for {verdict.size} of {verdict.nodes} nodes.")
    texts = CAUSES | SHORT_POOL | ON_HOLD
    parts = {texts[cause]: seconds for cause, seconds in verdict.waited_for.items()}
    parts["it ran, and had to start again"] = verdict.earlier_attempts
    shares = [
        (f"  {format_duration(seconds)}", f"{seconds / verdict.wait:.0%}", text)
        for text, seconds in parts.items()
        if seconds
    ]
    print_table(shares, left=(0, 2))
    say(f"{_count(verdict.ahead, 'earlier job')} stood in the queue when it came.")
    peers = verdict.overtaken_by_peers
    if verdict.overtaken_by or not peers:
        _print_others(verdict.overtaken_by, "later job", "overtook it")
    if peers:
        say(
            f"{_count(len(peers), 'job')} submitted with it, but queued behind it, overtook it: "
            f"{_listed([other.job for other in peers])}."
        )
    if verdict.in_the_way:
        _print_others(verdict.in_the_way, "job", "stood in its way, holding nodes")
    if verdict.started_after:
        say(f"It started on the end of {_listed(verdict.started_after)}.")


def _print_others(others: list[Other], noun: str, deed: str) -> None:
    most = f" These {_NAMED} held the most:" * (len(others) > _NAMED)
    say(f"{_count(len(others), noun)} {deed}.{most}")
    rows = [
        (
            *(f"  {_name(other.job)}", other.size, _time(other.submit), _time(other.start)),
            format_value(other.node_seconds / HOUR),
        )
        for other in others[:_NAMED]
    ]
    if rows:
        print_table(rows, ("  Job", "Size", "Submitted (s)", "Started (s)", "Node-hours meanwhile"))


def _count(number: int, noun: str) -> str:
    return f"{number or 'No'} {noun}{'s' * (number > 1)}"


def _name(job: str) -> str:
    return " ".join(job.split())[:_LONGEST_NAME]


def _listed(jobs: list[str]) -> str:
    more = f" and {len(jobs) - _NAMED} more" if len(jobs) > _NAMED else ""
    return ", ".join(map(_name, jobs[:_NAMED])) + more


def _row(moment: Moment) -> tuple[object, ...]:
    return (
        *(_time(moment.time), moment.event, moment.rank or ""),
        "" if moment.free_nodes is None else moment.free_nodes,
        *(_time(moment.promised_start), _listed(moment.in_the_way)),
        "; ".join([moment.why, *moment.reasons]),
    )


def _time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return "unknown" if seconds == inf else f"{seconds:.3f}".rstrip("0").rstrip(".")
