"""Slurm's multifactor priority."""

from collections.abc import Iterable

from noctule.features.slurm.fair_tree import Usage, fair_shares
from noctule.features.slurm.request import Request
from noctule.features.slurm.site import Association, Site, Weights
from noctule.formats.tres import parse_tres


class Priorities:
    def __init__(self, site: Site, weights: Weights, time: float) -> None:
        """`time` is that of a calculation, and so sets the phase of the later ones."""
        self._site, self._weights = site, weights
        self.usage = Usage(weights, site.enforces_limits, time)
        self._machine = site.total((1 << site.layout.size) - 1)
        self._totals = {each: site.total(each.nodes) for each in site.partitions.values()}
        self._shares: dict[Association, float] = {}
        self._scales = {
            "part": self._scale("part", (each.factor for each in site.partitions.values())),
            "qos": self._scale("qos", (each.priority for each in site.qos.values())),
            "assoc": self._scale("assoc", (a.priority or 0 for a in site.associations.values())),
        }

    def fixed(self, request: Request) -> float:
        """The sum of the weighted factors that do not change while the job waits."""
        weights, machine, tres = self._weights, self._machine, request.tres
        nodes = request.size / machine["node"]
        asked = parse_tres(request.job.extra.get("ReqTRES", ""))  # less, under --exclusive
        cpus = asked.get("cpu", tres["cpu"]) / machine["cpu"]
        size = 1 - (nodes + cpus) / 2 if weights.favor_small else (nodes + cpus) / 2
        inherited = (a.priority for a in request.association.lineage() if a.priority is not None)
        total = self._totals[request.partition]
        return (
            weights.jobsize * size
            + weights.partition * request.partition.factor / self._scales["part"]
            + weights.qos * request.qos.priority / self._scales["qos"]
            + weights.assoc * next(inherited, 0) / self._scales["assoc"]
            + sum(
                weight * tres.get(name, 0) / self._scale("tres", [total.get(name.split(":")[0], 0)])
                for name, weight in weights.tres.items()
            )
        )

    def recalculate(self) -> None:
        if self._weights.fairshare:
            self._shares = fair_shares(self._site, self.usage.used)

    def of(self, request: Request) -> int:
        """As of the last calculation, or of its submission if that came later."""
        weights = self._weights
        if weights.fairshare and request.association not in self._shares:
            self.recalculate()
        age = (self.usage.time - request.eligible) / weights.max_age
        priority = (
            request.fixed_priority
            + weights.age * (0 if age < 0 else 1 if age > 1 else age)
            + weights.fairshare * self._shares.get(request.association, 0)
        )
        return int(priority + 1e-9) or 1

    def _scale(self, factor: str, values: Iterable[float]) -> float:
        is_raw = {"no_normal_all", f"no_normal_{factor}"} & self._site.flags
        return 1.0 if is_raw else max(values, default=0) or 1.0
