"""Turn-based games through PettingZoo's converter."""

import importlib
from typing import Any

from pettingzoo.utils import BaseParallelWrapper
from pettingzoo.utils.conversions import turn_based_aec_to_parallel


class DoubledRewards(BaseParallelWrapper):  # type: ignore[misc]
    def step(self, actions: Any) -> Any:
        observations, rewards, *rest = self.env.step(actions)
        return observations, {agent: 2 * reward for agent, reward in rewards.items()}, *rest


def parallel_env(game: str, doubled: bool = False) -> Any:
    env = turn_based_aec_to_parallel(importlib.import_module(game).env())
    return DoubledRewards(env) if doubled else env
