"""`noctule advise walltime`."""

from dataclasses import asdict
from math import inf
from pathlib import Path
from typing import Any

from noctule.cli.advise._walltime_inputs import History, checkpoint_costs
from noctule.cli.options import (
    JSON,
    OUT,
    OVERWRITE,
    argument,
    check_page_folder,
    each,
    option,
)
from noctule.cli.output import print_json, print_table, say, tell, warn
from noctule.features.requests.runtimes import Selection
from noctule.model.errors import InputError, as_input_error
from noctule.model.units import MINUTE, counted, format_duration, format_slurm
from noctule.plugin.settings import bandwidth, count, duration, one_of
from noctule.theory.reservations import Prices, advise_walltime
from noctule.theory.reservations.laws import kaplan_meier
from noctule.theory.reservations.learning import ENOUGH_RUNS, FITS, LawFit
from noctule.theory.reservations.optimal import CHECKPOINTS, MAX_VALUES
from noctule.theory.reservations.sequences import parse_prices

_UNITS = ("s", "seconds", "m", "min", "minutes", "h", "hours", "d", "days")
_UNIT = one_of("unit", lambda: dict.fromkeys(_UNITS))
_FIT = one_of("fit", lambda: {**FITS, "chain": None})
_KIND = one_of("kind of checkpoints", lambda: CHECKPOINTS)
_SURE, _MOST_ROWS = 0.9995, 20
"""The table stops at the request by which a job is over with this probability."""

_NAME = "advise walltime"


def command(
    files: list[Path] = argument(
        "RUNS_FILE...", "Past run times: a list, a table, a log, or memory traces named *.mem."
    ),
    user: str | None = option("NAME", "Keep this user's rows."),
    job_name: str | None = option("NAME", "Keep the rows with this job name."),
    unit: str | None = option("s|min|h|d", "The unit of bare numbers.", _UNIT),
    columns: str = option("A,B,...", "The columns of a log without a header.", default=""),
    fit: str = option(
        "NAME",
        "auto, discrete, polynomial, distribution, chain, or a family: normal...",
        _FIT,
        "auto",
    ),
    cost: Prices = option(
        "hpc|cloud|A,B,G",
        "Prices of a second booked, a second used and a request.",
        parse_prices,
        "hpc",
    ),
    limit: float | None = option("DURATION", "The longest that a run can take.", duration),
    checkpoints: str | None = option(
        "NAME", "none, all, memory or optional. Default: optional if they have a cost.", _KIND
    ),
    checkpoint_cost: float | None = option("DURATION", "A checkpoint's time.", duration),
    recovery_cost: float | None = option(
        "DURATION", "The time to restart from it. Default: a checkpoint's.", duration
    ),
    checkpoint_bandwidth: float | None = option(
        "RATE", "Add the time to write the job's memory at this rate.", bandwidth
    ),
    recovery_bandwidth: float | None = option(
        "RATE", "The rate at which it is read. Default: the same.", bandwidth
    ),
    memory: list[str] | None = option(
        "FILE|slant", "A memory trace or a table of tasks. Repeatable."
    ),
    tasks: int | None = option("N", "Split each trace into so many tasks.", count),
    cuts: list[float] | None = option("T1,T2,...", "Or split it at these times.", each(duration)),
    out: Path | None = OUT,
    overwrite: bool = OVERWRITE,
    json: bool = JSON,
) -> None:
    """What time should a job of uncertain length request, and what next if that is too short?

    With --out, also draw the fitted law with the requests.
    """
    check_page_folder(out, overwrite, _NAME, *files, *(memory or ()))
    times, bandwidths = (checkpoint_cost, recovery_cost), (checkpoint_bandwidth, recovery_bandwidth)
    has_cost = any(value is not None for value in (*times, *bandwidths, memory))
    kind = checkpoints or ("optional" if has_cost else "none")
    if tasks and cuts:
        raise InputError("--tasks and --cuts both say how to split a trace; keep one.")

    history = History(cuts or tasks)
    for path in files:
        history.add_runs(path, Selection(user, job_name), unit, columns.split(",") * bool(columns))
    chain = history.chain(memory or ())
    costs = checkpoint_costs(kind, chain, times, bandwidths, history.warnings)
    upper = inf if limit is None else limit
    if not history.runs and max(history.killed) < upper:
        raise InputError(
            f"every run was killed at its limit, the longest at {format_slurm(max(history.killed))}"
            ", so none tells how long a run takes; ask for more until some end."
        )
    if upper < (longest := max(history.runs, default=0.0)):
        raise InputError(
            f"--limit {format_duration(upper)} is under the longest run, {format_slurm(longest)}."
        )
    law: str | LawFit = fit
    with as_input_error(f"--fit {fit}"):
        if fit == "chain":
            if chain is None:
                raise ValueError("it needs tasks; add --memory with a trace or a table of tasks")
            law = LawFit(chain.law(1000, limit), fit)
        advice = advise_walltime(
            history.runs, cost, kind, costs, fit=law, upper=upper, killed=history.killed
        )

    sequence = advice.sequence
    result = {
        "requests": sequence.requests,
        "slurm": list(map(format_slurm, sequence.requests)),
        "milestones": sequence.milestones,
        "checkpoints": sequence.checkpoints,
        "finished": advice.finished.tolist(),
        "expected_cost": advice.expected_cost,
        "longest_run": advice.longest,
        "longest_run_cost": advice.longest_run_cost,
        "saving": advice.saving,
        "runs": len(history.runs) + len(history.killed),
        "killed": len(history.killed),
        "dropped": dict(history.dropped),
        "fit": advice.fit.name,
        "prices": asdict(cost),
        "regime": _regime(cost),
        "tasks": chain.as_rows() if chain else [],
        "warnings": history.warnings + _cautions(advice, kind),
    }
    if out:
        from noctule.features.requests.advice_page import advice_page

        page = advice_page(result, advice, chain)
        tell(f"Wrote {page.write(out, overwrite=overwrite, command=_NAME)}.")
    if json:
        return print_json(result)
    _print(result)


