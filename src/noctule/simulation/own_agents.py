"""The user's own agents, from files, classes or objects."""

from inspect import isabstract, signature
from pathlib import Path
from typing import Any

from noctule.core.agent import Agent
from noctule.formats.user_code import find_class, load_file
from noctule.model.errors import InputError


def make_agent(source: Any) -> Agent:
    """A file is run afresh, so that no run sees what another left in it."""
    if isinstance(source, Agent):
        return source
    kind = find_class(load_file(source), Agent) if isinstance(source, str | Path) else source
    if kind is None or isabstract(kind):
        raise InputError(f"{source}: holds no agent; define a subclass of noctule.Agent.")
    try:
        signature(kind).bind()
    except TypeError as error:
        raise InputError(
            f"{source}: {kind.__name__} is built without arguments ({error}); give them defaults."
        ) from None
    agent: Agent = kind()
    return agent
