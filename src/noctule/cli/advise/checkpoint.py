"""`noctule advise checkpoint`."""

from pathlib import Path
from typing import Any

from noctule.cli.advise._costs import (
    CHECKPOINT_COST,
    DOWNTIME,
    RECOVERY_COST,
    node_count,
)
from noctule.cli.options import (
    JSON,
    OUT,
    OVERWRITE,
    argument,
    check_page_folder,
    option,
)
from noctule.cli.output import print_json, print_table, say, tell, warn
from noctule.features.resilience.failure_logs import read_failure_log
from noctule.model.errors import InputError, as_input_error
from noctule.model.units import format_duration
from noctule.plugin.settings import duration
from noctule.theory.resilience import (
    Costs,
    advise_checkpoint,
    cascade_test,
    failure_gaps,
    fit_laws,
    job_mtbf,
    replication,
    replication_threshold,
)
from noctule.theory.resilience.advice import evident_law

_NAME = "advise checkpoint"
_VERDICTS = {"yes": "Cascades", "inconclusive": "Inconclusive on cascades", "no": "No cascades"}


def command(
    checkpoint_cost: float = CHECKPOINT_COST,
    log: Path | None = argument("LOG", "A failure log, in place of --mtbf."),
    mtbf: float | None = option("DURATION", "The MTBF of one node.", duration),
    nodes: int | None = option(
        "N", "The job's nodes. Default: 1, or a log's whole machine.", node_count
    ),
    recovery_cost: float | None = RECOVERY_COST,
    downtime: float = DOWNTIME,
    machine_nodes: int | None = option("N", "The size of the log's machine.", node_count),
    failure_system: str | None = option("NAME", "The machine to take from a log of several."),
    out: Path | None = OUT,
    overwrite: bool = OVERWRITE,
    json: bool = JSON,
) -> None:
    """How often should a job checkpoint, and what does a wrong MTBF cost?

    Also say from which size it pays to run everything twice. On a failure log, also fit laws to
    its gaps and test it for cascades.
    """
    check_page_folder(out, overwrite, _NAME, log)
    costs = Costs(
        checkpoint_cost, checkpoint_cost if recovery_cost is None else recovery_cost, downtime
    )
    notes: list[str] = []
    logged: dict[str, Any] = {}
    if mtbf is not None and log is None:
        if machine_nodes or failure_system:
            raise InputError("--machine-nodes and --failure-system describe a log; give one.")
        job_mtbf, gaps, node_mtbf = mtbf / (nodes or 1), None, mtbf
    elif log is not None and mtbf is None:
        job_mtbf, gaps, machine = _read(log, failure_system, nodes, machine_nodes, notes, logged)
        nodes = nodes or machine
        node_mtbf = job_mtbf * (nodes or 0) if machine else 0.0
    else:
        raise InputError("give either a failure log, or the MTBF of one node as --mtbf 10y.")
    fits, test = ([], None) if gaps is None else _examine(gaps, notes, logged)
    law = None if gaps is None else evident_law(fits, len(gaps))
    with as_input_error():
        advice = advise_checkpoint(job_mtbf, costs, law, logged.get("machine_mtbf"))
    result = {
        "job_mtbf": job_mtbf,
        "law": law.name if law else "exponential",
        "period": advice.periods[0].period,
        "waste": advice.periods[0].waste,
        "periods": [row._asdict() for row in advice.periods],
        "wrong_mtbf": [row._asdict() for row in advice.wrong_mtbf],
        "replication": _replication(nodes, node_mtbf, costs) if node_mtbf else None,
        **logged,
        "warnings": notes + advice.notes,
    }
    if out:
        from noctule.features.resilience.advice_page import advice_page

        page = advice_page(result, costs, advice.waste, gaps, fits, test)
        tell(f"Wrote {page.write(out, overwrite=overwrite, command=_NAME)}.")
    if json:
        return print_json(result)
    _print(result)


def _read(
    path: Path,
    system: str | None,
    nodes: int | None,
    machine: int | None,
    notes: list[str],
    logged: dict[str, Any],
) -> tuple[float, Any, int | None]:
    """The job's MTBF, the machine's gaps, and its size if that is known."""
    log = read_failure_log(path, system=system)
    notes += log.notes
    machine = machine or log.nodes
    if nodes and not machine:
        raise InputError(f"{path}: does not say how many nodes it covers; give --machine-nodes.")
    times, struck = [row[0] for row in log.failures], [row[1] for row in log.failures]
    if machine and len(set(struck)) > machine + 1:  # rows without a node count as one more
        notes.append(f"{path} names {len(set(struck))} nodes, on a machine of {machine}.")
    with as_input_error(path):
        mtbf = job_mtbf(times, struck, nodes / machine if nodes and machine else 1.0)
    gaps = failure_gaps(times)
    logged |= {"failures": len(times), "instants": len(gaps) + 1, "machine_mtbf": gaps.mean()}
    return mtbf, gaps, machine


