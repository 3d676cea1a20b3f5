"""What sets a run apart from one of lone jobs on whole nodes, which some settings cannot bear."""

from enum import Flag, auto

from noctule.model.errors import InputError
from noctule.model.profiles import Delay
from noctule.plugin.assembly import Assembly


class Trait(Flag):
    SHARED = auto()
    """Some job takes a part of a node."""
    BY_NODE = auto()
    """That, or some job may use only some nodes: either way, a count of nodes says too little."""
    JOINED = auto()
    POOLS = auto()
    HELD = auto()


_CAUSES = {
    Trait.SHARED: "jobs share nodes",
    Trait.BY_NODE: "jobs share nodes or may use only some",
    Trait.JOINED: "the parts of a job start together",
    Trait.POOLS: "jobs draw on a pool",
    Trait.HELD: "the workload holds jobs until a time or after others",
}


def traits_of(assembly: Assembly) -> Trait:
    jobs, found = assembly.workload.detailed, Trait(0)
    if assembly.layout:
        found |= Trait.BY_NODE
        if assembly.portions and assembly.portions.main is not None:
            found |= Trait.SHARED
    if ties := [job.ties for job in jobs if job.ties]:
        found |= Trait.HELD | Trait.JOINED if any(each.group for each in ties) else Trait.HELD
    if any(job.needs.pools for job in jobs if job.needs):
        found |= Trait.POOLS
    return found


def refuse(assembly: Assembly, what: str, found: Trait, cure: str = "leave it out") -> None:
    """Refuse `what` if any trait was found."""
    for trait in found:
        raise InputError(
            f"{what} does not work where {_CAUSES[trait]}, as in {assembly.workload.name}; {cure}."
        )


def refuse_profiles(assembly: Assembly, found: Trait) -> None:
    """A profile's flops and bytes take no notice of the cores that its job was given."""
    for job in assembly.workload.jobs if Trait.SHARED in found else ():
        if not isinstance(job.profile, Delay):
            what = f"Job {job.id}'s profile, which computes or moves data,"
            refuse(assembly, what, Trait.SHARED, "give every job a run time")
