"""Which policy is best depends on the metric: every policy and queue order on one workload."""

from pathlib import Path

from noctule.analysis import plot_tradeoff, ranking_cautions
from noctule.campaign import Study

STARVATION = 200_000
ORDERS = ("SPF", "LPF", "SQF", "SAF", "LAF", "WFP3", "UNICEF", "F1", "F2", "F3", "F4")
CASES = {
    "FCFS": {"policy": "fcfs"},
    "EASY": {},
    "Conservative": {"policy": "conservative"},
    "EASY-SJBF": {"backfill_order": "spf"},
    "EASY++": {"backfill_order": "spf", "predictor": "easy++"},
    **{order: {"order": order.lower()} for order in ORDERS},
    "SAF, threshold": {"order": "saf", "starvation": STARVATION},
    "Multifactor": {"order": "multifactor"},
}
METRICS = [
    "mean_bounded_slowdown",
    "mean_response",
    "max_response",
    "area_weighted_response",
    "weighted_slowdown",
    "utilization",
]

with Study(
    "Which policy is best depends on the metric",
    "Batch policies and queue orders on one workload, ranked by plain and by weighted means.",
    log="The log to replay. Default: a workload of the Lublin-Feitelson model.",
    nodes="The size of the machine, if the log does not state it.",
    trim="Leave this share of the submission span out of the metrics at each end.",
) as study:
    page, args = study.page, study.args
    recipe = {"kind": "lublin", "nodes": 64, "load": 0.8, "jobs": 400 if study.quick else 10_000}
    common = {"workload": args.log or recipe, "nodes": args.nodes, "trim": args.trim}
    results = study.run(common, cases=CASES).set_index("case")

    for sentence in (*ranking_cautions(results), *filter(None, results["warnings"].dropna())):
        page.warning(sentence)
    page.facts(
        {
            "Workload": Path(args.log).name if args.log else "Lublin-Feitelson model",
            "Jobs": results["jobs"].iloc[0],
            "Rows dropped": int(results.filter(regex=r"^dropped\.").iloc[0].sum()),
            "Rejected": results["rejected"].iloc[0],
            "Nodes": results["nodes"].iloc[0],
        }
    )
    page.heading("Tiny jobs against large ones")
    caption = (
        "Towards the lower left is better. Mean bounded slowdown tells how tiny jobs fare, and "
        "area-weighted response how the bulk of the work does. FCFS, which does not backfill, is "
        "only in the table."
    )
    with page.figure("tradeoff", caption, size=(8, 4.6)) as ax:
        plot_tradeoff(results.drop("FCFS").to_dict("index"), ax)

    page.heading("Policies and orders")
    caption = (
        "An order's name stands for EASY with its queue in that order. Under the threshold, jobs "
        f"that have waited {STARVATION:,} s go first."
    )
    table = results[[*METRICS, "rejected", "killed", "starved"]].rename_axis("policy").reset_index()
    page.table("policies", table, caption, mark_best=results["job_set"].nunique() == 1)
