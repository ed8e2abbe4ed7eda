"""Environments that test the bridge. Each class is registered under its name."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

Step = tuple[Any, float, bool, bool, dict[str, Any]]


class Faulty(gymnasium.Env[Any, Any]):
    """Rewards guessing a sign. Its step number `at` goes wrong, unless the file `once` says that one has."""

    def __init__(self, fault: str = "", at: int = 1, once: str = "", pids: str = "") -> None:
        self.observation_space = spaces.Box(-1, 1, (1,))
        self.action_space = spaces.Discrete(2)
        self.fault, self.left, self.once, self.pids = fault, at, once, pids
        self.note(os.getpid())

    def note(self, pid: int) -> None:
        if self.pids:
            (Path(self.pids) / str(pid)).touch()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1, 1)
        return self.x, {"pid": os.getpid()}

    def step(self, action: Any) -> Step:
        self.left -= 1
        if self.left == 0 and self.fault and not (self.once and os.path.exists(self.once)):
            if self.once:
                Path(self.once).touch()
            self.go_wrong()
        reward = float(action == (self.x[0] > 0))
        self.x = self.np_random.uniform(-1, 1, 1)
        return self.x, reward, self.np_random.random() < 0.1, False, {}

    def go_wrong(self) -> None:
        if self.fault == "raise":
            raise ValueError("the reactor is too hot")
        if self.fault == "exit":
            sys.exit(3)
        if self.fault == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.fault == "print":
            print("from Python", repr(sys.stdin.read()))
            ctypes.CDLL(None).write(1, b"from C\n", 7)
            subprocess.run(["echo", "from a program"], check=True)
        if self.fault == "slow":
            time.sleep(0.3)
        if self.fault == "hang":
            self.note(subprocess.Popen(["sleep", "60"]).pid)
            (Path(self.pids) / "stuck").touch()
            # PyDLL keeps the GIL, so no thread of this process can run.
            ctypes.PyDLL(None).sleep(60)


class Echo(gymnasium.Env[Any, Any]):
    """Observes its action, which must be in its space."""

    def __init__(self, **given: Any) -> None:
        self.given = given
        self.observation_space = self.action_space = spaces.Dict(
            bits=spaces.MultiBinary([2, 2]),
            choice=spaces.Discrete(3, start=-1),
            choices=spaces.MultiDiscrete(np.array([[2, 3]]), start=np.array([[5, -5]])),
            image=spaces.Box(0, 255, (2, 1, 3), np.uint8),
            parts=spaces.Tuple(
                [
                    spaces.Box(-0.1, 0.1, (), np.float64),
                    spaces.Box(np.array([-9, 0]), np.array([9, 2**40]), dtype=np.int64),
                    spaces.Box(-np.inf, np.inf, (1,), np.float16),
                ]
            ),
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        cycle: dict[str, Any] = {}
        cycle["self"] = cycle
        odd = {"object": object(), "list": [object(), np.float32(0.5), np.True_], 7: np.arange(2), "huge": 10**400}
        return self.observation_space.sample(), {"given": self.given, "seed": seed, "odd": odd, "cycle": cycle}

    def step(self, action: Any) -> Step:
        assert self.action_space.contains(action), action
        return action, 0, False, False, {"choice": action["choice"], "choices": action["choices"]}


class Odd(gymnasium.Env[Any, Any]):
    """Each kind has one unusual thing about it."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.action_space = spaces.MultiDiscrete([2, 3]) if kind == "masks" else spaces.Discrete(2)
        self.observation_space = spaces.Box(0, 255, (300, 400, 3), np.uint8)
        if kind == "text":
            self.observation_space = spaces.Dict(mission=spaces.Text(5))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        image = (np.arange(360_000) % 251).astype(np.uint8).reshape(3, 400, 300)
        mask = (np.array([0, 1], np.int8), np.array([1, 0, 1], np.int8))
        return image if self.kind == "transposed" else image.T, {"action_mask": mask} if self.kind == "masks" else {}

    def step(self, action: Any) -> Any:
        return 0, 0, False, {}


class Given(gymnasium.Env[Any, Any]):
    """Its action space, the result of its step, and its `action_masks()` if any, are Python expressions."""

    def __init__(self, actions: str = "spaces.Discrete(3)", masks: str = "", **result: str) -> None:
        self.action_space = eval(actions)
        self.observation_space = spaces.Dict(at=spaces.Box(-1, 1, (2,)), door=spaces.Discrete(2, start=1))
        usual = {"observation": "{'at': [0, 0], 'door': 1}", "reward": "0", "terminated": "False", "truncated": "False"}
        self.result = {**usual, "info": "{}", **result}
        if masks:
            self.action_masks = lambda: eval(masks, globals(), {"steps": self.steps})

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.steps = 0
        return {"at": [0, 0], "door": 1}, {}

    def step(self, action: Any) -> Any:
        self.steps += 1
        return tuple(eval(text, globals(), {"action": action}) for text in self.result.values())


class Leaving:
    """Agents with their own spaces. The first leaves after one step, yet is reported on; the second vanishes."""

    possible_agents = ("masked", 7)

    def __init__(self, reward: Any = 1) -> None:
        self.reward = reward

    def observation_space(self, agent: Any) -> Any:
        count = spaces.Discrete(9)
        return count if agent == 7 else spaces.Dict(observation=count, action_mask=spaces.MultiBinary(3))

    def action_space(self, agent: Any) -> Any:
        return spaces.Box(-1, 1, (2,)) if agent == 7 else spaces.Discrete(3)

    def observe(self) -> dict[Any, Any]:
        return {"masked": {"observation": self.time, "action_mask": np.array([1, 0, 1], np.int8)}, 7: self.time}

    def reset(self, seed: int) -> Any:
        self.time, self.agents = 0, list(self.possible_agents)
        return self.observe(), {}

    def step(self, actions: dict[Any, Any]) -> Any:
        assert set(actions) == set(self.agents)
        self.time += 1
        self.agents = [7] if self.time < 3 else []
        rewards = dict.fromkeys(actions, self.reward)
        return self.observe() if self.agents else {}, rewards, {"masked": True}, {}, {"common": {}}

    def close(self) -> None:
        pass


parallel_env = Leaving

for name in ("Faulty", "Echo", "Odd", "Given"):
    gymnasium.register(f"{name}-v0", f"{__name__}:{name}")
