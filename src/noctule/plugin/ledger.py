"""The account of lost work, which features share."""

from functools import partial

from noctule.execution.accounts import NodeTimeAccount
from noctule.execution.ledger import Ledger
from noctule.execution.runner import Runner
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.basics import TRIM, WINDOW


def ledger_of(assembly: Assembly, *, shares: bool = True) -> Ledger:
    """The run's one ledger, for every feature that kills jobs and resubmits them."""
    if not (account := assembly.find(NodeTimeAccount)):
        account = NodeTimeAccount(assembly.settings[WINDOW], assembly.settings[TRIM])
        assembly.add(Stage.ACCOUNTING, account)
    account.shares |= shares
    find_runner = partial(assembly.find, Runner)  # a feature that comes later may still add it
    return assembly.find(Ledger) or assembly.add(Stage.USERS, Ledger(find_runner))
