"""Records two tasks of the mpe2 package, for Finch's tests to replay.

    record_mpe.py test/fixtures/mpe                  the committed fixtures
    record_mpe.py FOLDER --episodes 20 --seed 1      a longer recording

Writes one JSON file per task.
"""

import argparse
import importlib
import importlib.metadata
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from record_gymnasium import START_SAMPLES, describe, single

PYTHON_NAMES = {
    "continuousActions": "continuous_actions",
    "maxCycles": "max_cycles",
    "n": "N",
    "localRatio": "local_ratio",
}


@dataclass(frozen=True)
class Scenario:
    options: dict[str, float]
    crowd: bool = False  # Agents mostly head for the centre, and so collide.


SCENARIOS = {
    "simple_speaker_listener": [Scenario({}), Scenario({"continuousActions": True, "maxCycles": 15})],
    "simple_spread": [
        Scenario({}, crowd=True),
        Scenario({"continuousActions": True, "maxCycles": 15}, crowd=True),
        Scenario({"n": 4, "localRatio": 0.2, "maxCycles": 10}, crowd=True),
        Scenario({"n": 1, "continuousActions": True, "maxCycles": 3}),
    ],
}


def make(task: str, options: dict[str, float]) -> Any:  # noqa: ANN401
    module = importlib.import_module(f"mpe2.{task}_v4")
    return module.parallel_env(**{PYTHON_NAMES[key]: value for key, value in options.items()})


def variables(world: Any) -> list[float]:  # noqa: ANN401
    """The state at the start of an episode, in Finch's layout."""
    bodies = [agent for agent in world.agents if agent.movable]
    parts = [entity.state.p_pos for entity in bodies + world.landmarks] + [body.state.p_vel for body in bodies]
    for speaker in (agent for agent in world.agents if not agent.silent):
        parts += [speaker.state.c, [world.landmarks.index(speaker.goal_b)]]
    return [*np.concatenate(parts).tolist(), 0]


def choose(
    space: gymnasium.Space[Any], observation: NDArray[np.float32], crowd: bool, rng: np.random.Generator
) -> int | list[float]:
    """Continuous actions pass their bounds at times, and are multiples of 1/64, which single precision holds."""
    choices = int(space.n) if isinstance(space, gymnasium.spaces.Discrete) else (space.shape or (0,))[0]
    strengths = rng.uniform(-0.2, 1.2, choices)
    if crowd:
        x, y = observation[2:4]
        strengths += 2 * np.array([0, x, -x, y, -y])
    if isinstance(space, gymnasium.spaces.Discrete):
        return int(strengths.argmax())
    return [round(strength * 64) / 64 for strength in strengths]


def record_episode(task: str, scenario: Scenario, rng: np.random.Generator) -> dict[str, object]:
    env = make(task, scenario.options)
    agents = env.possible_agents
    seen, _ = env.reset(seed=int(rng.integers(2**31)))
    start, steps = variables(env.unwrapped.world), []
    while env.agents:
        actions = {agent: choose(env.action_space(agent), seen[agent], scenario.crowd, rng) for agent in agents}
        seen, rewards, terminated, truncated, _ = env.step(
            {agent: np.array(act, np.float32) if isinstance(act, list) else act for agent, act in actions.items()}
        )
        steps.append(
            [
                [actions[id_], single(seen[id_]), round(rewards[id_], 8), terminated[id_], truncated[id_]]
                for id_ in agents
            ]
        )
    return {
        "options": scenario.options,
        "agents": [
            {
                "id": agent,
                "observationSpace": describe(env.observation_space(agent)),
                "actionSpace": describe(env.action_space(agent)),
            }
            for agent in agents
        ],
        "start": start,
        "steps": steps,
    }


def record(task: str, episodes: int, seed: int) -> dict[str, object]:
    env = make(task, {})
    env.reset(seed=seed)
    starts = [np.concatenate(list(env.reset()[0].values())) for _ in range(START_SAMPLES)]
    rng = np.random.default_rng(seed)
    return {
        "task": task,
        "mpe2": importlib.metadata.version("mpe2"),
        "startMeans": np.mean(starts, axis=0, dtype=np.float64).round(4).tolist(),
        "startDeviations": np.std(starts, axis=0, dtype=np.float64).round(4).tolist(),
        "episodes": [record_episode(task, scenario, rng) for scenario in SCENARIOS[task] for _ in range(episodes)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--episodes", type=int, default=1, help="episodes per scenario")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    args.folder.mkdir(parents=True, exist_ok=True)
    for task in SCENARIOS:
        recording = record(task, args.episodes, args.seed)
        (args.folder / f"{task}.json").write_text(json.dumps(recording, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
