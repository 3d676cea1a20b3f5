"""A network for sb3-contrib's MaskablePPO, and the reading of its weights. It needs PyTorch."""

from itertools import pairwise
from typing import Any

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from torch import Tensor, nn

from noctule.learn.observation import COLUMNS

_CRITIC_WIDTH = 32


class SlotNetwork(nn.Module):  # type: ignore[misc]
    """The actor is RLScheduler's kernel network. The critic sums over the jobs."""

    def __init__(self, slots: int) -> None:
        super().__init__()
        self.latent_dim_pi, self.latent_dim_vf = slots + 1, _CRITIC_WIDTH
        self.score = nn.Sequential(*_layers(len(COLUMNS), 32, 16, 8), nn.Linear(8, 1))
        self.wait = nn.Parameter(torch.tensor(-2.0))
        self.each = nn.Sequential(*_layers(len(COLUMNS), _CRITIC_WIDTH, _CRITIC_WIDTH))
        self.all = nn.Sequential(*_layers(_CRITIC_WIDTH, _CRITIC_WIDTH))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.forward_actor(features), self.forward_critic(features)

    def forward_actor(self, features: Tensor) -> Tensor:
        rows, places = _jobs_in(features)
        scores = features.new_zeros(len(features), self.latent_dim_pi)
        scores[:, -1] = self.wait
        return scores.index_put(places, self.score(rows).squeeze(-1))

    def forward_critic(self, features: Tensor) -> Tensor:
        rows, (states, _) = _jobs_in(features)
        sums = features.new_zeros(len(features), _CRITIC_WIDTH)
        value: Tensor = self.all(sums.index_add(0, states, self.each(rows)).log1p())
        return value


class SlotPolicy(MaskableActorCriticPolicy):  # type: ignore[misc]
    """Give it to `MaskablePPO` in place of "MlpPolicy". It takes the default observation."""

    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor: Any = SlotNetwork(self.features_dim // len(COLUMNS))

    def _build(self, lr_schedule: Any) -> None:
        super()._build(lr_schedule)
        self.action_net = nn.Identity()  # the scores are the logits already


def describe(model: Any) -> dict[str, Any]:
    """The fields of an agent's file. Raises `ValueError` if they would not act as it does."""
    policy, envs = model.policy, model.get_env()
    if envs is None:
        raise ValueError("the model has no environment; load it with env=...")
    is_normalized = getattr(model.get_vec_normalize_env(), "norm_obs", False)
    if is_normalized or any(envs.get_attr("observation")):
        raise ValueError("it does not see the default observation, or sees it normalized")
    fields = {name: envs.get_attr(name)[0] for name in ("slots", "binding", "backfill")}
    if type(policy) is SlotPolicy:
        modules, fields["wait"] = list(policy.mlp_extractor.score), policy.mlp_extractor.wait.item()
    elif type(policy) is MaskableActorCriticPolicy:
        modules = [*policy.mlp_extractor.policy_net, policy.action_net]
    else:
        raise ValueError(f"its policy is a {type(policy).__name__}")
    if type(policy.pi_features_extractor) is not FlattenExtractor:
        raise ValueError("it has a features extractor of its own")
    layers: list[dict[str, Any]] = []
    for module in modules:
        if type(module) is nn.Linear:
            layers.append({"weight": module.weight.tolist(), "bias": module.bias.tolist()})
        else:
            layers[-1]["activation"] = type(module).__name__.lower()
    return fields | {"layers": layers}


def _layers(*widths: int) -> list[nn.Module]:
    return [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]


def _jobs_in(features: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
    """Most slots are empty, and leaving them out saves most of the work."""
    table = features.reshape(len(features), -1, len(COLUMNS))
    places = table[:, :, 0].nonzero(as_tuple=True)
    return table[places], places
