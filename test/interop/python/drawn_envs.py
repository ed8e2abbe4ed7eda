"""An environment that draws, for the report's replay."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces


class Fade(gymnasium.Env[Any, Any]):
    """Three steps, over which a picture of 4 by 2 pixels grows more red."""

    metadata = {"render_modes": ["rgb_array", "ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        self.observation_space = spaces.Box(0, 3, (1,))
        self.action_space = spaces.Discrete(2)
        self.render_mode = render_mode

    def reset(self, *, seed: int | None = None, options: object = None) -> tuple[Any, dict[str, Any]]:
        self.time = 0
        return np.zeros(1), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.time += 1
        return np.full(1, self.time), 1.0, self.time == 3, False, {}

    def render(self) -> str | np.ndarray:
        if self.render_mode == "ansi":
            return f"time {self.time}"
        return np.full((2, 4, 3), (50 * self.time, 20, 30), np.uint8)


gymnasium.register("Fade-v0", Fade)
