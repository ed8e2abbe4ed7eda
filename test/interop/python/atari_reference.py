"""Plays Atari games through the bridge's class and in plain Gymnasium, and prints how they compare."""

import hashlib
import importlib
import json
import sys
import time
from typing import Any

import gymnasium
import numpy as np

# The last seed repeats an earlier one, after other episodes.
SEEDS = [1, 2, 4_000_000_000, 2]


def play(env: gymnasium.Env[Any, Any], seed: int, actions: int) -> tuple[str, float]:
    """A hash of an episode's first frames, and the processor time of its reset in milliseconds."""
    started = time.process_time()
    frames = hashlib.sha256(env.reset(seed=seed)[0].tobytes())
    spent = time.process_time() - started
    for action in np.random.default_rng(0).integers(actions, size=150):
        frames.update(env.step(int(action))[0].tobytes())
    return frames.hexdigest(), 1000 * spent


def compare(name: str, options: dict[str, Any]) -> dict[str, Any]:
    plain: Any = gymnasium.make(name, **options)
    bridged = importlib.import_module("finch_bridge.environments").GymnasiumEnv(name, options)
    return {
        key: [play(env, seed, plain.action_space.n) for seed in SEEDS]
        for key, env in (("plain", plain), ("bridged", bridged))
    }


if __name__ == "__main__":
    json.dump(compare(sys.argv[1], json.loads(sys.argv[2])), sys.stdout)
