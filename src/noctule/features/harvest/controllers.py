"""From the harvest settings to a controller, built in or a user's."""

from copy import deepcopy
from inspect import isabstract, signature
from typing import Any

from noctule.features.harvest import settings as harvest
from noctule.formats.user_code import find_class, load_file
from noctule.model.errors import InputError
from noctule.plugin.settings import Setting, Settings
from noctule.theory import control
from noctule.theory.control import Controller, Gains, Plant
from noctule.theory.control.plant import MEMORY
from noctule.theory.control.tuning import SETTLING

TUNED = ("p", "pi", "pid", "adaptive-pi")
"""The controllers whose gains follow from the plant."""
OF_THE_LOAD = (*TUNED, "integral", "model-free")
_SETTLING_OF_P = 150.0
"""Seconds: 5 periods of the published length."""
_GAINS = {
    "integral": "K",
    "p": "KP",
    "pi": "KP,KI",
    "pid": "KP,KI,KD",
    "model-free": "ALPHA,K",
    "fill-pi": "KP,KI",
}
_READERS: dict[Setting[Any], tuple[str, ...]] = {
    harvest.PLANT: TUNED,
    harvest.SETTLING: (*TUNED, "fill-pi"),
    harvest.OVERSHOOT: ("pi", "pid", "adaptive-pi", "fill-pi"),
    harvest.POLE: ("pid",),
}


def chosen(settings: Settings) -> list[Any]:
    """The values of `--harvest` and, if it is given, of `--harvest-merge`."""
    return [settings[s] for s in (harvest.HARVEST, harvest.MERGE) if settings.given(s)]


def make_controller(settings: Settings, plant: Plant | None) -> Controller:
    """`plant` is the one to tune for; None if the tasks write nothing."""
    first, *second = chosen(settings)
    _refuse_idle_settings(settings, first, second)
    controller = _one(first, settings, plant, settings[harvest.GAINS])
    if second:
        controller = control.Merged(controller, _one(second[0], settings, plant, None))
    if not controller.reads_plan:
        settings.refuse_idle(
            harvest.HORIZON,
            f"is for a controller that reads the plan; add {harvest.MERGE.flag} fill, or leave "
            "it out",
        )
    return controller


def fixed_reference(settings: Settings) -> float | None:
    """The reference as a load; None if it is dynamic."""
    given, top = settings[harvest.REFERENCE], settings[harvest.THREADS]
    if given == "dynamic":
        return None
    load = float(given[:-1]) / 100 * top if isinstance(given, str) else given
    if load >= top:
        raise InputError(
            f"{harvest.REFERENCE.flag}: the sensor of a server with {top} threads reads less than "
            f"{top} however overloaded it is, so a load of {load:g} is never reached; give a "
            f"lower one, or the server's {harvest.THREADS.flag}."
        )
    return load


def write_delay(seconds: float, period: float) -> int:
    """The periods for which a task that works this long has no effect on the load."""
    return round(seconds / period)


def _refuse_idle_settings(settings: Settings, first: Any, second: list[Any]) -> None:
    tuned = {name for name in (first, *second) if isinstance(name, str)}
    if gains := settings[harvest.GAINS]:
        wanted = _GAINS.get(first) if isinstance(first, str) else None
        if wanted is None:
            settings.refuse_idle(harvest.GAINS, f"is for --harvest {', '.join(_GAINS)}")
        elif len(gains) != wanted.count(",") + 1:
            raise InputError(f"{harvest.GAINS.flag}: {first} takes {wanted}, with decimal points.")
    if "integral" not in tuned:
        settings.refuse_idle(harvest.DEAD_BAND, "is for the controller integral; leave it out")
    for setting, readers in _READERS.items():
        # Gains that are given are still checked against the plant.
        untuned = {first} if gains and setting is not harvest.PLANT else set()
        if not (tuned - untuned) & set(readers):
            settings.refuse_idle(
                setting,
                f"tunes {', '.join(readers)}"
                f"{f' in place of {harvest.GAINS.flag}' * bool(untuned)}; leave it out",
            )


def _one(
    choice: Any, settings: Settings, plant: Plant | None, gains: tuple[float, ...] | None
) -> Controller:
    if isinstance(choice, Controller):
        return deepcopy(choice)  # so that one object can serve several runs
    if isinstance(choice, float):
        return control.Constant(choice)
    if not isinstance(choice, str) or choice not in harvest.CONTROLLERS:
        return _users(choice)
    targets = settings[harvest.SETTLING] or SETTLING, settings[harvest.OVERSHOOT]
    if choice == "fill-pi":
        return control.FillPi(*targets, Gains(*gains) if gains else None)
    if choice not in OF_THE_LOAD:
        return control.Tap() if choice == "tap" else control.Fill()
    if plant is None:
        raise InputError(
            f"{choice} controls the load, which tasks that write nothing do not move; give a "
            f"{harvest.WRITE.flag} above 0, or use the controller fill or tap."
        )
    if choice == "integral":
        if gains and gains[0] <= 0:
            raise InputError(f"{harvest.GAINS.flag}: K must be above 0.")
        return control.Integral(gains[0] if gains else 1.0, settings[harvest.DEAD_BAND])
    if choice == "model-free":
        if gains and min(gains) <= 0:
            raise InputError(f"{harvest.GAINS.flag}: ALPHA and K must be above 0.")
        alpha, k = gains or (0.01, 0.1)
        return control.ModelFree(alpha, k, plant.period, settings[harvest.THREADS])
    if choice == "adaptive-pi":
        return control.AdaptivePi(plant, *targets)
    if gains:
        return control.Pid(Gains(*gains))
    if choice == "p":
        return _proportional(plant, settings[harvest.SETTLING])
    pole = settings[harvest.POLE] if choice == "pid" else 0.0
    return control.Pid(control.pid_gains(plant, *targets, pole))


def _proportional(plant: Plant, settling: float | None) -> Controller:
    gains = control.p_gains(plant, settling or _SETTLING_OF_P / plant.period)
    if gains.kp <= 0:
        raise InputError(
            f"{harvest.SETTLING.flag}: the load settles in {4 * MEMORY / plant.period:g} periods "
            "by itself, and p would never submit a task to be slower than that; give fewer."
        )
    return control.Pid(gains)


def _users(choice: Any) -> Controller:
    kind = choice
    if not isinstance(choice, type):
        kind = find_class(load_file(choice), Controller)
    if kind is None or isabstract(kind):
        raise InputError(
            f"{choice}: holds no controller; define a subclass of "
            "noctule.theory.control.Controller with a method step(self, reading)."
        )
    try:
        signature(kind).bind()
    except TypeError as error:
        raise InputError(
            f"{choice}: {kind.__name__} is built without arguments ({error}); give them defaults."
        ) from None
    controller: Controller = kind()
    return controller
