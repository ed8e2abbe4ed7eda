"""Plays random games with PettingZoo's own loop of `agent_iter` and `last`, and prints what each player saw."""

import importlib
import json
import random
import sys
from typing import Any

import numpy as np


def play(env: Any, seed: int) -> dict[str, Any]:
    env.reset(seed=seed)
    generator = random.Random(seed)
    turns, returns, was_cut = [], [0.0] * len(env.possible_agents), False
    for agent in env.agent_iter():
        seen, reward, terminated, truncated, info = env.last()
        player = env.possible_agents.index(agent)
        returns[player] += float(reward)
        if terminated or truncated:
            was_cut = was_cut or not terminated
            env.step(None)
            continue
        is_dict = isinstance(seen, dict)
        observation, mask = (seen["observation"], seen["action_mask"]) if is_dict else (seen, info["action_mask"])
        move = int(generator.choice(np.flatnonzero(mask).tolist()))
        turn = {"observation": observation.ravel().tolist(), "mask": mask.tolist(), "earned": returns[player]}
        turns.append({"player": player, **turn, "move": move})
        env.step(move)
    return {"seed": seed, "turns": turns, "returns": returns, "truncated": was_cut}


if __name__ == "__main__":
    games = {name: importlib.import_module(name).env(**options) for name, options in json.load(sys.stdin).items()}
    print(json.dumps({name: [play(env, seed) for seed in range(30)] for name, env in games.items()}))
