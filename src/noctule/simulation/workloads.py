"""The workload of a run, from any kind of file or from a recipe."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeAlias

from noctule.formats.workload_files import read_jobs, refuse_options, suffix_of
from noctule.model.calendar import common_calendar
from noctule.model.choices import suggestion
from noctule.model.errors import InputError, NoEffectError, first_few
from noctule.model.seeds import stream_seed
from noctule.model.units import format_duration
from noctule.model.workload import Workload
from noctule.plugin import selection
from noctule.plugin.basics import MASTER, NODES, PLATFORM, ROLES, SEED
from noctule.plugin.settings import Setting, Settings, flag_of
from noctule.simulation.catalogue import with_folder_opened
from noctule.simulation.garbage import rare_collections

Source: TypeAlias = str | Path | Workload | Mapping[str, Any]

_READING: tuple[Setting[Any], ...] = (NODES, SEED, *selection.FEATURE.settings)
READING = {setting.name: setting for setting in _READING}
"""The settings that bear on a workload before it is run."""
MACHINE = {setting.name: setting for setting in (PLATFORM, MASTER, ROLES)}
"""Those that may stand for `nodes`."""
_DEEPEST_RECIPE = 10


def read_workload(source: Source | Sequence[Source], **settings: Any) -> Workload:
    """The jobs that `simulate` would run, given the same source and settings.

    Args:
        source: An SWF log, a `sacct` dump, a CSV table, a Batsim workload, a recipe (a TOML file
            or a dict) or a `Workload`; or a list of these, for one machine.
        settings: `seed`, `nodes` or `platform`, and those that read, select and scale a workload,
            such as `columns`, `partition`, `since` or `load`.
    """
    return read_with_inputs(source, settings)[0]


def read_with_inputs(
    source: Source | Sequence[Source], settings: Mapping[str, Any]
) -> tuple[Workload, list[Path]]:
    """`read_workload`, and the files that were read beyond `source`, as a recipe's log."""
    for name in settings:
        if name not in READING | MACHINE:
            raise InputError(
                f"{flag_of(name)} is no setting of a workload."
                + suggestion(flag_of(name), map(flag_of, READING))
            )
    checked = Settings((READING | MACHINE).values(), settings)
    checked.refuse_without(PLATFORM, MASTER, ROLES)
    if checked.given(PLATFORM) and checked.given(NODES):
        raise InputError("--platform and --nodes both set the machine; give only one.")
    nodes = selection.platform_size(checked)[0] or checked[NODES]
    inputs: list[Path] = []
    opened = with_folder_opened({"workload": source})["workload"]
    with rare_collections():
        log = load_workload(opened, checked, checked[SEED], inputs)
    workload = selection.transform(log, checked)
    if checked.given(selection.DEMAND) or checked.given(selection.LOAD):
        workload = replace(workload, origin=selection.as_recorded(log, checked))
    return replace(workload, nodes=nodes or workload.nodes), inputs


def load_workload(
    source: object, settings: Settings, seed: int, inputs: list[Path], depth: int = 0
) -> Workload:
    """Read or draw a workload, before any selection. Files read beyond `source` go to `inputs`."""
    if isinstance(source, list | tuple) and source:
        seeds = [seed, *(stream_seed(seed, f"w{at}") for at in range(1, len(source)))]
        parts = zip(source, seeds, strict=True)  # two copies of one recipe differ
        try:
            return merge([load_workload(part, settings, own, inputs, depth) for part, own in parts])
        except NoEffectError as error:  # another part may need the setting
            raise InputError(str(error)) from None
    if isinstance(source, Workload):
        refuse_options(source.name, "a workload that is already read", **_for_readers(settings))
        return replace(source)  # its jobs may have changed since an earlier run
    if not isinstance(source, str | Path | Mapping):
        raise InputError("a run needs a workload: a log, a Batsim workload or a recipe.")
    if isinstance(source, Mapping) or is_recipe(source):
        return _draw(source, settings, seed, inputs, depth)
    workload = read_jobs(Path(source), **_for_readers(settings))
    inputs += map(Path, workload.traces)
    return workload


def is_recipe(source: object) -> bool:
    """Whether the jobs depend on the seed."""
    if isinstance(source, list | tuple):
        return any(map(is_recipe, source))
    if isinstance(source, str | Path):
        return suffix_of(Path(source)) == ".toml"
    return isinstance(source, Mapping)


def _for_readers(settings: Settings) -> dict[str, Any]:
    options: tuple[Setting[Any], ...] = (selection.COLUMNS, selection.SIZE_IN, selection.STATES)
    return {option.name: settings[option] for option in options if settings.given(option)}


def _draw(
    source: str | Path | Mapping[str, Any],
    settings: Settings,
    seed: int,
    inputs: list[Path],
    depth: int,
) -> Workload:
    from noctule.formats.recipe import read_recipe, read_samples
    from noctule.generators.recipes import generate

    if isinstance(source, str | Path):
        (recipe, samples), folder = read_recipe(Path(source)), Path(source).parent
        place = f"{source}: "
    else:
        (recipe, samples), folder, place = read_samples(source, Path()), Path(), ""
    inputs += samples
    if (log := recipe.get("log")) is None:
        refuse_options(recipe.get("name", "workload"), "a recipe", **_for_readers(settings))
    elif depth == _DEEPEST_RECIPE:
        raise InputError(f"{place}the recipe's log leads back to the recipe; name another file.")
    elif isinstance(log, str | Path | Mapping):
        if not isinstance(log, Mapping):
            inputs.append(log := folder / log)
        recipe["log"] = load_workload(log, settings, stream_seed(seed, "log"), inputs, depth + 1)
    try:
        return generate(recipe, seed)
    except InputError as error:
        raise InputError(f"{place}{error}") from None


def merge(parts: Sequence[Workload]) -> Workload:
    """Several workloads on one machine, named w0, w1 and so on, as in Batsim."""
    if len(parts) == 1:
        return parts[0]
    calendar, delays = common_calendar([part.calendar for part in parts])
    jobs = [
        replace(job, workload=f"w{i}", submit=job.submit + delays[i])
        for i, part in enumerate(parts)
        for job in part.jobs
    ]
    notes = [note for part in parts for note in part.notes]
    notes += [
        f"{part.name} keeps its dates, so it begins {format_duration(delay)} after time 0."
        for part, delay in zip(parts, delays, strict=True)
        if delay
    ]
    users = Counter(user for part in parts for user in {job.user for job in part.jobs})
    if shared := sorted(user for user, count in users.items() if count > 1 and user is not None):
        notes.append(
            f"Users of the same name in several workloads are one user to feedback, predictors "
            f"and fair share: {len(shared):,} of them ({first_few(shared)})."
        )
    merged = Workload(
        sorted(jobs, key=attrgetter("submit")),
        nodes=max((part.nodes for part in parts if part.nodes), default=None),
        name="+".join(part.name for part in parts),
        dropped=sum((part.dropped for part in parts), Counter()),
        changed=sum((part.changed for part in parts), Counter()),
        notes=notes,
    )
    merged.calendar = calendar
    return merged
