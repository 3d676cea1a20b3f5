"""Where each node that runs no normal job is: idle, lent, parked or out of service."""

from math import inf

from noctule.core.node_pool import NodePool
from noctule.model.job import Attempt
from noctule.model.nodeset import NodeSet


class NodePools:
    """Idle, lent and parked nodes are free, and a normal job takes them in that order."""

    def __init__(self, size: int) -> None:
        self.idle = NodePool(size)
        self.lent = NodePool()
        """Running the best-effort `tasks`, which are listed oldest first."""
        self.tasks: dict[Attempt, None] = {}
        self.spares_tasks = True
        self.parked = NodePool()
        """Asleep, or otherwise slow to come by."""
        self.down = NodePool()
        self.draining = NodePool()
        """Running a job, and down from the moment that it ends."""
        self.returns: dict[float, NodePool] = {}
        """Down or draining nodes whose return is known, by its time."""
        self._again: list[NodeSet] = []
        """Entry k holds the nodes that have been withdrawn more than k + 1 times over."""

    @property
    def free(self) -> NodeSet:
        return NodeSet.union_of(pool.nodes for pool in (self.idle, self.lent, self.parked))

    @property
    def offered(self) -> NodeSet:
        """What a placement chooses from."""
        return self.idle.nodes if self.spares_tasks else self.idle.nodes | self.lent.nodes

    def pick_beyond_idle(self, count: int) -> NodeSet:
        """Every idle node, then those of the youngest tasks, then parked ones."""
        parts = [self.idle.nodes]
        count -= self.idle.count
        for task in reversed(self.tasks):
            if count <= 0:
                break
            parts.append(task.nodes.lowest(count))
            count -= task.job.size
        return NodeSet.union_of([*parts, self.parked.nodes.lowest(count)])

    def tasks_on(self, nodes: NodeSet) -> list[Attempt]:
        """The best-effort tasks that use any of these nodes, youngest first."""
        left = len(nodes & self.lent.nodes)
        found = []
        for task in reversed(self.tasks):
            if not left:
                break
            if shared := len(task.nodes & nodes):
                found.append(task)
                left -= shared
        return found

    def withdraw(self, nodes: NodeSet, until: float) -> NodeSet:
        """Take nodes out of service, none of them lent. Returns those that were free."""
        again = self.withdrawn_among(nodes)
        fresh = nodes - again
        self._forget_return(again)
        for depth, level in enumerate(self._again):
            self._again[depth], again = level | again, level & again
        if again:
            self._again.append(again)
        if fresh and until < inf:
            self.returns.setdefault(until, NodePool()).add(fresh.bounds)
        free = self.idle.take(fresh) | self.parked.take(fresh)
        self.down.add(free.bounds)
        self.draining.add((fresh - free).bounds)
        return free

    def restore(self, nodes: NodeSet) -> NodeSet:
        """Put nodes back in service. Returns those that were down, and are now idle."""
        for depth, level in reversed(list(enumerate(self._again))):
            self._again[depth], nodes = level - nodes, nodes - level
        self._forget_return(nodes)
        self.draining.take(nodes)
        back = self.down.take(nodes)
        self.idle.add(back.bounds)
        return back

    def withdrawn_among(self, nodes: NodeSet) -> NodeSet:
        return self.down.among(nodes) | self.draining.among(nodes)

    def by_return(self, nodes: NodeSet) -> list[tuple[float, NodeSet]]:
        """These nodes, grouped by the time of their return, which is `math.inf` if unknown."""
        groups = []
        for time, pool in self.returns.items():
            if not nodes:
                break
            if pool.may_hold(nodes) and (found := pool.among(nodes)):
                groups.append((time, found))
                nodes -= found
        return [*groups, (inf, nodes)] if nodes else groups

    def _forget_return(self, nodes: NodeSet) -> None:
        for time, found in self.by_return(nodes):
            if time < inf:
                self.returns[time].remove(found.bounds)
                if not self.returns[time].count:
                    del self.returns[time]
