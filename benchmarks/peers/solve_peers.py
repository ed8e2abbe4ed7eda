"""Seconds until a peer's search for PPO's hyperparameters reaches a threshold. See evolution/wall-time.ts."""

import contextlib
import re
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch
from agilerl.algorithms import PPO
from agilerl.algorithms.core.registry import HyperparameterConfig, RLParameter
from agilerl.training.train_on_policy import train_on_policy
from agilerl_peer import evolve, member_options, ppo_options
from optuna_peer import Search
from sb3_peer import make_env, ppo_model
from stable_baselines3.common.evaluation import evaluate_policy

CONFIRMATION_ROUNDS = 8


class Finished(Exception):
    pass


class TimedSearch:
    def __init__(self, settings: dict[str, Any]) -> None:
        torch.set_num_threads(1)
        self.threshold, self.limit = settings["threshold"], settings["limit"]
        self.start = time.perf_counter()

    def check(self, score: float, play_again: Callable[[], float]) -> None:
        """Ends the search once a score is confirmed, or time is up. As in Finch, a failed first half ends the check."""
        scores = [score]
        for rounds in (CONFIRMATION_ROUNDS // 2, CONFIRMATION_ROUNDS):
            if np.mean(scores[1:] or scores) < self.threshold:
                break
            scores += [play_again() for _ in range(rounds + 1 - len(scores))]
        if np.mean(scores[1:] or scores) >= self.threshold or time.perf_counter() - self.start > self.limit:
            raise Finished

    def seconds(self, search: Callable[[], object]) -> float:
        with contextlib.suppress(Finished):
            search()
        return time.perf_counter() - self.start


def agilerl_evolution(settings: dict[str, Any]) -> float:
    """AgileRL's `target` waits for every member and for many generations, so this checks before each selection."""
    timed = TimedSearch(settings)
    env = gymnasium.make_vec(settings["env"], settings["numEnvs"], "sync")

    def member(index: int) -> PPO:
        own = {**settings, "hp": settings["hp"] | settings["first"][index]}
        ranges = {
            re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", name): RLParameter(
                min=limits["min"], max=limits["max"], dtype=int if limits["integer"] else float
            )
            for name, limits in settings["ranges"].items()
        }
        return PPO(
            **member_options(env, own, index, "Tanh"), **ppo_options(own), hp_config=HyperparameterConfig(**ranges)
        )

    def check(population: list[PPO]) -> None:
        best = max(population, key=lambda agent: agent.fitness[-1])
        copy = best.clone()
        timed.check(best.fitness[-1], lambda: float(copy.test(env, loop=1)))

    endless = {**settings, "generations": 10_000}
    return timed.seconds(lambda: evolve(train_on_policy, env, endless, member, check, algo="PPO"))


def sb3_with_optuna(settings: dict[str, Any]) -> float:
    timed = TimedSearch(settings)
    search, scoring = Search(settings), make_env(settings)

    def trial() -> None:
        model = ppo_model({**settings, "hp": settings["hp"] | search.ask()})

        def play() -> float:
            return float(evaluate_policy(model, scoring, settings["numEnvs"], warn=False)[0])

        for report in range(1, settings["reports"] + 1):
            # The model trains in whole rollouts, and so may be past this point already.
            due = report * settings["evoSteps"] - model.num_timesteps
            if due > 0:
                model.learn(due, reset_num_timesteps=False)
            score = play()
            timed.check(score, play)
            if search.report(score):
                return

    def trials() -> None:
        while True:
            trial()

    return timed.seconds(trials)
