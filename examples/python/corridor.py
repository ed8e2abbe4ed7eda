"""A Gymnasium environment of one's own: walk to the end of a corridor."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np


class Corridor(gymnasium.Env[Any, Any]):
    def __init__(self, length: int = 5) -> None:
        self.length = length
        self.observation_space = gymnasium.spaces.Discrete(length)
        # Left, stay or right. Finch's agents count them from 0, and the bridge adds the start.
        self.action_space = gymnasium.spaces.Discrete(3, start=-1)

    def info(self) -> dict[str, Any]:
        return {"action_mask": np.array([self.position > 0, True, True], np.int8)}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.position = int(self.np_random.integers(self.length // 2))
        return self.position, self.info()

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        self.position += action
        arrived = self.position == self.length - 1
        return self.position, 1.0 if arrived else -0.01, arrived, False, self.info()


gymnasium.register("Corridor-v0", "corridor:Corridor", max_episode_steps=50)
