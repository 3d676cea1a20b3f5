"""Assembling the file system and its accounts."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import Any

from noctule.execution.channels import FileSystem
from noctule.execution.io_jobs import IoJob, Programs, communicating
from noctule.execution.runner import Runner
from noctule.features.io import settings as io
from noctule.features.io.accounts import Accounts
from noctule.features.io.jobs import io_jobs, steady_window, with_added_writes
from noctule.features.io.knowledge import Knowledge
from noctule.features.io.prefetch import Prefetcher, PrefetchingChannel
from noctule.features.io.strategy import plays_a_pattern, sharing_of
from noctule.features.io.trace import Trace
from noctule.model.errors import InputError, first_few
from noctule.model.platform import Host
from noctule.model.profiles import storage_labels
from noctule.model.storage import Bandwidth, BurstBuffer, Storage, storage_of
from noctule.model.workload import Workload
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.basics import STORAGE, measured_window
from noctule.plugin.runner import runner_of
from noctule.plugin.settings import Setting, Settings
from noctule.theory.io.strategies import Strategy


def transform(workload: Workload, settings: Settings) -> Workload:
    if not settings.given(io.IO_LIMIT_FACTOR):
        return workload
    from noctule.features.io.recipes import with_longer_limits  # which loads numpy

    return with_longer_limits(workload, settings[io.IO_LIMIT_FACTOR])


def provide_file_system(
    assembly: Assembly, runner: Runner, setting: Setting[Any], transfers: bool
) -> None:
    """Give the runner its file system, if `setting` or the jobs make transfers."""
    if transfers and plays_a_pattern(assembly.settings):
        raise InputError(
            f"--io persched plans only the jobs' own transfers, and {setting.flag} adds others; "
            "choose an online strategy."
        )
    if runner.pfs is None:
        flag = (io.IO if assembly.settings.given(io.IO) else setting).flag
        jobs = io_jobs(assembly, flag)
        added = assembly.settings.given(io.IO_PRESSURE)
        if transfers or added or any(job.totals.transfers for job in jobs):
            _add_file_system(assembly, runner, jobs, flag)


def install(assembly: Assembly) -> None:
    """A feature that was installed earlier may have asked for the file system already."""
    if not assembly.settings.given(io.IO):
        if not ((runner := assembly.find(Runner)) and runner.pfs):
            assembly.settings.refuse_without(io.IO, *io.OF_THE_PFS)
    elif runner_of(assembly, io.IO, transfers=False).pfs is None:
        assembly.settings.refuse_idle(
            io.IO,
            f"has nothing to share, since in {assembly.workload.name} no job does I/O; give jobs "
            "PFS profiles, or add I/O to a log with --io-pressure",
        )


def _add_file_system(assembly: Assembly, runner: Runner, jobs: Sequence[IoJob], flag: str) -> None:
    settings = assembly.settings
    storage = _storage(assembly, jobs, flag)
    settings.refuse_without(io.IO_PRESSURE, io.IO_EVERY)
    if settings.given(io.IO_PRESSURE):
        jobs = with_added_writes(assembly, jobs, storage)
    window = settings[io.IO_WINDOW]
    if isinstance(window, str):
        window = steady_window(assembly, jobs, storage)
    runner.horizon = window[1] if window else inf
    sharing = sharing_of(assembly, jobs, storage, window)
    prefetching = _prefetching(settings, jobs, storage, sharing.strategy)
    runner.pfs = FileSystem(storage, sharing.strategy, settings[io.IO_TRACE], prefetching)
    for channel in runner.pfs.channels:
        channel.recall = sharing.recall

    programs = assembly.add(Stage.PROGRAMS, Programs(jobs, storage))
    assembly.add(Stage.RUNNER, Knowledge(runner, programs, storage, sharing.periods))
    if prefetching:
        assembly.add(Stage.RUNNER, Prefetcher(runner, prefetching, programs))
    measured = window or measured_window(settings, assembly.workload.jobs)
    assembly.add(Stage.ACCOUNTING, Accounts(runner, measured))
    assembly.add(Stage.ACCOUNTING, Trace(runner.pfs, settings[io.IO_TRACE], sharing.pattern))
    programmed = {id(job.spec) for job in jobs}
    assembly.unprogrammed = [spec for spec in assembly.workload.jobs if id(spec) not in programmed]
    if apart := [spec.id for spec in communicating(assembly.unprogrammed)]:
        assembly.warnings.append(
            f"{len(apart)} of the jobs ({first_few(apart)}) have a "
            "profile that cannot become a program, and no PFS step. They run as they are: their "
            "messages and the transfers of other jobs do not slow each other."
        )


def _prefetching(
    settings: Settings, jobs: Sequence[IoJob], storage: Storage, strategy: Strategy
) -> PrefetchingChannel | None:
    share, flag = settings[io.BUFFER_PREFETCH], io.BUFFER_PREFETCH.flag
    if not (share and storage.buffer):
        return None
    if share == 1:
        raise InputError(f"{flag}: this leaves no room for writes; give a share under 100%.")
    if not any(job.totals.read for job in jobs):
        settings.refuse_idle(io.BUFFER_PREFETCH, "has no effect, since no job reads; leave it out")
        return None
    if storage.duplex:
        raise InputError(
            f"{flag} shares one bandwidth between staging and draining, and this platform has one "
            "for each direction; give --pfs-bandwidth."
        )
    if storage.buffer.bandwidth == storage.read.node == inf:
        raise InputError(f"{flag}: nothing bounds reads from the buffer; give --buffer-bandwidth.")
    return PrefetchingChannel(storage, strategy, storage.buffer, share, settings[io.IO_TRACE])


def _storage(assembly: Assembly, jobs: Sequence[IoJob], flag: str) -> Storage:
    """The platform's bandwidths, with those of the settings in their place."""
    settings, platform = assembly.settings, assembly.platform
    total, node = settings[io.PFS_BANDWIDTH], settings[io.NODE_BANDWIDTH]
    store = _store(assembly, jobs, flag)
    if store and platform.network and not (total and node):
        links, notes = storage_of(platform, store)
        assembly.warnings += [f"On {platform.name}, under {flag}, {note}." for note in notes]
    else:
        links = Storage(Bandwidth(inf), Bandwidth(inf))
    write = Bandwidth(total or links.write.total, node or links.write.node)
    read = Bandwidth(
        settings[io.PFS_READ_BANDWIDTH] or total or links.read.total,
        settings[io.NODE_READ_BANDWIDTH] or node or links.read.node,
    )
    if inf in (write.total, read.total):
        lack = (
            f"no link is known to bound the traffic to its storage host {store.name}"
            if store
            else "it has no storage host"
        )
        raise InputError(
            f"{platform.name}: {flag} needs the bandwidth of the file system, and {lack}; "
            "add a host with the role storage behind a link, or give --pfs-bandwidth."
        )
    storage = Storage(write, read, links.duplex and not total)
    if not (size := settings[io.BUFFER]):
        why = f"has no effect without {io.BUFFER.flag}; add that"
        settings.refuse_idle(io.BUFFER_BANDWIDTH, why, io.BUFFER_LAZY, io.BUFFER_PREFETCH)
        return storage
    buffer = BurstBuffer(size, settings[io.BUFFER_BANDWIDTH] or inf, settings[io.BUFFER_LAZY])
    if buffer.bandwidth == write.node == inf:
        raise InputError(
            "nothing bounds the rate at which --burst-buffer takes writes; "
            "give --node-bandwidth or --buffer-bandwidth."
        )
    return replace(storage, buffer=buffer)


def _store(assembly: Assembly, jobs: Sequence[IoJob], flag: str) -> Host | None:
    """The one store that the jobs use: by default the one named pfs, or the only one."""
    platform, renamed = assembly.platform, assembly.settings[STORAGE] or {}
    labels = {label for job in jobs for label in storage_labels(job.spec.profile)} or {"pfs"}
    name, *others = sorted({renamed.get(label, label) for label in labels})
    if others:
        raise InputError(
            f"{assembly.workload.name}: its jobs use the stores {', '.join([name, *others])}, and "
            f"{flag} shares one file system; map them to one with --storage LABEL=HOST."
        )
    stores = {store.name: store for store in platform.stores}
    if name in stores or not stores:
        return stores.get(name)
    if len(stores) > 1 or name in renamed.values():
        raise InputError(
            f"{platform.name}: no store is named {name!r}; its stores are {', '.join(stores)}. "
            f"Name one with --storage {min(labels)}=HOST."
        )
    return platform.stores[0]
