"""Warnings about a controller that cannot hold the load at its reference."""

from dataclasses import replace

from noctule.features.harvest.controllers import OF_THE_LOAD, chosen, fixed_reference
from noctule.model.units import counted
from noctule.plugin.settings import Settings
from noctule.theory import control
from noctule.theory.control import Controller, Plant


def instability(controller: Controller, plant: Plant) -> list[str]:
    """A warning for each loop on the load that is unstable, with or without the plant's delay."""
    if isinstance(controller, control.Merged):
        return instability(controller.first, plant) + instability(controller.second, plant)
    if isinstance(controller, control.ModelFree):
        gains, named = controller.gains, f"alpha = {controller.alpha:g}, K = {controller.k:g}"
    elif isinstance(controller, control.Integral):
        gains, named = controller.gains, f"K = {controller.gain:g}"
    elif type(controller) is control.Pid:  # the adaptive one retunes itself
        gains = controller.gains
        named = ", ".join(f"{k.title()} = {v:.4g}" for k, v in gains._asdict().items() if v)
    else:
        return []
    unstable = f"The gains {named} are unstable for a plant of gain {plant.gain:.4g}"
    cure = "the load will not settle. Use gentler gains or a longer settling time"
    if not control.is_stable(gains, replace(plant, delay=0)):
        return [f"{unstable}: {cure}."]
    if not control.is_stable(gains, plant):
        late = counted(plant.delay, "period")
        return [f"{unstable} whose tasks write {late} late: {cure}, or a longer period."]
    return []


def out_of_reach(settings: Settings, plant: Plant, seconds: float, nodes: int) -> list[str]:
    """A warning if tasks of this length could not load the server as asked on an idle machine."""
    reference, most = fixed_reference(settings), nodes * min(plant.period / seconds, 1.0)
    controlled = any(isinstance(name, str) and name in OF_THE_LOAD for name in chosen(settings))
    if not controlled or reference is None or most * plant.gain >= reference:
        return []
    return [
        f"Tasks on all {nodes:,} nodes would cause a load of about {most * plant.gain:.2g}, under "
        f"the reference of {reference:g}, so the controller holds none back unless others load "
        "the server. Check --pfs-bandwidth; the published server has 149MB/s."
    ]
