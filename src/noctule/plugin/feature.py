"""`Feature`: all that one folder of `features/` adds to Noctule."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from noctule.lazy import Late
from noctule.metrics.labels import Metric
from noctule.model.platform import Platform
from noctule.model.workload import Workload
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.settings import Setting, Settings
from noctule.plugin.traits import Trait, refuse, refuse_profiles, traits_of

if TYPE_CHECKING:
    from noctule.charts.page import Page
    from noctule.charts.results import Results
    from noctule.charts.tracks import Track
    from noctule.metrics.schedule import Window

_EMPTY: Mapping[Any, Any] = MappingProxyType({})


class Feature(NamedTuple):
    """Every run imports every `Feature`, so give each function as a `Late`, which imports on use.

    Attributes:
        title: The heading of its flags in `--help` and in the reference.
        install: Functions that add its agents to a run, each under the stage that gives its turn
            among all features. They are called only if the feature is on.
        needs: A setting -> those that are refused without it, since they would have no effect.
        refuses: Traits of a run, joined by `|` -> the settings that do not work with any of them.
        wanted: Whether the feature is on although none of its settings is given, as for a
            column of the workload or a property of the platform.
        transform: Gives the workload to run in place of the one that was read, before the size of
            the machine is taken from it. It does not change its argument. It is called only if
            one of the feature's settings is given.
        fit: Gives the workload as it runs on this machine, once that is known. It does not change
            its argument. Every run calls it.
        section: Adds its part to a report. It gets every run, and the measured window or None for
            whole runs. It adds nothing unless some run has the feature's figures or tables.
        tracks: Gives its amounts over time in one run, for the explorer. A track with no series
            is left out.
        metrics: The label, unit and better direction of each figure that it adds to a summary.
        windowless: Those of its figures that are the same whatever the measured window.
        tables: Its tables in a run's folder -> the columns of numbers that its section needs.
            They are checked when read, since a spreadsheet may have saved them otherwise.
        recipes: Its kinds of workload recipe, as name -> `module:function`.
        policies: Its policies, by name. Choosing one of them turns the feature on.
        orders: Its queue orders, by name. Choosing one of them turns the feature on.
        folder: Given a folder in place of a workload, and the other settings, it gives the settings
            that the folder stands for; None if the folder is not of its kind.
        machine: Gives a platform to use in place of `--platform`'s, or None. It is called only if
            one of the feature's settings is given.
        file_system: For the one feature that gives the runner a file system; see `runner_of`.
    """

    title: str
    settings: Sequence[Setting[Any]] = ()
    install: Mapping[Stage, Callable[[Assembly], None]] = _EMPTY
    needs: Mapping[Setting[Any], Sequence[Setting[Any]]] = _EMPTY
    refuses: Mapping[Trait, Sequence[Setting[Any]]] = _EMPTY
    wanted: Callable[[Assembly], bool] | None = None
    transform: Callable[[Workload, Settings], Workload] | None = None
    fit: Callable[[Workload, Platform, Settings], Workload] | None = None
    section: Callable[[Page, Sequence[Results], Window | None], None] | None = None
    tracks: Callable[[Results], Iterable[Track]] | None = None
    metrics: Mapping[str, Metric] = _EMPTY
    windowless: Sequence[str] = ()
    tables: Mapping[str, Sequence[str]] = _EMPTY
    recipes: Mapping[str, str] = _EMPTY
    policies: Mapping[str, Late] = _EMPTY
    orders: Mapping[str, Late] = _EMPTY
    folder: Callable[[Path, Mapping[str, Any]], dict[str, Any] | None] | None = None
    machine: Callable[[Settings], Platform | None] | None = None
    file_system: Callable[..., None] | None = None

    def is_given(self, settings: Settings) -> bool:
        policy = settings.choice("policy")
        orders = (settings.choice(name) for name in ("order", "backfill_order"))
        is_chosen = policy in self.policies or any(order in self.orders for order in orders)
        return is_chosen or any(map(settings.given, self.settings))


def install_features(assembly: Assembly, features: Sequence[Feature]) -> None:
    """Install those that are on, stage by stage. Within a stage they keep the order given."""
    settings = assembly.settings
    assembly.file_system = next((f.file_system for f in features if f.file_system), None)
    on = [f for f in features if f.is_given(settings) or (f.wanted and f.wanted(assembly))]
    traits = traits_of(assembly)
    refuse_profiles(assembly, traits)
    for feature in on:
        for unfit, own in feature.refuses.items():
            for setting in filter(settings.given, own):
                refuse(assembly, setting.flag, unfit & traits)
        for needed, others in feature.needs.items():
            settings.refuse_without(needed, *others)
    for stage in Stage:
        for feature in on:
            if install := feature.install.get(stage):
                install(assembly)
