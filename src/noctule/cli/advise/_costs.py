"""The flags that the advice on checkpoints, chains and workflows shares."""

from noctule.cli.options import option, up_to
from noctule.plugin.settings import duration

node_count = up_to(10**9)
CHECKPOINT_COST = option("DURATION", "The time of a checkpoint.", duration)
RECOVERY_COST = option("DURATION", "The time of a recovery. Default: a checkpoint's.", duration)
DOWNTIME = option("DURATION", "The wait between a failure and the recovery.", duration, "0")
NODE_MTBF = option("DURATION", "The MTBF of one node.", duration)
