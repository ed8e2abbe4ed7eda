"""Records Gymnasium's classic control tasks, for Finch's tests to replay.

    record_gymnasium.py test/fixtures/gymnasium                      the committed fixtures
    record_gymnasium.py FOLDER --episodes 5 --steps 1000 --seed 1    a longer recording

Writes one JSON file per task.
"""

import argparse
import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

# Some of these systems are chaotic: over a whole episode, the last bit of a sine grows into another trajectory.
# So episodes are cut into segments, each with the exact state that it starts from.
SEGMENT_STEPS = 50
START_SAMPLES = 10_000

Policy = Callable[[NDArray[np.float32], np.random.Generator], float]


@dataclass(frozen=True)
class Scenario:
    name: str
    policy: Policy
    start: list[float] | None = None  # None starts from a reset.
    options: dict[str, float] = field(default_factory=dict)
    steps: int | None = None


def constant(action: float) -> Policy:
    return lambda _observation, _rng: action


def choice(count: int) -> Policy:
    return lambda _observation, rng: int(rng.integers(count))


def uniform(limit: float) -> Policy:
    """Multiples of 1/64, which are the same numbers in single and double precision."""
    return lambda _observation, rng: round(rng.uniform(-limit, limit) * 64) / 64


def follow(index: int, negative: float, positive: float) -> Policy:
    """Acts on the sign of one observed velocity, which pumps energy into a swing."""
    return lambda observation, _rng: positive if observation[index] >= 0 else negative


def balance(observation: NDArray[np.float32], _rng: np.random.Generator) -> float:
    return int(observation[2] + 0.5 * observation[3] > 0)


def valley_scenarios(left: float, right: float, explore: Policy) -> list[Scenario]:
    return [
        Scenario("random", explore),
        Scenario("swings up to the flag", follow(1, left, right)),
        Scenario("hits the left wall", constant(left), [-1.1, -0.05], steps=10),
        Scenario("reaches top speed rightwards", constant(right), [-0.9, 0.068], steps=30),
        Scenario("reaches top speed leftwards", constant(left), [-0.2, -0.068], steps=10),
        Scenario("passes the flag backwards", constant(left), [0.58, -0.02], steps=10),
        Scenario("is too slow for goalVelocity", constant(right), [0.4, 0.02], {"goal_velocity": 0.06}, 25),
        Scenario("is fast enough for goalVelocity", constant(right), [0.3, 0.06], {"goal_velocity": 0.05}, 10),
    ]


SCENARIOS = {
    "CartPole-v1": [
        Scenario("random", choice(2)),
        Scenario("balances", balance),
        Scenario("falls left", constant(1)),
        Scenario("falls right", constant(0)),
        Scenario("leaves the track on the right", balance, [2.2, 1, 0, 0]),
        Scenario("leaves the track on the left", balance, [-2.2, -1, 0, 0]),
        Scenario("suttonBartoReward", choice(2), options={"sutton_barto_reward": True}),
    ],
    "Acrobot-v1": [
        Scenario("random", choice(3)),
        Scenario("swings up", follow(5, 0, 2)),
        Scenario("crosses the line slowly", choice(3), [1.9, 0, 2, 0], steps=20),
        Scenario("wraps the elbow", choice(3), [0, 3, 0, 5], steps=20),
        Scenario("wraps the shoulder", choice(3), [-3, 3, -2, 0], steps=20),
        Scenario("reaches top speeds", constant(2), [0, 1, 12.5, 28], steps=3),
        Scenario("reaches top speeds backwards", constant(0), [0, -1, -12.5, -28], steps=3),
    ],
    "MountainCar-v0": valley_scenarios(0, 2, choice(3)),
    "MountainCarContinuous-v0": [
        *valley_scenarios(-1, 1, uniform(1)),
        Scenario("forces out of range", uniform(3), steps=40),
    ],
    "Pendulum-v1": [
        Scenario("random", uniform(2)),
        Scenario("torques out of range", uniform(6), steps=40),
        Scenario("spins at top speed", constant(2), [3, 7], steps=40),
        Scenario("spins at top speed backwards", constant(-2), [-3, -7], steps=40),
        Scenario("g", uniform(2), options={"g": 1.62}, steps=40),
    ],
}


def single(values: NDArray[Any]) -> list[float | str]:
    """The shortest decimals that give the same single-precision values. JSON has no infinity, so that is text."""
    return [float(str(v)) if math.isfinite(v) else json.dumps(float(v)) for v in values.astype(np.float32)]


def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


def describe(space: gymnasium.Space[Any]) -> dict[str, object]:
    if isinstance(space, gymnasium.spaces.Discrete):
        return {"n": int(space.n)}
    assert isinstance(space, gymnasium.spaces.Box)
    return {"shape": space.shape, "low": single(space.low), "high": single(space.high)}


def record_episode(env_id: str, scenario: Scenario, steps: int, rng: np.random.Generator) -> Iterator[object]:
    # Unwrapped, as Finch's classes leave the time limit to their caller too.
    options: dict[str, Any] = scenario.options
    env: Any = gymnasium.make(env_id, **options).unwrapped
    observation, _ = env.reset(seed=int(rng.integers(2**31)))
    if scenario.start is not None:
        env.state = np.array(scenario.start, dtype=np.float64)
    continuous = isinstance(env.action_space, gymnasium.spaces.Box)

    remaining, terminated = scenario.steps or steps, False
    while remaining > 0 and not terminated:
        start = [float(value) for value in env.state]
        rows: list[object] = []
        while len(rows) < min(remaining, SEGMENT_STEPS) and not terminated:
            action = scenario.policy(observation, rng)
            observation, reward, terminated, _, _ = env.step(np.array([action], np.float32) if continuous else action)
            rows.append([[action] if continuous else action, single(observation), round(float(reward), 8), terminated])
        remaining -= len(rows)
        yield {
            "scenario": scenario.name,
            "options": {camel_case(key): value for key, value in options.items()},
            "start": start,
            "steps": rows,
        }


def record(env_id: str, episodes: int, steps: int, seed: int) -> dict[str, object]:
    env: Any = gymnasium.make(env_id).unwrapped
    env.reset(seed=seed)
    starts = []
    for _ in range(START_SAMPLES):
        env.reset()
        starts.append(np.array(env.state))

    rng = np.random.default_rng(seed)
    return {
        "id": env_id,
        "gymnasium": gymnasium.__version__,
        "maxEpisodeSteps": gymnasium.spec(env_id).max_episode_steps,
        "observationSpace": describe(env.observation_space),
        "actionSpace": describe(env.action_space),
        "startDeciles": [single(row) for row in np.quantile(starts, np.linspace(0, 1, 11), axis=0).T],
        "segments": [
            segment
            for scenario in SCENARIOS[env_id]
            for _ in range(episodes)
            for segment in record_episode(env_id, scenario, steps, rng)
        ],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--episodes", type=int, default=1, help="episodes per scenario")
    parser.add_argument("--steps", type=int, default=150, help="the most steps of an episode")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    args.folder.mkdir(parents=True, exist_ok=True)
    for env_id in SCENARIOS:
        recording = record(env_id, args.episodes, args.steps, args.seed)
        (args.folder / f"{env_id}.json").write_text(json.dumps(recording, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
