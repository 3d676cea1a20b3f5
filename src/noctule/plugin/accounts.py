"""The account of lost work, which features share."""

from noctule.execution.accounts import NodeTimeAccount
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.basics import TRIM, WINDOW


def keep_account(assembly: Assembly, *, shares: bool = True) -> None:
    """The run's one account of lost work, for every feature that kills jobs and resubmits them."""

    if not (account := assembly.find(NodeTimeAccount)):
        account = NodeTimeAccount(assembly.settings[WINDOW], assembly.settings[TRIM])
        assembly.add(Stage.ACCOUNTING, account)
    account.shares |= shares
