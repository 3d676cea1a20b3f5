"""From what the user gave to checked settings and a policy. No input is read or run yet."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from inspect import Parameter, isabstract, signature
from pathlib import Path
from typing import Any, get_type_hints

from msgspec import DecodeError, ValidationError, convert, json

from noctule.batsim.foreign import foreign_class
from noctule.core.policy import Policy
from noctule.formats.user_code import find_class, is_python_file, load_file
from noctule.lazy import Late
from noctule.model.choices import choose, suggestion
from noctule.model.errors import InputError
from noctule.model.units import parse_duration
from noctule.plugin import basics
from noctule.plugin.settings import Setting, Settings, as_json, flag_of
from noctule.policies import POLICIES
from noctule.policies.base import make_placement, make_predictor
from noctule.policies.orders import arrival, make_order
from noctule.simulation.catalogue import all_settings, with_folder_opened

_FOR_THE_POLICY: tuple[Setting[Any], ...] = (basics.ORDER, basics.BACKFILL_ORDER, basics.STARVATION)
_FOR_BOTH: tuple[Setting[Any], ...] = (
    *_FOR_THE_POLICY,
    basics.PREDICTOR,
    basics.PLACEMENT,
    basics.SEED,
)
"""A constructor may take these: they mean the same to the policy as to the run."""


@dataclass(frozen=True)
class Request:
    settings: Settings
    policy: Policy
    arguments: Mapping[str, Any]
    """What was given for the policy's constructor, beyond Noctule's own settings."""
    parameters: Collection[str]
    """The names that the constructor takes."""

    def claim(self, names: Iterable[str]) -> None:
        """Refuse a policy that has an argument named like one of these settings of the run."""
        _refuse_taken(type(self.policy), [name for name in names if name in self.parameters])

    def as_json(self) -> dict[str, Any]:
        """`simulate(**request.as_json())` makes the same run, unless it was given objects."""
        return self.settings.as_json() | {k: as_json(v) for k, v in self.arguments.items()}


def make_request(given: Mapping[str, Any]) -> Request:
    """Check every setting's name and value, and build the policy.

    A name that is both a setting of the run and an argument of the policy is refused once it is
    given. Until then it is harmless, so a setting added to Noctule later breaks few policies.
    """
    declared = all_settings()
    given = with_folder_opened({name: value for name, value in given.items() if value is not None})
    policy = given.get("policy", basics.POLICY.default)
    kind = type(policy) if isinstance(policy, Policy) else _policy_class(policy)
    parameters = {} if isinstance(policy, Policy) else _parameters(kind)
    own = set(parameters) - {"policy", "workload", "platform"} - {s.name for s in _FOR_BOTH}
    for name in given:
        if name not in declared and name not in own:
            raise InputError(
                f"there is no setting {flag_of(name)}, and {kind.__name__} takes no such argument."
                + suggestion(flag_of(name), map(flag_of, [*declared, *own]))
            )
    both = [name for name in declared if name in own]
    # In a stored run of format 1, the policy took each of these, and shared only `nodes`.
    settings = Settings(
        declared.values(), {k: v for k, v in given.items() if k not in own or k == "nodes"}
    )
    for function in settings[basics.OWN_METRICS] or ():
        if (name := function.__name__) in declared or name in own:
            raise InputError(f"the metric {name} has the name of a setting; rename its function.")
    if settings.stored:  # a manifest records a default like a value that was given
        given = {k: v for k, v in given.items() if k not in both or v != declared[k].default}
    else:
        needed = [name for name in both if parameters[name].default is Parameter.empty]
        _refuse_taken(kind, [name for name in both if name in given] + needed)
    for setting in _FOR_THE_POLICY:
        if settings.given(setting) and setting.name not in parameters:
            why = f"does not apply to this {kind.__name__}"
            if isinstance(policy, Policy):
                raise InputError(f"{setting.flag} {why}; pass it to the constructor.")
            settings.refuse_idle(setting, f"{why}; leave it out")
    # A constructor of the user's own may choose another order, or use the threshold otherwise.
    built_in = kind.__init__ in (each.__init__ for each in POLICIES.values())
    if built_in and make_order(settings[basics.ORDER] or "fcfs") is arrival:
        settings.refuse_idle(
            basics.STARVATION,
            "has no effect with the order fcfs, in which the oldest job is first already; add "
            "another --order, or leave it out",
        )

    for setting in basics.PREDICTOR, basics.PLACEMENT:  # or it would stay for the next run
        if settings.given(setting) and isinstance(policy, Policy):
            raise InputError(
                f"{setting.flag} would change the {kind.__name__} that you gave; give its class, "
                f"or make it with its {setting.name}."
            )

    arguments = {name: value for name, value in given.items() if name in own}
    if not isinstance(policy, Policy):
        values = {name: _argument(kind, parameters[name], v) for name, v in arguments.items()}
        values |= {
            s.name: settings[s]
            for s in _FOR_BOTH
            if s.name in parameters and settings[s] is not None
        }
        for name, parameter in parameters.items():
            if name not in values and parameter.default is Parameter.empty:
                raise InputError(
                    f"{kind.__name__} needs its argument {name}; give {flag_of(name)}."
                )
        policy = kind(**values)
    if settings.given(basics.PREDICTOR) and "predictor" not in parameters:
        policy.predictor = make_predictor(settings[basics.PREDICTOR])
    if settings.given(basics.PLACEMENT) and "placement" not in parameters:
        policy.placement = make_placement(settings[basics.PLACEMENT])
    return Request(settings, policy, arguments, own)


def _refuse_taken(kind: type[Policy], names: list[str]) -> None:
    if names:
        raise InputError(
            f"{kind.__name__}'s argument {names[0]} has the name of the run's setting "
            f"{flag_of(names[0])}; rename the argument, for example to own_{names[0]}."
        )


def change_policy(
    given: Mapping[str, Any], former: Request, changes: Mapping[str, Any]
) -> tuple[dict[str, Any], Request]:
    """What was given and the request, with other settings for the policy alone.

    Another `policy` keeps only those of the former one's settings that it takes too.
    """
    of_policy = {s.name for s in (*_FOR_THE_POLICY, basics.PREDICTOR, basics.PLACEMENT)}
    for name in changes:
        if name in all_settings() and name not in {"policy", *of_policy}:
            raise InputError(f"a fork can change the policy's settings only, and not {name}.")
    if (policy := changes.get("policy")) is not None:
        is_made = isinstance(policy, Policy)
        taken = {} if is_made else {*_parameters(_policy_class(policy)), "predictor", "placement"}
        stale = {*of_policy, *former.arguments}.difference(taken)
        given = {name: value for name, value in given.items() if name not in stale}
    return (changed := {**given, **changes}), make_request(changed)


def _policy_class(policy: object) -> type[Policy]:
    if isinstance(policy, type) and issubclass(policy, Policy):
        return policy
    if foreign := foreign_class(policy):
        return foreign
    if not isinstance(policy, str | Path):
        raise InputError(f"--policy: {policy!r} is no name, file or subclass of noctule.Policy.")
    if str(policy).endswith(".json"):
        trained: type[Policy] = Late("noctule.learn.trained", "load_agent")(policy)
        return trained
    if not is_python_file(policy):
        return POLICIES.get(str(policy)) or choose("policy", str(policy), basics.every_policy())
    module = load_file(policy)
    kind = find_class(module, Policy) or foreign_class(module)  # type: ignore[type-abstract]
    if kind is None or isabstract(kind):
        raise InputError(
            f"{policy}: holds no scheduler; define a subclass of noctule.Policy with a method "
            "decide(self, cluster), or of pybatsim's BatsimScheduler."
        )
    return kind


def _parameters(kind: type[Policy]) -> dict[str, Parameter]:
    """The constructor's named arguments, with those of its parents if it passes keywords on."""
    found: dict[str, Parameter] = {}
    for ancestor in kind.__mro__[:-1]:
        if "__init__" in vars(ancestor):
            own = list(signature(vars(ancestor)["__init__"]).parameters.values())[1:]
            named = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
            found = {p.name: p for p in own if p.kind in named} | found
            if all(p.kind is not Parameter.VAR_KEYWORD for p in own):
                break
    return found


def _argument(kind: type[Policy], parameter: Parameter, value: Any) -> Any:
    """Text from the command line takes the type of the annotation, or else of the default."""
    if not isinstance(value, str):
        return value
    wanted = get_type_hints(kind.__init__).get(parameter.name)
    if wanted is None and parameter.default not in (None, Parameter.empty):
        wanted = type(parameter.default)
    if wanted is Path:
        return Path(value)
    try:
        decoded = json.decode(value)
    except DecodeError:
        decoded = value
    if wanted is None:
        return decoded
    for reading in (lambda: value, lambda: decoded, lambda: parse_duration(value)):
        try:
            return convert(reading(), wanted, strict=False)
        except (ValidationError, ValueError):
            continue
        except TypeError:  # a type that msgspec does not know: the policy reads the text itself
            return value
    name = getattr(wanted, "__name__", wanted)
    raise InputError(f"{flag_of(parameter.name)}: {kind.__name__} wants {name}, not {value!r}.")
