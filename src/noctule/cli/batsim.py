"""`noctule-batsim`: the embedded engine behind the command line of Batsim 4."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import fields
from time import perf_counter

from noctule.batsim.dropin.catalogue import Catalogue
from noctule.batsim.dropin.server import Server
from noctule.batsim.dropin.socket import converse
from noctule.batsim.protocol.batsim4_server import Options
from noctule.cli.main import exit_status
from noctule.cli.output import tell
from noctule.cli.parser import Parser
from noctule.formats.batsim_outputs import VERSION, clear_outputs, write_outputs
from noctule.formats.batsim_workload import read_document
from noctule.formats.external_events import read_external_events
from noctule.formats.files import read_text
from noctule.formats.simgrid import parse_roles, read_platform
from noctule.model.errors import InputError, NoctuleError
from noctule.model.power import energy_gap

_NEEDS_BATSIM = "run real Batsim for that"
# flags: (number of values, why not, and the cure)
_REFUSED = {
    ("-W", "--workflow"): (1, f"workflows are not modelled; {_NEEDS_BATSIM}"),
    ("--WS", "--workflow-start"): (2, f"workflows are not modelled; {_NEEDS_BATSIM}"),
    ("--sg-cfg",): (1, f"there is no SimGrid here to configure; {_NEEDS_BATSIM}"),
    ("--simgrid-version",): (0, "there is no SimGrid here; the model is that of SimGrid 3.32"),
    ("--enable-redis",): (0, "drop it, and jobs and profiles travel in the messages"),
    ("--no-sched",): (0, "use `noctule run`, which needs no separate scheduler"),
}
_SWITCHES = {
    "--mmax-workload": "keep as many compute hosts as the largest nb_res",
    "--forward-profiles-on-submission": "attach its profile to each submitted job",
    "--enable-dynamic-jobs": "let the scheduler register jobs and profiles",
    "--acknowledge-dynamic-jobs": "answer each registered job with JOB_SUBMITTED",
    "--enable-profile-reuse": "keep a profile after a job that used it has ended",
    "--enable-compute-sharing": "let several jobs hold one compute host",
    "--disable-storage-sharing": "let only one job hold each storage host",
    "--forward-unknown-events": "pass on external events of other types",
    "--disable-machine-state-tracing": "do not write PREFIX_machine_states.csv",
    "--disable-schedule-tracing": "always so: no Pajé trace is written",
    "--dump-execution-context": "print the endpoint and the prefix as JSON, and stop",
}


class _Refuse(argparse.Action):
    def __call__(self, *arguments: object, **_: object) -> None:
        raise InputError(f"{arguments[-1]} is not supported: {self.const}.")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = Parser(
        "noctule-batsim",
        usage="%(prog)s -p PLATFORM [-w WORKLOAD]... [options]",
        description="Simulate as Batsim 4 does, for a scheduler that waits at the socket endpoint.",
    )
    add = parser.add_argument
    add("--version", action="version", version=VERSION)
    add("-p", "--platform", required=True, metavar="XML", help="the SimGrid platform")
    add("-w", "--workload", action="append", default=[], metavar="JSON", help="may be repeated")
    add("--events", action="append", metavar="FILE", help="external events; may be repeated")
    add("-m", "--master-host", metavar="NAME", help="the host that never computes (master_host)")
    add(
        "-r",
        "--add-role-to-hosts",
        action="append",
        default=[],
        metavar="HOST,HOST:ROLE",
        help="give hosts the role master, storage or compute_node",
    )
    add("-E", "--energy", action="store_true", help="account for energy, and allow power states")
    add("-s", "--socket-endpoint", default="tcp://localhost:28000", help="default: %(default)s")
    add("-e", "--export", default="out", metavar="PREFIX", help="of the files; default: out")
    add("--mmax", type=int, default=0, metavar="N", help="keep only N compute hosts")
    for flag, meaning in _SWITCHES.items():
        add(flag, action="store_true", help=meaning)
    config = parser.add_mutually_exclusive_group().add_argument
    config("--sched-cfg", default="", metavar="TEXT", help="is handed to the scheduler")
    config("--sched-cfg-file", metavar="FILE", help="the same, from a file")
    levels = "quiet", "network-only", "information", "debug"
    add("-v", "--verbosity", choices=levels, default="information", help="two print every message")
    add("-q", "--quiet", dest="verbosity", action="store_const", const="quiet")

    idle = parser.add_argument_group("without effect, as there is no Redis, workflow or SimGrid")
    idle.add_argument("--redis-hostname", default="127.0.0.1", metavar="HOST")
    idle.add_argument("--redis-port", type=int, default=6379, metavar="PORT")
    idle.add_argument("--redis-prefix", default="default", metavar="PREFIX")
    idle.add_argument("--workflow-jobs-limit", metavar="N")
    idle.add_argument("--ignore-beyond-last-workflow", action="store_true")
    idle.add_argument("--sg-log", metavar="OPTION")
    refused = parser.add_argument_group("refused")
    for flags, (count, reason) in _REFUSED.items():
        refused.add_argument(
            *flags, action=_Refuse, nargs=count, const=reason, metavar="X", help=reason
        )
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    """Exit with 2 for bad input, and 1 for a scheduler's mistake or a deadlock."""

    def simulate() -> None:
        try:
            _simulate(parse(argv))
        except InputError as error:  # the engine advises a flag that only `noctule run` has
            raise InputError(str(error).replace("--backend batsim", "real Batsim")) from None

    return exit_status("noctule-batsim", simulate)


