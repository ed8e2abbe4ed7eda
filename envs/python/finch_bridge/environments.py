"""Gymnasium's and PettingZoo's environments. They are reset only when Node asks, so no step spans two episodes."""

from __future__ import annotations

import importlib
from typing import Any

import gymnasium
import numpy

from .errors import BridgeError
from .spaces import AgentSpaces, scalar


def unpack(result: Any, method: str, fields: str, count: int) -> Any:
    if not isinstance(result, (tuple, list)) or len(result) != count:
        raise BridgeError(f"the Python environment's {method}() must return ({fields}), got {result!r:.120}")
    return result


def reset(env: Any, seed: int | None) -> Any:
    return unpack(env.reset(seed=seed), "reset", "observation, info", 2)


def step(env: Any, action: Any) -> Any:
    return unpack(env.step(action), "step", "observation, reward, terminated, truncated, info", 5)


def render(env: Any) -> Any:
    """Renders a frame: text as it is, and an RGB array as Finch's `Frame`."""
    frame = env.render()
    if isinstance(frame, str):
        return frame
    if not isinstance(frame, numpy.ndarray) or frame.ndim != 3 or frame.shape[2] != 3:
        raise BridgeError(f"the Python environment's render() must return text or an RGB array, got {frame!r:.120}")
    height, width, _ = frame.shape
    data = numpy.full((height, width, 4), 255, numpy.uint8)
    data[:, :, :3] = frame
    return {"width": width, "height": height, "data": data}


class GymnasiumEnv:
    def __init__(self, name: str, options: dict[str, Any], limit: int | None = None) -> None:
        # Gymnasium's checker is off, since Finch checks every step itself.
        settings = {"disable_env_checker": True, **options, **({"max_episode_steps": limit} if limit else {})}
        try:
            self.env = gymnasium.make(name, **settings)
        except gymnasium.error.UnregisteredEnv as error:
            module = "ale_py" if name.startswith("ALE/") else "module"
            hint = "" if ":" in name else f" If a module registers it, write 'gymnasium:{module}:{name}'."
            raise BridgeError(f"gymnasium:{name}: {error}{hint}") from error
        self.close = self.env.close
        try:
            self.spaces = AgentSpaces(self.env.observation_space, self.env.action_space, f"gymnasium:{name}")
        except Exception:
            self.close()
            raise
        self.description = self.spaces.description

    def reset(self, seed: int | None) -> Any:
        return self.spaces.observe(*reset(self.env, seed))

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = step(self.env, self.spaces.action(action))
        return (*self.spaces.observe(observation, info), float(scalar(reward)), bool(terminated), bool(truncated))

    def render(self) -> Any:
        return render(self.env)


class PettingZooEnv:
    """A PettingZoo ParallelEnv. Its results hold, for each agent, the tuple that `GymnasiumEnv` returns."""

    def __init__(self, name: str, options: dict[str, Any]) -> None:
        module = importlib.import_module(name)
        if not hasattr(module, "parallel_env"):
            turns = hasattr(module, "env") or hasattr(module, "raw_env")
            raise BridgeError(
                f"pettingzoo:{name} has no parallel_env()"
                + (", only PettingZoo's turn-based AEC API" if turns else "")
                + ". Finch needs the parallel API: name a module whose parallel_env() makes a ParallelEnv"
            )
        self.env = env = module.parallel_env(**options)
        self.close = env.close
        try:
            self.spaces = {
                agent: AgentSpaces(env.observation_space(agent), env.action_space(agent), f"pettingzoo:{name}, {agent}")
                for agent in env.possible_agents
            }
        except Exception:
            self.close()
            raise
        self.agents = {str(agent): agent for agent in self.spaces}
        self.description = [(str(agent), spaces.description) for agent, spaces in self.spaces.items()]
        self.last: dict[Any, Any] = {}

    def reset(self, seed: int | None) -> Any:
        observations, infos = reset(self.env, seed)
        self.last = dict(observations)
        return {agent: self.spaces[agent].observe(self.last[agent], infos.get(agent)) for agent in self.env.agents}

    def step(self, given: dict[str, Any]) -> Any:
        actions = {self.agents[name]: self.spaces[self.agents[name]].action(one) for name, one in given.items()}
        acted = set(actions)
        observations, rewards, terminations, truncations, infos = step(self.env, actions)
        # Environments differ in what they report of an agent that has left, so `agents` decides which are present.
        self.last.update(observations)
        present = set(self.env.agents)
        results = {}
        for agent, spaces in self.spaces.items():
            if agent in acted or agent in present or (agent in self.last and scalar(rewards.get(agent, 0))):
                truncated = bool(truncations.get(agent))
                terminated = bool(terminations.get(agent)) or not (truncated or agent in present)
                reward = float(scalar(rewards.get(agent, 0)))
                results[agent] = (*spaces.observe(self.last[agent], infos.get(agent)), reward, terminated, truncated)
        return results

    def render(self) -> Any:
        return render(self.env)
