"""The limits of partitions, QOS and associations."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from noctule.features.slurm.request import Request, Rule
from noctule.features.slurm.site import Association, Partition, Qos, Site
from noctule.model.masks import Mask, lowest, members

SUBMIT_LIMITS = ("GrpSubmit", "MaxSubmit", "MaxSubmitPU", "MaxSubmitPA")
_OF_ONE_JOB = ("MaxTRES", "MaxTRESPerNode", "MaxWall", "MinTRES")
_OVERRIDES = {"MaxJobsPU": "MaxJobs", "MaxSubmitPU": "MaxSubmit"}
"""A QOS's limit -> the association's limit that it replaces, where their names differ."""


class Limits:
    """Counts what the running jobs hold under each limit."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._rules: dict[tuple[Partition, Qos, Association], tuple[Rule, ...]] = {}
        self._held: dict[tuple[object, ...], float] = defaultdict(float)
        self._on_node: dict[tuple[object, ...], Counter[int]] = defaultdict(Counter)
        self._nodes: dict[tuple[object, ...], Mask] = defaultdict(int)

    def refusals(self, request: Request) -> Iterator[str]:
        """The limits under which Slurm would not take the job, or could never start it."""
        partition, tres, seconds = request.partition, request.tres, request.job.walltime
        if seconds > partition.max_time and "partitiontimelimit" not in request.qos.flags:
            yield "MaxTime"
        if request.size > partition.max_nodes and "partitionmaxnodes" not in request.qos.flags:
            yield "MaxNodes"
        if request.size < partition.min_nodes and "partitionminnodes" not in request.qos.flags:
            yield "MinNodes"
        for limit, counter, resource, cap in self._all_rules(request):
            amount = seconds if resource == "seconds" else tres.get(resource, 0)
            if limit == "MaxTRESPerNode":
                amount /= request.size
            elif limit in SUBMIT_LIMITS:
                amount += self._held[counter]
            if amount < cap if limit == "MinTRES" else amount > cap:
                yield limit

    def rules_for(self, request: Request) -> tuple[Rule, ...]:
        """Those that can make it wait, and that it can meet."""
        others = (*_OF_ONE_JOB, *SUBMIT_LIMITS)
        return tuple(
            rule
            for rule in self._all_rules(request)
            if rule.limit not in others and 0 < request.tres.get(rule.resource, 0) <= rule.cap
        )

    def blocking(self, request: Request, fitting: Mask) -> str | None:
        """The limit that stops it now, given the nodes that have room for it."""
        for limit, counter, resource, cap in request.rules:
            if resource == "node":  # a node that several jobs share counts once
                used = self._nodes[counter]
                if used.bit_count() + request.size - (used & fitting).bit_count() > cap:
                    return limit
            elif self._held[counter] + request.tres[resource] > cap + 1e-6:
                return limit
        return None

    def narrowed(self, request: Request, nodes: Mask) -> Mask:
        """Those of the nodes among which any choice stays within the limits on nodes."""
        for _, counter, resource, cap in request.rules:
            used = self._nodes[counter] if resource == "node" else None
            if used is not None and (spare := int(cap) - used.bit_count()) < request.size:
                nodes = nodes & used | (lowest(nodes & ~used, spare) if spare > 0 else 0)
        return nodes

    def count_running(self, request: Request, nodes: Mask, sign: int) -> None:
        for _, counter, resource, _ in request.rules:
            self._held[counter] += sign * request.tres[resource]
            for node in members(nodes) if resource == "node" else ():
                self._on_node[counter][node] += sign
                if bool(self._on_node[counter][node]) != self._nodes[counter] >> node & 1:
                    self._nodes[counter] ^= 1 << node

    def count_submitted(self, request: Request, sign: int) -> None:
        for rule in self._all_rules(request):
            if rule.limit in SUBMIT_LIMITS:
                self._held[rule.counter] += sign

    def _all_rules(self, request: Request) -> tuple[Rule, ...]:
        if not self._site.enforces_limits:
            return ()
        if (key := (request.partition, request.qos, request.association)) not in self._rules:
            self._rules[key] = tuple(self._first_definitions(*key))
        return self._rules[key]

    def _first_definitions(
        self, partition: Partition, qos: Qos, association: Association
    ) -> Iterator[Rule]:
        """The partition's QOS, the job's, its association, then the accounts above that."""
        both = [each for each in (self._site.qos.get(partition.qos), qos) if each]
        defined: set[tuple[str, str]] = set()
        for each in both[::-1] if "overpartqos" in qos.flags else both:
            for (limit, resource), cap in each.caps.items():
                if (name := (_OVERRIDES.get(limit, limit), resource)) not in defined:
                    defined.add(name)
                    whose = {"PU": association.user, "PA": association.account}.get(limit[-2:])
                    yield Rule(limit, (each, limit, resource, whose), resource, cap)
        for owner in association.lineage():
            for (limit, resource), cap in owner.caps.items():
                if (limit, resource) in defined:
                    continue
                if limit.startswith("Grp"):  # each account's own holds too
                    yield Rule(limit, (owner, limit, resource), resource, cap)
                else:
                    defined.add((limit, resource))
                    yield Rule(limit, (association, limit, resource), resource, cap)
