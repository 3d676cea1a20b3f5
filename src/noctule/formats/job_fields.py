"""A job's needs and ties as named fields, which CSV tables and Batsim's JSON share."""

import re
from contextlib import suppress
from typing import Any

from noctule.model.needs import WHOLE, Needs
from noctule.model.workload import NO_TIES, JobSpec, Ties

LEAST_BARE_MEMORY = 1e6
"""A smaller number with no unit cannot be meant as bytes."""
_MEMORY_UNIT = re.compile(r"(?:([kmgtp])(i?))?(b|bytes?|)", re.IGNORECASE)
_AMOUNTS = {
    "cores": ("cpus", "cores_per_node"),
    "memory": ("memory", "memory_per_node"),
    "gpus": ("gpus", "gpus_per_node"),
}
_TEXTS = ("gpu_type", "constraint", "start_group", "recorded_nodes")
_TIMES = ("eligible", "think_time", "recorded_hold")
FIELDS = frozenset((*sum(_AMOUNTS.values(), ()), *_TEXTS, *_TIMES, "exclusive", "after"))


def memory_unit(unit: str) -> float:
    """Bytes. `GB` counts in thousands, and `GiB` and Slurm's `G` in powers of 1024.

    >>> [memory_unit(unit) for unit in ("kb", "KiB", "K", "B")]
    [1000.0, 1024.0, 1024.0, 1.0]
    """
    if not (match := _MEMORY_UNIT.fullmatch(unit)):
        raise ValueError(unit)
    prefix, binary, noun = match.groups("")
    return (1000.0 if noun and not binary else 1024.0) ** " kmgtp".index(prefix.lower() or " ")


def needs_on_each_node(
    cores: float, memory: float, gpus: float, gpu_type: str, constraint: str, exclusive: bool
) -> Needs | None:
    # Memory alone does not tell how many such jobs a node can run.
    exclusive = exclusive or bool(memory and not cores and not gpus)
    needs = Needs(cores, memory, gpus, gpu_type or None, constraint or None, exclusive)
    return None if needs == WHOLE else needs


def parents_in(text: str) -> tuple[str, ...]:
    """The ids in a list, which may be spelled as Slurm's dependencies are.

    >>> parents_in("1 a_2"), parents_in("afterok:1:2(unfulfilled),afterany:3"), parents_in("[4, 5]")
    (('1', 'a_2'), ('1', '2', '3'), ('4', '5'))
    """
    if re.match(r"after[a-z]*:", text):
        text = re.sub(r"after[a-z]*:|\([a-z]*\)|:", " ", text)
    elif text.startswith("["):
        text = re.sub(r"['\"]", "", text[1:].removesuffix("]"))
    return tuple(re.findall(r"[^\s,;]+", text))


def fields_of(job: JobSpec) -> dict[str, Any]:
    """Those that it states. `take_fields` reads them back."""
    if not (job.needs or job.ties or job.recorded_nodes):
        return {}
    needs, ties = job.needs or WHOLE, job.ties or NO_TIES
    memory = needs.memory
    fields = {
        "cores_per_node": needs.cores,
        "memory_per_node": f"{memory!r}B" if 0 < memory < LEAST_BARE_MEMORY else memory,
        "gpus_per_node": needs.gpus,
        "gpu_type": needs.gpu_type,
        "constraint": needs.constraint,
        "exclusive": needs.exclusive,
        "eligible": ties.eligible and job.submit + ties.eligible,
        "after": ties.after,
        "think_time": ties.think_time,
        "recorded_hold": ties.recorded_hold,
        "start_group": ties.group,
        "recorded_nodes": job.recorded_nodes,
        **dict(needs.pools),
    }
    return {
        name: int(value) if type(value) is float and value.is_integer() else value
        for name, value in fields.items()
        if value
    }


def take_fields(job: JobSpec) -> None:
    """Move needs and ties out of `extra`. A value of another kind is not ours, and stays there."""
    extra = dict(job.extra or {})
    found = {}
    for name in FIELDS.intersection(extra):
        if (value := _checked(name, extra[name])) is not None:
            found[name] = value
            del extra[name]
    cores, memory, gpus = (
        found.get(each) or found.get(total, 0.0) / max(job.size, 1)
        for total, each in _AMOUNTS.values()
    )
    gpu_type, constraint, group, nodes = (found.get(name, "") for name in _TEXTS)
    eligible, think_time, hold = (found.get(name, 0.0) for name in _TIMES)
    exclusive, held = found.get("exclusive", False), round(max(eligible - job.submit, 0.0), 6)
    job.needs = needs_on_each_node(cores, memory, gpus, gpu_type, constraint, exclusive)
    ties = Ties(held, found.get("after", ()), think_time, group or None, hold)
    job.ties = None if ties == NO_TIES else ties
    job.recorded_nodes, job.extra = nodes or None, extra or None


def _checked(name: str, value: Any) -> Any:
    if name in _TEXTS:
        return str(value) if type(value) in (str, int) else None
    if name == "exclusive":
        return bool(value) if value in (0, 1) else None
    if name == "after":
        if type(value) is list and all(type(id) in (str, int) for id in value):
            return tuple(map(str, value))
        return parents_in(str(value)) if type(value) in (str, int) else None
    is_memory = name in _AMOUNTS["memory"]
    if is_memory and type(value) is str:
        with suppress(ValueError):
            if size := re.fullmatch(r"([\d.]{1,30}) ?([A-Za-z]+)", value):
                return float(size[1]) * memory_unit(size[2])
    if type(value) not in (int, float) or not 0 <= value < 1e18:
        return None
    return None if is_memory and 0 < value < LEAST_BARE_MEMORY else float(value)
