"""Batsim's external events in a run of Noctule's own."""

from noctule.features.events import EVENTS
from noctule.features.events.availability import Availability
from noctule.formats.external_events import AVAILABLE, read_external_events
from noctule.model.events import AvailabilityChanged
from noctule.model.nodeset import NodeSet
from noctule.plugin.assembly import Assembly, Stage


def install(assembly: Assembly) -> None:
    files = assembly.settings[EVENTS] or []
    platform = assembly.platform
    compute = NodeSet(range(platform.size))
    changes, unused = [], []
    hosts, away = platform.size + len(platform.stores), NodeSet()
    events = read_external_events(files, hosts, assembly.workload.calendar, assembly.workload.since)
    if not events:
        assembly.warnings.append(f"There is no external event in {', '.join(map(str, files))}.")
    for event in events:
        if event.nodes is None or event.nodes - compute:
            unused.append(event)
        if event.nodes and (nodes := event.nodes & compute):
            if event.time >= 0:
                changes.append(AvailabilityChanged(event.time, nodes, event.kind == AVAILABLE))
            else:
                away = away - nodes if event.kind == AVAILABLE else away | nodes
    if away:  # since before the run
        changes.insert(0, AvailabilityChanged(0.0, away, False))
    if unused:
        assembly.warnings.append(
            f"External events of other types, or on stores, have no effect: {len(unused)} of them, "
            f"first {unused[0].kind!r} at {unused[0].place}."
        )
    assembly.add(Stage.FAILURES, Availability(changes))
