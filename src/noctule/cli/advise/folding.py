"""`noctule advise folding`."""

from noctule.cli.options import (
    JSON,
    option,
    up_to,
)
from noctule.cli.output import print_json, print_table, say, warn
from noctule.generators.platforms import MAX_NODES
from noctule.theory.control.folding import COMPUTE_NODES, IO_NODES, folding_limit


def command(
    compute_nodes: int = option("N", "Compute nodes of the system under test.", up_to(MAX_NODES)),
    io_nodes: int = option("N", "Its file system's I/O nodes.", up_to(MAX_NODES)),
    json: bool = JSON,
) -> None:
    """Tell how many virtual nodes one machine can carry in a test with a real OrangeFS."""
    factor, fitted = folding_limit(compute_nodes, io_nodes)
    machines = -(-compute_nodes // int(factor))
    outside = (
        f"The rule was fitted on {COMPUTE_NODES[0]} to {COMPUTE_NODES[1]} compute nodes and "
        f"{IO_NODES[0]} to {IO_NODES[1]} I/O nodes. This case lies outside: check it by a test."
    )
    warnings = [] if fitted else [outside]
    if json:
        answer = {"folding": factor, "machines": machines, "fitted": fitted, "warnings": warnings}
        return print_json(answer)
    print_table(
        [
            ("Breaking point, in virtual nodes a machine", f"{factor:g}"),
            ("Machines for the compute nodes", f"{machines:,}"),
        ]
    )
    say(
        "\nThe rule is 1 + 0.3 * compute nodes - 0.5 * I/O nodes, from OrangeFS on one cluster.\n"
        "On NFS, folding leaves write times as they are, and read times grow quadratically."
    )
    warn(*warnings)
