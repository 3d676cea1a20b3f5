"""`--speed`: the same jobs on a faster or a slower machine."""

from dataclasses import replace

from noctule.model.errors import InputError
from noctule.model.profiles import (
    Composed,
    Delay,
    Foreign,
    Homogeneous,
    HomogeneousTotal,
    Parallel,
    Profile,
)
from noctule.model.workload import Workload


def at_speed(workload: Workload, speed: float) -> Workload:
    """Divide run times, flops and limits by `speed`. Bytes stay as they are."""
    if speed == 1:
        return workload
    done: dict[int, Profile] = {}

    def scale(profile: Profile) -> Profile:
        if id(profile) not in done:
            done[id(profile)] = rescale(profile)
        return done[id(profile)]

    def rescale(profile: Profile) -> Profile:
        match profile:
            case Delay():
                return type(profile)(profile.seconds / speed, profile.ret)
            case Parallel():
                return replace(profile, cpu=tuple(flops / speed for flops in profile.cpu))
            case Homogeneous() | HomogeneousTotal():
                return replace(profile, cpu=profile.cpu / speed)
            case Composed():
                return replace(profile, steps=tuple(map(scale, profile.steps)))
            case Foreign():
                raise InputError(f"--speed cannot scale a {profile.kind} profile; leave it out.")
        return profile

    jobs = [
        replace(j, walltime=j.walltime / speed, profile=scale(j.profile)) for j in workload.jobs
    ]
    return replace(workload, jobs=jobs)
