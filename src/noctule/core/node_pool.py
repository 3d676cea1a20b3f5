"""A changing set of nodes, from which allocations are cut and to which they return."""

from bisect import bisect_right

from noctule.model.nodeset import Bounds, NodeSet, overlap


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
        if (cut := (low := bounds[0]) + count) < bounds[1]:  # one start in two, spared the slices
            bounds[0] = cut
            return low, cut
        i = 1
        while (cut := bounds[i - 1] + count) > bounds[i]:
            count = cut - bounds[i]
            i += 2
        taken = (*bounds[:i], cut)
        if cut == bounds[i]:
            del bounds[: i + 1]
        else:
            bounds[:i] = (cut,)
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
        self.put_back(nodes, sum(nodes[1::2]) - sum(nodes[::2]))

    def remove(self, nodes: Bounds) -> None:
        """Take out nodes of which all are here."""
        self.put_back(nodes, sum(nodes[::2]) - sum(nodes[1::2]))  # their edges cancel either way

    def put_back(self, nodes: Bounds, count: int) -> None:
        """`add`, for a caller that knows their number.

        The intervals that fall in one gap go in together, as most often all of a job's do.
        """
        bounds = self._bounds
        self.count += count
        at, total = 0, len(nodes)
        while at < total:
            i = bisect_right(bounds, nodes[at])
            if i == len(bounds) or (gap_end := bounds[i]) > nodes[-1]:
                bounds[i:i] = nodes[at:] if at else nodes
                at = total
            else:
                first, at = at, total if gap_end == nodes[-1] else bisect_right(nodes, gap_end)
                if gap_end == nodes[at - 1]:
                    bounds[i : i + 1] = nodes[first : at - 1]
                else:
                    bounds[i:i] = nodes[first:at]
            if i and bounds[i - 1] == bounds[i]:
                del bounds[i - 1 : i + 1]

    def may_hold(self, nodes: NodeSet) -> bool:
        """Whether the two ranges meet, in a tenth of the time of `among`. Neither may be empty."""
        return self._bounds[0] < nodes.bounds[-1] and nodes.bounds[0] < self._bounds[-1]

    def among(self, nodes: NodeSet) -> NodeSet:
        """Those of the nodes that are here."""
        return NodeSet.from_bounds(overlap(nodes.bounds, self._bounds))

    def take(self, nodes: NodeSet) -> NodeSet:
        """Remove those of the nodes that are here, and return them."""
        if found := self.among(nodes):
            self.remove(found.bounds)
        return found
