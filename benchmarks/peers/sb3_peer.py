"""Stable-Baselines3."""

import time
from typing import Any

import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv


def ppo(settings: dict[str, Any]) -> float:
    """Training steps per second."""
    hp = settings["hp"]
    # In one process and without the Monitor wrapper: its fastest form for so cheap an environment.
    env = DummyVecEnv([lambda: gymnasium.make(settings["env"])] * settings["numEnvs"])
    model = PPO(
        "MlpPolicy",
        env,
        learning_rate=hp["lr"],
        n_steps=hp["learnStep"] // settings["numEnvs"],
        batch_size=hp["batchSize"],
        n_epochs=hp["updateEpochs"],
        gamma=hp["gamma"],
        gae_lambda=hp["gaeLambda"],
        clip_range=hp["clipCoef"],
        ent_coef=hp["entCoef"],
        vf_coef=hp["vfCoef"],
        max_grad_norm=hp["maxGradNorm"],
        policy_kwargs={
            "net_arch": {"pi": settings["hidden"], "vf": settings["hidden"]},
            "activation_fn": torch.nn.Tanh,
        },
        seed=settings["seed"],
        device="cpu",
    )
    start = time.perf_counter()
    model.learn(settings["steps"])
    return float(model.num_timesteps / (time.perf_counter() - start))
