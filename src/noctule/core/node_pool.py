"""A changing set of nodes, from which allocations are cut and to which they return."""

from bisect import bisect_right

from noctule.model.nodeset import Bounds, NodeSet


class NodePool:
    """Intervals in one flat sorted list: no operation's cost depends on the number of nodes."""

    __slots__ = ("_bounds", "count")

    def __init__(self, size: int = 0) -> None:
        self._bounds = [0, size] if size else []
        self.count = size

    @property
    def nodes(self) -> NodeSet:
        return NodeSet.from_bounds(tuple(self._bounds))

    def take_lowest(self, count: int) -> Bounds:
        """Remove the `count` lowest nodes. There must be that many."""
        bounds = self._bounds
        self.count -= count
        i = 0
        while (width := bounds[i + 1] - bounds[i]) < count:
            count -= width
            i += 2
        cut = bounds[i] + count
        taken = (*bounds[: i + 1], cut)
        if width == count:
            del bounds[: i + 2]
        else:
            bounds[: i + 1] = (cut,)
        return taken

    def take_highest(self, count: int) -> Bounds:
        """Remove the `count` highest nodes. There must be that many."""
        bounds = self._bounds
        self.count -= count
        i = len(bounds) - 1
        while (width := bounds[i] - bounds[i - 1]) < count:
            count -= width
            i -= 2
        cut = bounds[i] - count
        taken = (cut, *bounds[i:])
        if width == count:
            del bounds[i - 1 :]
        else:
            bounds[i:] = (cut,)
        return taken

    def add(self, nodes: Bounds) -> None:
        """Put in nodes of which none is here."""
        bounds = self._bounds
        edges = iter(nodes)
        for low in edges:
            high = next(edges)
            self.count += high - low
            i = bisect_right(bounds, low)
            joins_right = i < len(bounds) and bounds[i] == high
            if i and bounds[i - 1] == low:
                if joins_right:
                    del bounds[i - 1 : i + 1]
                else:
                    bounds[i - 1] = high
            elif joins_right:
                bounds[i] = low
            else:
                bounds[i:i] = low, high

    def remove(self, nodes: Bounds) -> None:
        """Take out nodes of which all are here."""
        before = self.count
        self.add(nodes)  # either way, their edges cancel those that they meet
        self.count = 2 * before - self.count

    def take(self, nodes: NodeSet) -> NodeSet:
        """Remove those of the nodes that are here, and return them."""
        bounds = self._bounds
        taken: list[int] = []
        for low, high in nodes.intervals():
            i, j = bisect_right(bounds, low), bisect_right(bounds, high - 1)
            taken += [low] * (i % 2) + bounds[i:j] + [high] * (j % 2)
            if j % 2:
                after = [] if bounds[j] == high else [high]
                bounds[j : j + 1 - len(after)] = after
            if i % 2 and bounds[i - 1] == low:
                del bounds[i - 1 : j]
            else:
                bounds[i:j] = [low] * (i % 2)
        found = NodeSet.from_bounds(tuple(taken))
        self.count -= len(found)
        return found