def _regime(prices: Any) -> str:
    if not prices.alpha:
        return "These prices assume that unused time is free, as it is for the machine under EASY."
    return (
        "These prices assume that a request costs something even where it is not used: it is "
        "billed, or it lengthens the wait, or the scheduler holds its dates. Under EASY the "
        "machine gets unused time back, and a short request saves no node time."
    )


def _cautions(advice: Any, kind: str) -> list[str]:
    count, name, found = len(advice.runs) + len(advice.killed), advice.fit.name, []
    beyond = kaplan_meier(advice.runs, advice.killed)[1]
    if name == "chain" and len(advice.killed):
        found.append("The chain's law knows only the runs that ended. Try --fit auto.")
    elif beyond:
        found.append(
            f"About {beyond:.1%} of the runs need more than {format_slurm(advice.longest)}, where "
            "the longest was killed. No run shows how much more, so longer requests rest on the "
            "shape of the others."
        )
    elif name == "discrete" and count < ENOUGH_RUNS:
        found.append(
            f"About 1 new run in {count + 1} will outlast all past ones, which the expected cost "
            "leaves out. Such a job should ask for half as much again each time."
        )
    if advice.fits_badly:
        found.append(
            f"The {name} law fits these runs badly: the two cumulative shares differ by up to "
            f"{advice.misfit:.0%}. Try --fit discrete."
        )
    requests = advice.sequence.requests
    if min(requests) < MINUTE <= max(requests):
        found.append(
            "Slurm counts whole minutes, and a request is shorter than one. To price each "
            "submission as 5 minutes, give --cost 1,1,300."
        )
    if len(advice.fit.law) > MAX_VALUES[kind] and name == "discrete":
        found.append(f"Only {MAX_VALUES[kind]:,} of the run times were tried as milestones.")
    return found


def _print(result: dict[str, Any]) -> None:
    finished, saves = result["finished"], any(result["checkpoints"])
    shown = next((at + 1 for at, odds in enumerate(finished) if odds >= _SURE), len(finished))
    shown = min(shown + (shown + 1 == len(finished)), _MOST_ROWS)
    runs = counted(result["runs"], "run")
    runs += f", {result['killed']:,} of them killed at their limit" * bool(result["killed"])
    say(f"From {runs}, with the {result['fit']} law. Ask for each time until the job ends:\n")
    rows = [
        (
            *(at + 1, result["slurm"][at], f"{finished[at]:.2%}"),
            *[format_slurm(result["milestones"][at]) if result["checkpoints"][at] else ""] * saves,
        )
        for at in range(shown)
    ]
    header = "Request", "--time", "Jobs over by then", *["Checkpoint at this much work"] * saves
    print_table(rows, header, left=())
    if more := len(finished) - shown:
        say(f"and {more} more, which --json lists.")
    prices = ", ".join(f"{name} {price:g}" for name, price in result["prices"].items())
    say(f"\nExpected cost: {result['expected_cost']:,.7g} (in seconds, at prices {prices}).")
    saving = round(result["saving"], 9) + 0.0
    say(
        f"Asking for the longest run, {format_slurm(result['longest_run'])}, costs "
        f"{result['longest_run_cost']:,.7g}: a {'saving' if saving >= 0 else 'loss'} of "
        f"{abs(saving):.1%}."
    )
    say(result["regime"])
    if len(result["tasks"]) > 1:
        say()
        chain = [
            (at, *map(format_duration, (t["mean"], t["deviation"])), f"{t['peak_gb']:.3g} GB")
            for at, t in enumerate(result["tasks"], 1)
        ]
        print_table(chain, ("Task", "Mean", "Deviation", "Peak memory"), left=())
    for reason, rows_left in result["dropped"].items():
        say(f"Rows left out, {reason}: {rows_left:,}")
    warn(*result["warnings"])
