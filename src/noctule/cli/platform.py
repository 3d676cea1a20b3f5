"""`noctule platform`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from noctule.cli.app import new_app
from noctule.cli.options import Json, Overwrite, option, parsed
from noctule.cli.output import print_json, print_table, say, tell, warn
from noctule.formats.writing import whole_file
from noctule.model.errors import InputError
from noctule.model.units import format_quantity, parse_bytes, parse_duration

app = new_app("Generate and describe SimGrid platforms.")

_SHOWN = 20


@app.command()
def generate(
    nodes: Annotated[str, option("N|N@SPEED,...", "How many; 24@1Gf,8@2Gf mixes speeds.")],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="XML", help="Default: print it.")
    ] = None,
    cores: Annotated[int, option("N", "Cores of each node.")] = 1,
    stores: Annotated[str, option("NAME,...", 'The storage hosts; "" for none.')] = "pfs",
    node_bandwidth: Annotated[str, option("RATE", "Of each node, each way.")] = "10GBps",
    pfs_bandwidth: Annotated[str, option("RATE", "Of each store, both ways in all.")] = "100GBps",
    backbone_bandwidth: Annotated[
        str | None, option("RATE", "Shared by the nodes of one speed. Default: no limit.")
    ] = None,
    energy: Annotated[
        bool, typer.Option("--energy", help="Add watts, frequencies and a sleep state.")
    ] = False,
    watts: Annotated[
        str | None,
        option(
            "OFF,IDLE,BUSY", "Implies --energy. Default: 9.75,95,190.738. A slash separates groups."
        ),
    ] = None,
    frequencies: Annotated[
        str | None, option("SHARE,...", "Implies --energy. Default: 1,0.9,0.8,0.7,0.6,0.5.")
    ] = None,
    switch_off: Annotated[
        str | None, option("DURATION,WATTS", "Implies --energy. Default: 6.1,100.997.")
    ] = None,
    switch_on: Annotated[
        str | None, option("DURATION,WATTS", "Implies --energy. Default: 151.52,125.174.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a flat cluster with a master and stores, for Noctule and for Batsim."""
    from noctule.generators.platforms import SIGNATURE, PowerStates, platform_xml

    figures: dict[str, Any] = {}
    by_group: list[dict[str, Any]] = [
        _values("--watts", each, off=_number, idle=_number, busy=_number)
        for each in (watts.split("/") if watts else ())
    ]
    if len(by_group) == 1:
        figures |= by_group.pop()
    if frequencies:
        shares = frequencies.split(",")
        figures["frequencies"] = [parsed("--frequencies", _number, share) for share in shares]
    if switch_off:
        figures |= _values(
            "--switch-off", switch_off, switch_off_seconds=parse_duration, switch_off_watts=_number
        )
    if switch_on:
        figures |= _values(
            "--switch-on", switch_on, switch_on_seconds=parse_duration, switch_on_watts=_number
        )
    backbone = backbone_bandwidth
    xml = platform_xml(
        [parsed("--nodes", _group, group) for group in nodes.split(",")],
        stores=filter(None, map(str.strip, stores.split(","))),
        cores=cores,
        node_bandwidth=parsed("--node-bandwidth", parse_bytes, node_bandwidth),
        pfs_bandwidth=parsed("--pfs-bandwidth", parse_bytes, pfs_bandwidth),
        backbone_bandwidth=parsed("--backbone-bandwidth", parse_bytes, backbone)
        if backbone
        else None,
        power=[PowerStates(**figures | own) for own in by_group]
        or (PowerStates(**figures) if energy or figures else None),
    )
    if out is None:
        print(xml, end="")
        return
    with whole_file(out, SIGNATURE, overwrite=overwrite) as draft:
        draft.write_text(xml, encoding="utf-8")
    tell(f"Wrote {out}.")


@app.command()
def describe(
    platform: Annotated[Path, typer.Argument(metavar="XML", help="A SimGrid platform file.")],
    master: Annotated[
        str | None, option("HOST", "The master host, if no role or name marks it.")
    ] = None,
    json: Json = False,
) -> None:
    """Check a platform, and show its hosts with the ids that Batsim gives them."""
    from noctule.formats.simgrid import read_platform
    from noctule.model.platform_facts import describe_platform

    facts = describe_platform(read_platform(platform, master))
    if json:
        print_json(facts)
        return
    totals = [(key.replace("_", " ").capitalize(), facts[key]) for key in _TOTALS]
    print_table([*totals, ("Peak speed", _rate(facts["flops"], "flop/s"))], left=(0, 1))
    say()
    header = ("Ids", "First host", "Nodes", "Cores", "Speed", "States", "Watts idle-busy")
    print_table(map(_group_row, facts["groups"][:_SHOWN]), header, left=(0, 1))
    if len(facts["groups"]) > _SHOWN:
        say(f"... and {len(facts['groups']) - _SHOWN} more groups, which --json lists.")
    if facts["stores"]:
        say()
        columns = ("Id", "Store", "Write", "Read", "Write, one node")
        print_table(map(_store_row, facts["stores"]), columns, left=(0, 1))
    for warning in facts["warnings"]:
        warn(warning)


_TOTALS = ("compute_nodes", "cores", "storage_nodes", "master", "zones")


def _group_row(group: dict[str, Any]) -> list[object]:
    ids, watts = group["ids"], group["idle_watts"]
    return [
        ids if len(ids) < 30 else ids[:26].rpartition(" ")[0] + " ...",
        *(group[key] for key in ("first_host", "nodes", "cores")),
        _rate(group["speed"], "flop/s"),
        group["power_states"],
        "-" if watts is None else f"{watts:g}-{group['busy_watts']:g}",
    ]


def _store_row(store: dict[str, Any]) -> list[object]:
    keys = ("write_bandwidth", "read_bandwidth", "node_write_bandwidth")
    return [store["id"], store["name"], *(_rate(store[key], "B/s") for key in keys)]


def _rate(value: float | None, unit: str) -> str:
    return "-" if value is None else format_quantity(value, unit)


def _group(text: str) -> tuple[int, float]:
    from noctule.formats.simgrid_xml import SPEED, parse_quantity

    count, at, speed = (part.strip() for part in text.partition("@"))
    if not count.isdecimal() or count.startswith("0"):
        raise ValueError(f"{text!r} is not a number of nodes; write 32, or 24@1Gf,8@2.5Gf")
    if speed and not speed[-1].isalpha():
        raise ValueError(f"the speed {speed!r} has no unit; write it as 2.5Gf")
    return int(count), parse_quantity(speed if at else "1Gf", SPEED)


def _values(flag: str, text: str, **parsers: Callable[[str], float]) -> dict[str, float]:
    parts = text.split(",")
    if len(parts) != len(parsers):
        raise InputError(f"{flag} {text}: give {len(parsers)} values, with commas between them.")
    pairs = zip(parsers.items(), parts, strict=True)
    return {name: parsed(flag, parse, part) for (name, parse), part in pairs}


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a number; write it as 0.5") from None
