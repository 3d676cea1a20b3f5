"""The settings of a pybatsim scheduler: its options, and the flags that it needs of Batsim."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import DecodeError, json

from noctule.batsim.foreign import ForeignScheduler
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.feature import Feature
from noctule.plugin.settings import Setting, switch


def parse_options(value: Any) -> dict[str, Any]:
    try:
        options = json.decode(value) if isinstance(value, str) else value
    except (DecodeError, RecursionError) as error:
        raise ValueError(f'{error}; write an object, such as {{"delay": 5}}') from None
    if not isinstance(options, Mapping):
        raise ValueError('the options must be a JSON object, such as {"delay": 5}')
    return dict(options)


# fmt: off
OPTIONS: Setting[dict[str, Any] | None] = Setting(
    "options", parse_options, None, "Handed to its constructor, as by pybatsim -o.", "JSON",
    serve=False)
OPTIONS_FILE: Setting[Path | None] = Setting(
    "options_file", Path, None, "The same from a file, as by pybatsim -O.", "FILE",
    path=True, serve=False)
# fmt: on
BATSIM_SWITCHES = [
    Setting(name, switch, False, meaning, serve=False)
    for name, meaning in {
        "enable_dynamic_jobs": "Let it register jobs and profiles.",
        "acknowledge_dynamic_jobs": "Answer each registered job with a submission.",
        "enable_profile_reuse": "Keep a profile after a job that used it has ended.",
        "enable_compute_sharing": "Let several jobs hold one node.",
        "disable_storage_sharing": "Let only one job hold each store.",
        "forward_profiles_on_submission": "Attach its profile to each submitted job.",
        "forward_unknown_events": "Pass on external events of other types.",
    }.items()
]


def _install(assembly: Assembly) -> None:
    if not isinstance(assembly.policy, ForeignScheduler):
        why = "applies only to a pybatsim scheduler; leave it out"
        assembly.settings.refuse_idle(OPTIONS, why, OPTIONS_FILE, *BATSIM_SWITCHES)


FEATURE: Feature = Feature(
    "When the policy is a pybatsim scheduler",
    (OPTIONS, OPTIONS_FILE, *BATSIM_SWITCHES),
    install={Stage.OBSERVERS: _install},
)
