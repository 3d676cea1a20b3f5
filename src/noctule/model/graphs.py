"""An order for numbered tasks, of which `parents[i]` must end before task i starts."""

from collections.abc import Sequence


class Cycle(ValueError):
    """`tasks` lie on a cycle, each before the next."""

    def __init__(self, tasks: list[int]) -> None:
        super().__init__(f"the tasks {tasks[:10]} follow one another in a cycle")
        self.tasks = tasks


def children_first(parents: Sequence[Sequence[int]]) -> list[int]:
    """Every task, before its parents. Raises `Cycle`. `graphlib` is slower."""
    children = [0] * len(parents)
    for own in parents:
        for parent in own:
            children[parent] += 1
    order = [task for task, count in enumerate(children) if not count]
    for task in order:  # grows as it is read
        for parent in parents[task]:
            children[parent] -= 1
            if not children[parent]:
                order.append(parent)
    if len(order) < len(parents):
        # Each task that is left has a child that is left.
        child = {p: task for task, own in enumerate(parents) if children[task] for p in own}
        seen: dict[int, int] = {}
        task = min(child)
        while task not in seen:
            seen[task], task = len(seen), child[task]
        raise Cycle([*list(seen)[seen[task] :], task])
    return order
