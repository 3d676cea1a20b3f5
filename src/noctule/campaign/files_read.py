"""What a run read beyond its named inputs, and whether it would read the same again."""

import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from os.path import abspath, exists, isabs, isfile, join, normpath, relpath
from pathlib import Path
from typing import Any

from noctule.campaign.identity import file_hash
from noctule.simulation.sources import is_local

_OF_THE_SYSTEM = ("/dev/", "/proc/", "/sys/", "/etc/", "/usr/lib/", "/usr/share/")
_listeners: list[Callable[[str, tuple[Any, ...]], None]] = []


@contextmanager
def files_read(known: Collection[str]) -> Iterator[dict[str, str | None]]:
    """The user's files that the block reads and the folders that it lists, with their hashes.

    A path that was relative stays so. One that was tried in vain has the hash None.
    The user's modules are read from their source, never from a compiled copy.
    """
    found: dict[str, str | None] = {}
    written: set[str] = set()
    start = os.getcwd()

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        name = os.fsdecode(arguments[0] or ".")
        path = abspath(name)
        if path.endswith(".pyc") and "__pycache__" in path and is_local(path):
            # Python would trust this copy after an edit that keeps the size, within one second.
            raise FileNotFoundError(f"{name}: a campaign reads the source in its place")
        name = normpath(name) if os.getcwd() == start else path
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT):
            written.add(name)
        if name in written or name in found or path in known or path.startswith(_OF_THE_SYSTEM):
            return
        # Opening a pipe to hash it would take what it holds.
        wanted = isfile(path) or not exists(path) if event == "open" else not _is_importing()
        if wanted and is_local(path):
            found[name] = None  # hashing opens it again
            found[name] = file_hash(path)

    _listen()
    _listeners.append(note)
    try:
        yield found
    finally:
        _listeners.remove(note)
        for name, digest in list(found.items()):  # the run's own outputs and scratch files
            if name in written or (digest and not exists(join(start, name))):
                del found[name]


@cache
def _listen() -> None:
    """Python cannot remove an audit hook, so one serves every run of this process."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in {"open", "os.listdir", "os.scandir"} and not isinstance(arguments[0], int):
            for listener in _listeners:
                listener(event, arguments)

    sys.addaudithook(hook)


def _is_importing() -> bool:
    """Whether the folder is being listed in search of a module or of a package's metadata."""
    return str(sys._getframe(3).f_globals.get("__name__")).startswith(("importlib", "_frozen"))


def are_unchanged(
    further: Mapping[str, str | None],
    then: Sequence[str],
    now: Sequence[str],
    hash_of: Callable[[Path], str | None],
) -> bool:
    """`then` and `now` are the folders from which a run finds files, the working one first.

    Where a project has moved, nothing tells whether the run would go to the old place or to the
    new one, so whatever lies at either must have the content that it read.
    """
    left, came = set(then[1:]) - set(now[1:]), set(now[1:]) - set(then[1:])
    for name, digest in further.items():
        places = {join(now[0], name)}
        if isabs(name):
            moved = {normpath(join(new, relpath(name, old))) for old in left for new in came}
            holders = [folder for folder in then[1:] if Path(name).is_relative_to(folder)]
            travelled = digest and max(holders, key=len, default=None) in left
            if travelled and not any(map(exists, moved - places)):
                return False
            places |= moved
        if ({hash_of(Path(place)) for place in places} - {None} or {None}) != {digest}:
            return False
    return True
