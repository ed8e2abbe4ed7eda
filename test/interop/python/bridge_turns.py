"""A turn-based game of three players, in which one may move twice, and players leave before the end."""

from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv


class Knockout(AECEnv):  # type: ignore[misc]
    """Action 0 passes, 1 earns a random amount from the others and moves again, and 2 puts the next player out."""

    def __init__(self, fault: str = "", hides: Any = None, render_mode: str | None = None) -> None:
        self.possible_agents = ["ann", "bob", "cy"]
        self.fault, self.render_mode = fault, render_mode
        self.metadata = {} if hides is None else {"hidden_information": hides}

    def observation_space(self, agent: str) -> Any:
        return spaces.Box(0, 20, (2,))

    def action_space(self, agent: str) -> Any:
        return spaces.Discrete(4 if self.fault == "spaces" and agent == "cy" else 3)

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self.random, self.moves = np.random.default_rng(seed), 0
        self.agents = self.possible_agents[:]
        self.agent_selection = self.agents[self.random.integers(3)]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.set_masks()

    def set_masks(self) -> None:
        mask = np.array([1, 1, self.moves % 2], np.int8)
        self.infos = {agent: {"action_mask": mask * (agent == self.agent_selection)} for agent in self.agents}

    def observe(self, agent: str) -> Any:
        return np.array([self.possible_agents.index(agent), self.moves], np.float32)

    def step(self, action: int | None) -> None:
        mover = self.agent_selection
        if self.terminations[mover] or self.truncations[mover]:
            if self.fault != "stays":
                self._was_dead_step(action)
            return
        self.moves += 1
        self._cumulative_rewards[mover] = 0
        self._clear_rewards()
        seat = self.agents.index(mover)
        others = self.agents[seat + 1 :] + self.agents[:seat]
        if action == 1:
            amount = float(self.random.integers(1, 4))
            self.rewards = {mover: amount * len(others), **dict.fromkeys(others, -amount)}
        if action == 2:
            out = others.pop(0)
            self.rewards.update({mover: 5, out: -5})
            self.terminations.update({out: True, mover: not others})
        self.truncations = dict.fromkeys(self.agents, self.moves == 8)
        self.agent_selection = others[0] if others and action != 1 else mover
        self.set_masks()
        self._accumulate_rewards()
        self._deads_step_first()
        if self.fault == "reward":
            del self.rewards["bob"]
        if self.fault == "player":
            self.agent_selection = "dan"

    def render(self) -> str:
        return f"{self.moves} moves"


env = Knockout
