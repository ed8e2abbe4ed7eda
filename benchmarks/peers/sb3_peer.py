"""Stable-Baselines3."""

import time
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import DQN, PPO, SAC, TD3
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv

# Fused Adam is not the default, but makes training about a tenth faster.
OFF_POLICY_NETWORKS = {"activation_fn": torch.nn.ReLU, "optimizer_kwargs": {"fused": True}}


def make_env(settings: dict[str, Any]) -> DummyVecEnv:
    """Steps in one process and without the Monitor wrapper, which is fastest for so cheap an environment."""
    return DummyVecEnv([lambda: gymnasium.make(settings["env"])] * settings["numEnvs"])


def ppo_model(settings: dict[str, Any]) -> PPO:
    hp = settings["hp"]
    return PPO(
        "MlpPolicy",
        make_env(settings),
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


def ppo(settings: dict[str, Any]) -> float:
    """Training steps per second."""
    model = ppo_model(settings)
    start = time.perf_counter()
    model.learn(settings["steps"])
    return float(model.num_timesteps / (time.perf_counter() - start))


def dqn(settings: dict[str, Any]) -> float:
    """Training steps per second."""
    hp = settings["hp"]
    assert not (hp["double"] or hp["dueling"]), "Stable-Baselines3 has only plain DQN"
    model = off_policy_model(
        DQN,
        settings,
        OFF_POLICY_NETWORKS,
        learning_rate=hp["lr"],
        target_update_interval=hp["learnStep"],
        exploration_initial_eps=settings["epsilon"],
        exploration_final_eps=settings["epsilon"],
        max_grad_norm=hp["maxGradNorm"],
    )
    return off_policy_rate(model, settings)


def td3(settings: dict[str, Any]) -> float:
    """Training steps per second."""
    hp = settings["hp"]
    assert not hp["ouNoise"], "This row explores with Gaussian noise"
    model = off_policy_model(
        TD3,
        settings,
        OFF_POLICY_NETWORKS,
        policy_delay=hp["policyFreq"],
        action_noise=NormalActionNoise(np.zeros(1), np.full(1, hp["explNoise"])),
        target_policy_noise=hp["policyNoise"],
        target_noise_clip=hp["noiseClip"],
        learning_rate=shared_learning_rate(settings),
    )
    return off_policy_rate(model, settings)


def sac(settings: dict[str, Any]) -> float:
    """Training steps per second."""
    return off_policy_rate(sac_model(SAC, settings, OFF_POLICY_NETWORKS), settings)


def sac_model(
    algorithm: type[OffPolicyAlgorithm], settings: dict[str, Any], networks: Mapping[str, object]
) -> OffPolicyAlgorithm:
    return off_policy_model(
        algorithm, settings, networks, ent_coef="auto", learning_rate=shared_learning_rate(settings)
    )


def shared_learning_rate(settings: dict[str, Any]) -> float:
    hp = settings["hp"]
    assert hp["lrActor"] == hp["lrCritic"], "Stable-Baselines3 has one learning rate for the actor and the critics"
    return float(hp["lrActor"])


def off_policy_model(
    algorithm: type[OffPolicyAlgorithm], settings: dict[str, Any], networks: Mapping[str, object], **options: object
) -> OffPolicyAlgorithm:
    hp, envs = settings["hp"], settings["numEnvs"]
    return algorithm(
        "MlpPolicy",
        make_env(settings),
        buffer_size=settings["capacity"],
        learning_starts=settings["learningDelay"],
        batch_size=hp["batchSize"],
        gamma=hp["gamma"],
        tau=hp["tau"],
        # `train_freq` counts steps of all the environments at once.
        train_freq=max(hp["learnStep"] // envs, 1),
        gradient_steps=max(envs // hp["learnStep"], 1),
        policy_kwargs={"net_arch": settings["hidden"], **networks},
        seed=settings["seed"],
        device=settings.get("device", "cpu"),
        **options,
    )


def off_policy_rate(model: OffPolicyAlgorithm, settings: dict[str, Any]) -> float:
    """Steps per second after the learning delay. Fails unless they came with the stated number of updates."""
    earlier_updates = model._n_updates
    start = time.perf_counter()
    model.learn(settings["learningDelay"] + settings["steps"])
    seconds = time.perf_counter() - start
    steps, updates = model.num_timesteps - settings["learningDelay"], model._n_updates - earlier_updates
    assert updates * settings["hp"]["learnStep"] == steps, f"{updates} updates in {steps} steps"
    return float(steps / seconds)
