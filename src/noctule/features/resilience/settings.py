"""The settings of node failures, periodic checkpoints and node stealing."""

from collections.abc import Mapping
from typing import Any

from noctule.features.resilience.laws import EXAMPLES, law_table
from noctule.model.choices import choose_name
from noctule.model.units import parse_bytes
from noctule.plugin.settings import Setting, anything, duration, positive_duration, share

CHECK_MORE = "check-more"


def _source(value: Any) -> Any:
    return None if isinstance(value, str) and value.strip().lower() in ("none", "off") else value


def _rules() -> Mapping[str, object]:
    from noctule.theory.resilience.rules import RULES

    return {
        "none": "A failed job starts again from the beginning.",
        **RULES,
        CHECK_MORE: "Young/Daly, but more often for a workflow's task that runs beside many.",
    }


def _variants() -> Mapping[str, object]:
    from noctule.features.resilience.stealing import VARIANTS

    return {"none": "A failed job waits for a node, ahead of the queue.", **VARIANTS}


def _rule(value: Any) -> str | float | None:
    text = str(value).strip().lower()
    if not text[:1].isalpha():
        return positive_duration(value)
    if text in ("none", "off"):
        return None
    return choose_name("checkpoint rule", text.replace("/", "-"), _rules())


def _variant(value: Any) -> str | None:
    text = str(value).strip().lower()
    if text in ("none", "off", "baseline"):
        return None
    return choose_name("variant", text, _variants())


def _volume(value: Any) -> float:
    if not (volume := parse_bytes(value)):
        raise ValueError("the volume must be above 0")
    return volume


# fmt: off
FAILURES: Setting[Any] = Setting(
    "failures", _source, None,
    f"A trace of time,node,downtime, a LANL or InfiniteHBD log, or a law such as {EXAMPLES}.",
    "FILE|LAW", choices=law_table, path=True)
FAILURE_SYSTEM: Setting[str | None] = Setting(
    "failure_system", str, None, "The machine to take from a log of several.", "NAME")
DOWNTIME = Setting(
    "downtime", duration, 0.0, "How long a failed node is out, where no trace says.", "DURATION")
PLATFORM_AGE = Setting(
    "platform_age", duration, 0.0,
    "Time 0 lies this long after the nodes were new, or this far into the trace.", "DURATION")
CASCADES = Setting(
    "cascades", share, 0.0, "The chance that a law's failure sets off 3 to 5 more.", "SHARE")
CASCADE_GAP: Setting[float | None] = Setting(
    "cascade_gap", positive_duration, None,
    "The mean gap within a cascade. Default: a hundredth of the platform's MTBF.", "DURATION")
CHECKPOINT: Setting[str | float | None] = Setting(
    "checkpoint", _rule, None, "A rule, or the work between two checkpoints. Default: none.",
    "RULE|DURATION", choices=_rules)
CHECKPOINT_COST: Setting[float | None] = Setting(
    "checkpoint_cost", duration, None, "The time that a checkpoint takes.", "DURATION")
CHECKPOINT_VOLUME: Setting[float | None] = Setting(
    "checkpoint_volume", _volume, None,
    "Or what each node writes to the file system, in competition with other jobs.", "BYTES")
RECOVERY_COST: Setting[float | None] = Setting(
    "recovery_cost", duration, None,
    "The time that a restart takes. Default: that of a checkpoint, if jobs take any.", "DURATION")
ASSUMED_FAILURES: Setting[Any] = Setting(
    "assumed_failures", anything, None,
    "The law that checkpoint rules believe. Default: that of --failures, or a trace's MTBF.", "LAW")
STEALING: Setting[str | None] = Setting(
    "stealing", _variant, None, "Let a failed job take a node from a running one. The main "
    "variant is 111.", "VARIANT", choices=_variants)
# fmt: on

ALL: tuple[Setting[Any], ...] = (
    *(FAILURES, FAILURE_SYSTEM, DOWNTIME, PLATFORM_AGE, CASCADES, CASCADE_GAP),
    *(CHECKPOINT, CHECKPOINT_COST, CHECKPOINT_VOLUME, RECOVERY_COST, ASSUMED_FAILURES, STEALING),
)
