"""Gymnasium's and PettingZoo's environments. They are reset only when Node asks, so no step spans two episodes."""

from __future__ import annotations

import contextlib
from typing import Any

import gymnasium
import numpy

from . import masks
from .atari import speed_up_resets
from .errors import BridgeError, WrongValue, show
from .results import by_agent, flag_of, reward_of, unpack
from .spaces import AgentSpaces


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
        raise WrongValue(f"render() must return text or an RGB array, got {show(frame)}")
    height, width, _ = frame.shape
    data = numpy.full((height, width, 4), 255, numpy.uint8)
    data[:, :, :3] = frame
    return {"width": width, "height": height, "data": data}


class NamedEnv:
    """What Node calls. It says where a wrong value comes from, in the words that Node uses for its own environments."""

    name: str
    env: Any
    steps = 0

    def start_episode(self, seed: int | None) -> Any:
        raise NotImplementedError

    def take_step(self, action: Any) -> Any:
        raise NotImplementedError

    def reset(self, seed: int | None) -> Any:
        self.steps = 0
        try:
            return self.start_episode(seed)
        except WrongValue as error:
            raise BridgeError(f"{self.name}, at reset: {error}") from error

    def step(self, action: Any) -> Any:
        self.steps += 1
        try:
            return self.take_step(action)
        except WrongValue as error:
            raise BridgeError(f"{self.name}, at step {self.steps} of an episode: {error}") from error

    def render(self) -> Any:
        try:
            return render(self.env)
        except WrongValue as error:
            raise BridgeError(f"{self.name}: {error}") from error


class GymnasiumEnv(NamedEnv):
    def __init__(self, name: str, options: dict[str, Any], limit: int | None = None) -> None:
        self.name = f"gymnasium:{name}"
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
            self.spaces = AgentSpaces(self.env.observation_space, self.env.action_space, self.name)
            self.action_masks = masks.find_method(self.env)
            if self.action_masks and not self.spaces.maskable:
                raise BridgeError(
                    f"{self.name}: action_masks() applies to discrete actions, not to {self.env.action_space}"
                )
            speed_up_resets(self.env.unwrapped)
        except Exception:
            self.close()
            raise
        self.description = self.spaces.description

    def allowed_actions(self) -> Any:
        return masks.from_method(self.action_masks(), self.spaces.action_space) if self.action_masks else None

    def start_episode(self, seed: int | None) -> Any:
        observation, info = reset(self.env, seed)
        return self.spaces.observe(observation, info, self.allowed_actions())

    def take_step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = step(self.env, self.spaces.action(action))
        terminated, truncated = flag_of(terminated, "terminated"), flag_of(truncated, "truncated")
        # sb3-contrib never asks for a mask after an episode's end, so an environment need not be able to give one.
        # The mask of a truncated episode is still of use, in valuing its last state.
        allowed = None
        if not (terminated or truncated):
            allowed = self.allowed_actions()
        elif not terminated:
            with contextlib.suppress(Exception):
                allowed = self.allowed_actions()
        return (*self.spaces.observe(observation, info, allowed), reward_of(reward), terminated, truncated)


class PettingZooEnv(NamedEnv):
    """A PettingZoo ParallelEnv. Its results hold, for each agent, the tuple that `GymnasiumEnv` returns."""

    def __init__(self, name: str, env: Any) -> None:
        self.name, self.env, self.close = name, env, env.close
        self.spaces = {
            agent: AgentSpaces(env.observation_space(agent), env.action_space(agent), f"{name}, {agent}")
            for agent in env.possible_agents
        }
        self.agents = {str(agent): agent for agent in self.spaces}
        self.description = [(str(agent), spaces.description) for agent, spaces in self.spaces.items()]
        self.last: dict[Any, Any] = {}

    def observe(self, agent: Any, infos: Any) -> Any:
        if agent not in self.spaces:
            raise WrongValue("it is in agents, but not in possible_agents")
        if agent not in self.last:
            raise WrongValue("it has no observation")
        return self.spaces[agent].observe(self.last[agent], infos.get(agent))

    def start_episode(self, seed: int | None) -> Any:
        observations, infos = reset(self.env, seed)
        self.last, infos = dict(by_agent(observations, "observations")), by_agent(infos, "infos")
        results = {}
        for agent in self.env.agents:
            try:
                results[agent] = self.observe(agent, infos)
            except WrongValue as error:
                raise WrongValue(f"agent {agent}: {error}") from error
        return results

    def take_step(self, action: dict[str, Any]) -> Any:
        actions = {self.agents[name]: self.spaces[self.agents[name]].action(one) for name, one in action.items()}
        acted = set(actions)
        names = ("observations", "rewards", "terminations", "truncations", "infos")
        observations, rewards, terminations, truncations, infos = map(by_agent, step(self.env, actions), names)
        # Environments differ in what they report of an agent that has left, so `agents` decides which are present.
        self.last.update(observations)
        present = set(self.env.agents)
        results = {}
        for agent in self.spaces:
            try:
                given, takes_part = rewards.get(agent, 0), agent in acted or agent in present
                if takes_part or (agent in self.last and given is not None and reward_of(given)):
                    truncated = flag_of(truncations.get(agent), "truncated")
                    terminated = flag_of(terminations.get(agent), "terminated") or not (truncated or agent in present)
                    results[agent] = (*self.observe(agent, infos), reward_of(given), terminated, truncated)
            except WrongValue as error:
                raise WrongValue(f"agent {agent}: {error}") from error
        return results
