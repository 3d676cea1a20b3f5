"""A trained agent in a file. It is JSON, which runs no code and needs no PyTorch."""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import DecodeError, Meta, Struct, convert, json
from numpy.typing import NDArray

from noctule.core.policy import Policy
from noctule.formats.files import read_text
from noctule.formats.writing import whole_file
from noctule.learn.observation import COLUMNS, MAX_SLOTS
from noctule.learn.policies import AgentPolicy
from noctule.model.errors import InputError

_MAX_BYTES = 100_000_000
_Number = Annotated[float, Meta(ge=-1e30, le=1e30)]


class _Layer(Struct, forbid_unknown_fields=True):
    weight: list[list[_Number]]
    bias: list[_Number]
    activation: Literal["relu", "tanh", "none"] = "none"


class _Agent(Struct, forbid_unknown_fields=True):
    """With `wait`, the score of waiting, the layers score each job. Without, all the actions."""

    noctule_agent: Literal[1]
    slots: Annotated[int, Meta(ge=1, le=MAX_SLOTS)]
    binding: bool
    backfill: bool
    layers: Annotated[list[_Layer], Meta(min_length=1)]
    wait: _Number | None = None


class _Network:
    """Takes the allowed action with the highest score.

    Binding picks never wait, so an agent that learnt with them has no real score for waiting.
    """

    def __init__(self, agent: _Agent) -> None:
        self.wait, self.never_waits = agent.wait, agent.binding
        per_job = agent.wait is not None
        width = len(COLUMNS) * (1 if per_job else agent.slots)
        for number, layer in enumerate(agent.layers, 1):
            if set(map(len, layer.weight)) != {width} or len(layer.weight) != len(layer.bias):
                raise ValueError(f"layer {number} needs a row of {width} weights for each bias")
            width = len(layer.bias)
        if width != (scores := 1 if per_job else agent.slots + 1):
            raise ValueError(f"the last layer gives {width} scores, and not {scores}")
        self.layers = [(np.array(x.weight).T, np.array(x.bias), x.activation) for x in agent.layers]

    def __call__(self, observation: NDArray[np.float32], mask: NDArray[np.bool_]) -> int:
        allowed = np.flatnonzero(mask[:-1] if self.never_waits else mask)
        values: Any = observation.ravel() if self.wait is None else observation[mask[:-1]]
        for weight, bias, activation in self.layers:
            values = values @ weight + bias
            if activation != "none":
                values = np.tanh(values) if activation == "tanh" else np.maximum(values, 0)
        if self.wait is None:
            return int(allowed[values[allowed].argmax()])
        return int(allowed[np.append(values, self.wait)[: len(allowed)].argmax()])


def load_agent(path: str | Path) -> type[Policy]:
    """The policy that `save_agent` wrote, as a class. Its rules are by default those it learnt."""
    text = read_text(path, _MAX_BYTES)
    try:
        agent = json.decode(text, type=_Agent)
        network = _Network(agent)
    except (DecodeError, ValueError) as error:
        raise InputError(
            f"{path}: is no trained agent ({error}); write one with noctule.learn.save_agent."
        ) from None

    class TrainedAgent(AgentPolicy):
        def __init__(self, binding: bool = agent.binding, backfill: bool = agent.backfill) -> None:
            super().__init__(network, slots=agent.slots, binding=binding, backfill=backfill)

    return TrainedAgent


def slot_policy() -> Any:
    """For `MaskablePPO`, in place of "MlpPolicy": one small network scores every job."""
    from noctule.learn.sb3 import SlotPolicy  # which needs PyTorch

    return SlotPolicy


def save_agent(model: Any, path: str | Path, *, overwrite: bool = False) -> None:
    """Write the actor of a `MaskablePPO`, with the rules of the environment that it has.

    Its policy is "MlpPolicy" or `slot_policy()`, on the default observation.
    """
    from noctule.learn.sb3 import describe  # which needs PyTorch

    try:
        agent = convert({"noctule_agent": 1, **describe(model)}, _Agent)
        _Network(agent)
    except (DecodeError, ValueError) as error:
        raise InputError(
            f"{path}: cannot hold this agent: {error}. env.as_policy makes a policy of any agent."
        ) from None
    with whole_file(Path(path), rb'\{"noctule_agent"', overwrite=overwrite) as draft:
        draft.write_bytes(json.encode(agent) + b"\n")