def _execution_context(arguments: argparse.Namespace) -> dict[str, object]:
    return {
        "socket_endpoint": arguments.socket_endpoint,
        "redis_enabled": False,
        "redis_hostname": arguments.redis_hostname,
        "redis_port": arguments.redis_port,
        "redis_prefix": arguments.redis_prefix,
        "export_prefix": arguments.export,
        "external_scheduler": True,
    }


def _simulate(arguments: argparse.Namespace) -> None:
    if arguments.dump_execution_context:
        return print(json.dumps(_execution_context(arguments), separators=(",", ":")))
    began = perf_counter()
    server = server_for(arguments)
    clear_outputs(arguments.export)
    chatty = arguments.verbosity in ("information", "debug")
    if chatty:
        print(f"Waiting for the scheduler at {arguments.socket_endpoint}.", file=sys.stderr)
    echo = sys.stderr if arguments.verbosity in ("network-only", "debug") else None
    waited, failure = 0.0, None
    try:
        waited = converse(server.dialogue(), arguments.socket_endpoint, echo)
    except NoctuleError as error:  # the jobs so far help to find a mistake; Ctrl-C leaves none
        failure = error
    outputs = server.tracer.outputs()
    outputs.scheduling_time, outputs.simulation_time = waited, perf_counter() - began
    if arguments.disable_machine_state_tracing:
        outputs.machine_states = None
    write_outputs(outputs, arguments.export, complete=failure is None)
    if failure:
        raise failure
    if chatty:
        print(f"Wrote {len(outputs.jobs)} jobs to {arguments.export}_jobs.csv.", file=sys.stderr)


def server_for(arguments: argparse.Namespace) -> Server:
    if arguments.sched_cfg_file:
        arguments.sched_cfg = read_text(arguments.sched_cfg_file)
    options = Options(*(getattr(arguments, field.name) for field in fields(Options)))
    if arguments.mmax < 0:
        raise InputError(f"--mmax is {arguments.mmax}; give a number of hosts, or 0 for all.")
    roles = parse_roles(",".join(texts)) if (texts := arguments.add_role_to_hosts) else None
    platform = read_platform(arguments.platform, arguments.master_host, roles)
    catalogue, sizes = Catalogue(), []
    for path in arguments.workload:
        document = read_document(path)
        catalogue.add_workload(document, os.path.abspath(path))
        sizes.append(document.nb_res or 0)
    for warning in *platform.warnings, *catalogue.notes:
        tell(f"noctule-batsim: {warning}")
    if arguments.energy and (gap := energy_gap(platform)):
        raise InputError(f"{platform.name}: --energy needs each host's wattage_per_state: {gap}")
    limits = arguments.mmax, max(sizes, default=0) if arguments.mmax_workload else 0
    if any(limits):
        platform = platform.limited_to(min(filter(None, limits)))
    events = None
    if arguments.events:
        events = read_external_events(arguments.events, platform.size + len(platform.stores))
    return Server(platform, catalogue, options, events)
