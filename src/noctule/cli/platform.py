"""Generate SimGrid platforms, and describe any machine."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from noctule.cli.options import JSON, OVERWRITE, argument, each, option, output, switch
from noctule.cli.output import print_json, print_table, say, tell, warn
from noctule.formats.machine_files import read_machine
from noctule.formats.named_nodes import Node, names_in, parse_memory
from noctule.formats.simgrid import parse_roles
from noctule.formats.simgrid_xml import SPEED, parse_quantity
from noctule.formats.writing import whole_file
from noctule.generators.platforms import SIGNATURE, PowerStates, platform_xml
from noctule.model.platform_facts import describe_platform
from noctule.model.units import format_quantity, parse_bytes, parse_duration
from noctule.plugin.settings import natural, number

COMMANDS = "generate", "describe"

_SHOWN = 20


_Figures = dict[str, Any]


def _group(text: str) -> tuple[int, float]:
    count, at, speed = (part.strip() for part in text.partition("@"))
    if not count.isdecimal() or count.startswith("0"):
        raise ValueError(f"{text!r} is not a number of nodes; write 32, or 24@1Gf,8@2.5Gf")
    if speed and not speed[-1].isalpha():
        raise ValueError(f"the speed {speed!r} has no unit; write it as 2.5Gf")
    return int(count), parse_quantity(speed if at else "1Gf", SPEED)


def _figures(**parsers: Callable[[str], float]) -> Callable[[str], _Figures]:
    def parse(text: str) -> _Figures:
        if len(parts := text.split(",")) != len(parsers):
            raise ValueError(f"give {len(parsers)} values, with commas between them, not {text!r}")
        return {name: parsers[name](part) for name, part in zip(parsers, parts, strict=True)}

    return parse


_WATTS = _figures(off=number, idle=number, busy=number)
_OFF = _figures(switch_off_seconds=parse_duration, switch_off_watts=number)
_ON = _figures(switch_on_seconds=parse_duration, switch_on_watts=number)


def generate(
    nodes: list[tuple[int, float]] = option(
        "N|N@SPEED,...", "How many; 24@1Gf,8@2Gf mixes speeds.", each(_group)
    ),
    out: Path | None = output("XML", "Default: print it."),
    cores: int = option("N", "Cores of each node.", default="1"),
    memory: float | None = option("SIZE", "Of each node. Default: no limit.", parse_memory),
    gpus: int = option("N", "GPUs of each node.", natural, "0"),
    gpu_type: str | None = option("NAME", "The type of those GPUs."),
    features: str | None = option("NAME,...", "Of each node, for the constraints of jobs."),
    stores: str = option("NAME,...", 'The storage hosts; "" for none.', default="pfs"),
    node_bandwidth: float = option("RATE", "Of each node, each way.", parse_bytes, "10GBps"),
    pfs_bandwidth: float = option(
        "RATE", "Of each store, both ways in all.", parse_bytes, "100GBps"
    ),
    backbone_bandwidth: float | None = option(
        "RATE", "Shared by the nodes of one speed. Default: no limit.", parse_bytes
    ),
    energy: bool = switch("Add watts, frequencies and a sleep state."),
    watts: list[_Figures] | None = option(
        "OFF,IDLE,BUSY",
        "Implies --energy. Default: 9.75,95,190.738. A slash separates groups.",
        each(_WATTS, "/"),
    ),
    frequencies: list[float] | None = option(
        "SHARE,...", "Implies --energy. Default: 1,0.9,0.8,0.7,0.6,0.5.", each(number)
    ),
    switch_off: _Figures | None = option(
        "DURATION,WATTS", "Implies --energy. Default: 6.1,100.997.", _OFF
    ),
    switch_on: _Figures | None = option(
        "DURATION,WATTS", "Implies --energy. Default: 151.52,125.174.", _ON
    ),
    overwrite: bool = OVERWRITE,
) -> None:
    """Write a flat cluster with a master and stores, for Noctule and for Batsim."""
    figures = (switch_off or {}) | (switch_on or {})
    if frequencies:
        figures["frequencies"] = frequencies
    power = [PowerStates(**figures | own) for own in watts or [{}]]
    xml = platform_xml(
        nodes,
        stores=filter(None, map(str.strip, stores.split(","))),
        cores=cores,
        properties=Node(cores, memory, gpus, gpu_type or "", names_in(features or "")).properties,
        node_bandwidth=node_bandwidth,
        pfs_bandwidth=pfs_bandwidth,
        backbone_bandwidth=backbone_bandwidth,
        power=(power if power[1:] else power[0]) if energy or figures or watts else None,
    )
    if out is None:
        print(xml, end="")
        return
    with whole_file(out, SIGNATURE, overwrite=overwrite) as draft:
        draft.write_text(xml, encoding="utf-8")
    tell(f"Wrote {out}.")


def describe(
    platform: Path = argument("FILE", "SimGrid XML, a slurm.conf, sinfo's output or a table."),
    master: str | None = option("HOST", "The master host, if no role or name marks it."),
    roles: dict[str, str] | None = option(
        "HOST,...:ROLE", "Make hosts storage, master or compute_node.", parse_roles
    ),
    json: bool = JSON,
) -> None:
    """Check a platform, and show its hosts with the ids that a run gives them."""
    facts = describe_platform(read_machine(platform, master, roles))
    if json:
        print_json(facts)
        return
    totals = [(key.replace("_", " ").capitalize(), facts[key]) for key in _TOTALS]
    totals += [("Memory", _memory(facts["memory"]))] if facts["memory"] else []
    totals += [("GPUs", f"{facts['gpus']:,.10g}")] if facts["gpus"] else []
    print_table([*totals, ("Peak speed", _rate(facts["flops"], "flop/s"))], left=(0, 1))
    say()
    header = ("Ids", "First host", "Nodes", "Cores", "Speed", "States", "Watts idle-busy")
    print_table(map(_group_row, facts["groups"][:_SHOWN]), header, left=(0, 1))
    if len(facts["groups"]) > _SHOWN:
        say(f"... and {len(facts['groups']) - _SHOWN} more groups, which --json lists.")
    if any(group[key] for group in facts["groups"] for key in _RESOURCES):
        say()
        titles = ("Ids", "Memory", "GPUs", "GPU type", "Partitions", "Features")
        print_table(map(_resource_row, facts["groups"][:_SHOWN]), titles, left=(0, 3, 4, 5))
    if facts["partitions"]:
        say()
        rows = [
            [name + " (default)" * own["default"], own["nodes"], own["cores"], f"{own['gpus']:g}"]
            for name, own in facts["partitions"].items()
        ]
        print_table(rows, ("Partition", "Nodes", "Cores", "GPUs"), left=(0,))
    if facts["stores"]:
        say()
        columns = ("Id", "Store", "Write", "Read", "Write, one node")
        print_table(map(_store_row, facts["stores"]), columns, left=(0, 1))
    warn(*facts["warnings"])


_TOTALS = ("compute_nodes", "cores", "storage_nodes", "master", "zones")
_RESOURCES = ("memory", "gpus", "gpu_type", "partitions", "features")


def _group_row(group: dict[str, Any]) -> list[object]:
    ids, watts = group["ids"], group["idle_watts"]
    return [
        ids if len(ids) < 30 else ids[:26].rpartition(" ")[0] + " ...",
        *(group[key] for key in ("first_host", "nodes", "cores")),
        _rate(group["speed"], "flop/s"),
        group["power_states"],
        "-" if watts is None else f"{watts:g}-{group['busy_watts']:g}",
    ]


def _resource_row(group: dict[str, Any]) -> list[object]:
    names = group["gpu_type"], ",".join(group["partitions"]), ",".join(group["features"])
    amounts = _memory(group["memory"]), f"{group['gpus']:g}"
    return [_group_row(group)[0], *amounts, *(name or "-" for name in names)]


def _memory(count: float | None) -> str:
    return "-" if count is None else f"{count / 2**30:,.1f} GiB"


def _store_row(store: dict[str, Any]) -> list[object]:
    keys = ("write_bandwidth", "read_bandwidth", "node_write_bandwidth")
    return [store["id"], store["name"], *(_rate(store[key], "B/s") for key in keys)]


def _rate(value: float | None, unit: str) -> str:
    return "-" if value is None else format_quantity(value, unit)
