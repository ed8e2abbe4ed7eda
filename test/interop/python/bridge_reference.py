"""Plays episodes in plain Python. Reads a JSON list of them, and prints what each reset and step gave."""

import importlib
import json
import sys
from typing import Any

import gymnasium
import numpy as np


def play(source: str, options: dict[str, Any], seed: int, actions: list[Any]) -> list[Any]:
    kind, name = source.split(":", 1)
    if kind == "pettingzoo":
        env = importlib.import_module(name).parallel_env(**options)
        return [env.reset(seed=seed)[0], *(env.step(action)[:4] for action in actions)]
    env = gymnasium.make(name, **options)

    def seen(observation: Any, info: dict[str, Any]) -> list[Any]:
        return [np.ravel(observation).astype(np.float32), info.get("action_mask")]

    rows = [seen(*env.reset(seed=seed))]
    for action in actions:
        given = np.array(action, np.float32) if isinstance(env.action_space, gymnasium.spaces.Box) else action[0]
        observation, reward, terminated, truncated, info = env.step(given)
        rows.append([*seen(observation, info), reward, terminated, truncated and not terminated])
    return rows


if __name__ == "__main__":
    print(json.dumps([play(**episode) for episode in json.load(sys.stdin)], default=lambda value: value.tolist()))
