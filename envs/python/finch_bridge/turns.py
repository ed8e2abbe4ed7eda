"""PettingZoo's turn-based games. A result is the tuple (observation, info, player, rewards, terminated, truncated)."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from typing import Any

from pettingzoo.utils import conversions

from . import masks
from .environments import NamedEnv, PettingZooEnv, reset, step
from .errors import BridgeError, WrongValue, show
from .results import by_agent, flag_of, reward_of
from .spaces import AgentSpaces

# PettingZoo's own games that hide nothing. Its API does not tell, so any other is taken to hide something.
PERFECT_INFORMATION = ("chess", "connect_four", "go", "tictactoe")


def hides_information(game: Any, name: str) -> bool:
    metadata = getattr(game, "metadata", None) or {}
    is_known = str(metadata.get("name")).rpartition("_v")[0] in PERFECT_INFORMATION
    hides = metadata.get("hidden_information", not is_known)
    if not isinstance(hides, bool):
        raise BridgeError(f"{name}: metadata['hidden_information'] must be True or False, got {show(hides)}")
    return hides


class AecGame(NamedEnv):
    """An AECEnv. A player's index is its place in `possible_agents`."""

    def __init__(self, name: str, env: Any, game: Any) -> None:
        """`game` is the AECEnv, and `env` is either that or the ParallelEnv around it."""
        self.name, self.env, self.game, self.close = name, env, game, env.close
        self.agents = list(getattr(env, "possible_agents", ()))
        if len(self.agents) < 2:
            raise BridgeError(f"{name}: a turn-based game needs two or more possible_agents, got {show(self.agents)}")
        first, *others = self.agents
        for method in ("observation_space", "action_space"):
            space_of = getattr(env, method)
            for agent in others:
                if space_of(agent) != space_of(first):
                    raise BridgeError(
                        f"{name}: the players of a turn-based game need the same {method}, "
                        f"but {first} has {show(space_of(first))} and {agent} has {show(space_of(agent))}"
                    )
        self.spaces = AgentSpaces(env.observation_space(first), env.action_space(first), name)
        hides = hides_information(game, name)
        self.description = {**self.spaces.description, "players": len(self.agents), "hiddenInformation": hides}
        self.latest: tuple[Any, ...] = ()

    def start_episode(self, seed: int | None) -> Any:
        self.env.reset(seed=seed)
        self.take_dead_steps()
        return self.turn_of(self.game.agent_selection)

    def take_step(self, action: Any) -> Any:
        game = self.game
        before = list(game.agents)
        game.step(self.spaces.action(action))
        # A dead step clears the rewards, so they are read first.
        rewards = self.rewards_of(game.rewards, [agent for agent in before if agent in game.agents])
        if not all(map(self.has_left, game.agents)):
            self.take_dead_steps()
            return (*self.turn_of(game.agent_selection), rewards, False, False)
        if game.agents:
            self.turn_of(game.agent_selection if game.agent_selection in game.agents else game.agents[0])
        return (*self.latest, rewards, *self.ending(before, game.terminations, game.truncations))

    def has_left(self, agent: Any) -> bool:
        terminated = flag_of(by_agent(self.game.terminations, "terminations").get(agent), "terminated")
        return terminated or flag_of(by_agent(self.game.truncations, "truncations").get(agent), "truncated")

    def take_dead_steps(self) -> None:
        """Gives each player that has left the step of None that the AEC API asks for."""
        for _ in range(len(self.agents) + 1):
            if not self.has_left(self.game.agent_selection):
                return
            self.game.step(None)
        raise WrongValue(f"{self.game.agent_selection} has left the game, but step(None) does not remove it")

    def seen_by(self, agent: Any) -> tuple[Any, Any]:
        return self.game.observe(agent), by_agent(self.game.infos, "infos").get(agent)

    def turn_of(self, agent: Any) -> tuple[Any, ...]:
        if agent not in self.agents:
            raise WrongValue(f"agent_selection is {show(agent)}, which is not in possible_agents")
        try:
            self.latest = (*self.spaces.observe(*self.seen_by(agent)), self.agents.index(agent))
        except WrongValue as error:
            raise WrongValue(f"agent {agent}: {error}") from error
        return self.latest

    def rewards_of(self, rewards: Any, present: list[Any]) -> list[float]:
        for agent in present:
            if agent not in by_agent(rewards, "rewards"):
                raise WrongValue(f"rewards has no entry for {agent}, who is in the game")
        return [reward_of(rewards.get(agent, 0)) for agent in self.agents]

    @staticmethod
    def ending(players: list[Any], terminations: Mapping[Any, Any], truncations: Mapping[Any, Any]) -> Any:
        """The flags terminated and truncated of a game that is over. It was cut off if any of its last players was."""
        was_cut = any(truncations.get(agent) and not terminations.get(agent) for agent in players)
        return not was_cut, was_cut