def _replication(nodes: int | None, node_mtbf: float, costs: Costs) -> dict[str, Any]:
    """Around the size at which it begins to pay, and at the job's own."""
    threshold = replication_threshold(node_mtbf, costs)
    sizes = sorted({threshold // 4 * 2, threshold, 2 * threshold, nodes or 0} - {0, 1})
    rows = [replication(size, node_mtbf, costs)._asdict() for size in sizes]
    return {"threshold": threshold, "node_mtbf": node_mtbf, "sizes": rows}


def _examine(gaps: Any, notes: list[str], logged: dict[str, Any]) -> tuple[Any, Any]:
    fits = fit_laws(gaps) if len(gaps) > 1 else []
    logged["laws"] = [
        {"law": law.name, "mean": law.mean, "shape": law.shape, "aic": aic, "ks_distance": distance}
        for law, aic, distance in fits
    ]
    try:
        test = cascade_test(gaps)
    except ValueError as error:
        notes.append(f"Not tested for cascades: {error}.")
        return fits, None
    logged["cascade_test"] = {"cascades": test.cascades, "verdict": test.verdict, **test._asdict()}
    return fits, test


def _print(result: dict[str, Any]) -> None:
    time = format_duration
    say(
        f"The job's MTBF is {time(result['job_mtbf'])}. Checkpoint after every "
        f"{time(result['period'])} of work, and expect to waste {result['waste']:.2%} of the time. "
        f"That is for {result['law']} gaps between failures."
    )
    say()
    rows = [
        (r["rule"], time(r["period"]), f"{r['waste']:.2%}", f"{r['overhead']:.2%}")
        for r in result["periods"]
    ]
    print_table(rows, ("Rule", "Period", "Waste", "Overhead"))
    say("\nYoung/Daly with a wrong MTBF:")
    wrong = [
        (
            *(f"x {r['factor']:g}", time(r["period"]), f"{r['waste']:.2%}"),
            *(f"{r[key] - 1:+.1%}" for key in ("price", "first_order_price")),
        )
        for r in result["wrong_mtbf"]
    ]
    print_table(wrong, ("MTBF assumed", "Period", "Waste", "Change in overhead", "To first order"))
    if replicated := result["replication"]:
        say(
            f"\nFrom {replicated['threshold']:,} nodes up, running everything twice beats "
            "Young/Daly alone, if nodes fail independently at a steady rate, and a checkpoint "
            "takes as long at any size. The share of node time that is useful:"
        )
        sizes = [
            (
                *(f"{r['nodes']:,}", f"{r['plain_share']:.2%}", f"{r['replicated_share']:.2%}"),
                *(time(r["time_to_interruption"]), time(r["period"])),
            )
            for r in replicated["sizes"]
        ]
        header = "Nodes", "Singly", "In pairs", "Pairs are interrupted every", "Their period"
        print_table(sizes, header, left=())
    if "laws" in result:
        say(
            f"\nThe log has {result['failures']:,} failures at {result['instants']:,} instants, "
            f"one every {time(result['machine_mtbf'])}. Laws of the gaps, the best first:"
        )
        laws = [
            (r["law"], time(r["mean"]), *(f"{r[k]:.3f}" for k in ("shape", "ks_distance", "aic")))
            for r in result["laws"]
        ]
        print_table(laws, ("Law", "Mean", "Shape", "KS distance", "AIC"))
    if test := result.get("cascade_test"):
        say(
            f"\n{_VERDICTS[test['verdict']]}: a short gap "
            f"follows another {test['ratio']:.2f} times as often as by chance "
            f"(p = {test['p_value']:.3f}).\nLag plot: pairs by the decile of a gap (row) and of "
            "the next (column)."
        )
        deciles = [str(decile + 1) for decile in range(len(test["lag_plot"]))]
        lags = zip(deciles, test["lag_plot"], strict=True)
        print_table([(decile, *row) for decile, row in lags], (" ", *deciles), left=())
    warn(*result["warnings"])