class WrappedGame(AecGame):
    """A converted game inside parallel wrappers. It is played through them, since they may change any value."""

    def start_episode(self, seed: int | None) -> Any:
        self.observations, self.infos = reset(self.env, seed)
        return self.turn_of(self.game.agent_selection)

    def take_step(self, action: Any) -> Any:
        before = list(self.game.agents)
        result = step(self.env, {self.game.agent_selection: self.spaces.action(action)})
        self.observations, given, terminations, truncations, self.infos = result
        rewards = self.rewards_of(given, [agent for agent in before if agent in self.game.agents])
        if self.env.agents:
            return (*self.turn_of(self.game.agent_selection), rewards, False, False)
        if self.observations:
            self.turn_of(next(iter(self.observations)))
        return (*self.latest, rewards, *self.ending(before, terminations, truncations))

    def seen_by(self, agent: Any) -> tuple[Any, Any]:
        if agent not in by_agent(self.observations, "observations"):
            raise WrongValue("it has no observation")
        return self.observations[agent], by_agent(self.infos, "infos").get(agent)


def converter_in(env: Any) -> Any:
    """The result of `turn_based_aec_to_parallel` that `env` is or wraps, or None."""
    while env is not None and not isinstance(env, conversions.turn_based_aec_to_parallel_wrapper):
        env = getattr(env, "__dict__", {}).get("env")
    return env


def masks_waiting_players(parallel: PettingZooEnv) -> bool:
    """Whether some player starts with no legal action, which a ParallelEnv's agents may not."""
    infos = [info or {} for _, info in parallel.reset(0).values()]
    return any(masks.allows_nothing(info.get("actionMask")) for info in infos)


def adapt_parallel(name: str, env: Any) -> NamedEnv:
    parallel, converter = PettingZooEnv(name, env), converter_in(env)
    if converter is None or not masks_waiting_players(parallel):
        return parallel
    game = converter.aec_env
    return AecGame(name, game, game) if converter is env else WrappedGame(name, env, game)


def open_pettingzoo(name: str, options: dict[str, Any]) -> NamedEnv:
    """Makes a module's ParallelEnv or, if it has none, its turn-based game."""
    module, owner = importlib.import_module(name), f"pettingzoo:{name}"
    factory = next((key for key in ("parallel_env", "env", "raw_env") if callable(getattr(module, key, None))), None)
    if factory is None:
        raise BridgeError(f"{owner} has no parallel_env(), env() or raw_env(). Name a module that has one of them")
    env = getattr(module, factory)(**options)
    if factory != "parallel_env" and not hasattr(env, "observe"):
        raise BridgeError(f"{owner}: {factory}() must make an AECEnv, got {show(env)}. Use parallel_env() otherwise")
    try:
        return adapt_parallel(owner, env) if factory == "parallel_env" else AecGame(owner, env, env)
    except Exception:
        env.close()
        raise
