"""AgileRL."""

import importlib
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch
from agilerl.algorithms import DQN, MADDPG, PPO
from agilerl.algorithms.core.registry import HyperparameterConfig, RLParameter
from agilerl.components import ReplayBuffer
from agilerl.hpo.mutation import Mutations
from agilerl.hpo.tournament import TournamentSelection
from agilerl.modules import EvolvableModule, ModuleDict
from agilerl.networks import ContinuousQNetwork, DeterministicActor
from agilerl.training.train_multi_agent_off_policy import train_multi_agent_off_policy
from agilerl.training.train_off_policy import train_off_policy
from agilerl.training.train_on_policy import train_on_policy
from agilerl.utils.algo_utils import concatenate_spaces
from agilerl.vector.dummy_vec_env import PzDummyVecEnv

VectorEnv = gymnasium.vector.VectorEnv[Any, Any, Any]


class NoEncoder(EvolvableModule):  # type: ignore[misc]
    """AgileRL's own encoder and head make three hidden layers at least. With this one, the head is the whole MLP."""

    def __init__(self, device: str = "cpu", **_: object) -> None:
        super().__init__(device)

    def get_init_dict(self) -> dict[str, object]:
        return {}

    def forward(self, observations: torch.Tensor | dict[str, torch.Tensor]) -> torch.Tensor:
        # A centralised critic is given every agent's observations.
        return observations if isinstance(observations, torch.Tensor) else torch.cat([*observations.values()], -1)


class InProcessEnvs(PzDummyVecEnv):  # type: ignore[misc]
    """AgileRL batches PettingZoo environments only in a process each, which costs more than stepping these does."""

    def __init__(self, envs: list[object]) -> None:
        super().__init__(envs[0])
        self.num_envs = len(envs)
        self.rows = [PzDummyVecEnv(env) for env in envs]

    def reset(self, **_: object) -> tuple[object, ...]:
        return self.join([row.reset() for row in self.rows])

    def step(self, actions: dict[str, Any]) -> tuple[object, ...]:
        return self.join(
            [row.step({id_: batch[i : i + 1] for id_, batch in actions.items()}) for i, row in enumerate(self.rows)]
        )

    def join(self, results: list[Any]) -> tuple[object, ...]:
        """Concatenates the rows' results. Their last field, the infos, is empty."""
        *fields, infos = zip(*results, strict=True)
        return *({id_: np.concatenate([row[id_] for row in field]) for id_ in self.agents} for field in fields), infos[
            0
        ]


def ppo_population(settings: dict[str, Any]) -> float:
    """Training steps per second, over all members, with evaluation and evolution in the time."""
    search = settings["search"]
    env = make_env(settings)

    def member(index: int) -> PPO:
        return PPO(
            **member_options(env, settings, index, "Tanh"),
            hp_config=HyperparameterConfig(lr=RLParameter(**search["lr"]), ent_coef=RLParameter(**search["entCoef"])),
            **ppo_options(settings),
        )

    return evolve(train_on_policy, env, settings, member, algo="PPO")


def dqn_population(settings: dict[str, Any]) -> float:
    """Training steps per second, over all members, with evaluation and evolution in the time."""
    hp, envs = settings["hp"], settings["numEnvs"]
    assert not hp["dueling"], "AgileRL's DQN has no dueling form"
    assert envs % hp["learnStep"] == 0 or hp["learnStep"] % envs == 0, "AgileRL would round the rate of updates"
    env = make_env(settings)

    def member(index: int) -> DQN:
        return DQN(
            **member_options(env, settings, index, "ReLU"),
            hp_config=HyperparameterConfig(lr=RLParameter(**settings["search"]["lr"])),
            tau=hp["tau"],
            double=hp["double"],
        )

    return evolve(
        train_off_policy,
        env,
        settings,
        member,
        algo="DQN",
        memory=ReplayBuffer(settings["capacity"]),
        learning_delay=settings["learningDelay"],
        eps_start=settings["epsilon"],
        eps_end=settings["epsilon"],
    )


def maddpg(settings: dict[str, Any]) -> float:
    """Training steps per second of one team. Fails unless they came with the stated number of updates."""
    hp, envs, steps = settings["hp"], settings["numEnvs"], settings["steps"]
    torch.set_num_threads(1)
    torch.manual_seed(settings["seed"])
    task = importlib.import_module(f"mpe2.{settings['env']}_v4")
    env = InProcessEnvs([task.parallel_env(continuous_actions=settings["continuousActions"]) for _ in range(envs)])
    ids = env.possible_agents
    observations = {agent: env.single_observation_space(agent) for agent in ids}
    actions = {agent: env.single_action_space(agent) for agent in ids}

    def network(kind: Callable[..., object], observed: gymnasium.Space[Any], acted: object) -> object:
        return kind(observed, acted, **mlp_config(gymnasium.spaces.flatdim(observed), settings["hidden"], "ReLU"))

    joint = gymnasium.spaces.Dict(observations), concatenate_spaces(list(actions.values()))
    team = MADDPG(
        list(observations.values()),
        list(actions.values()),
        ids,
        actor_networks=ModuleDict({id_: network(DeterministicActor, observations[id_], actions[id_]) for id_ in ids}),
        critic_networks=ModuleDict({id_: network(ContinuousQNetwork, *joint) for id_ in ids}),
        O_U_noise=hp["ouNoise"],
        vect_noise_dim=envs,
        batch_size=hp["batchSize"],
        learn_step=hp["learnStep"],
        lr_actor=hp["lrActor"],
        lr_critic=hp["lrCritic"],
        gamma=hp["gamma"],
        tau=hp["tau"],
    )
    start = time.perf_counter()
    train_multi_agent_off_policy(
        env,
        settings["env"],
        "MADDPG",
        [team],
        ReplayBuffer(settings["capacity"]),
        max_steps=steps,
        evo_steps=steps,
        learning_delay=settings["learningDelay"],
        verbose=False,
    )
    seconds = time.perf_counter() - start
    updates = int(next(iter(team.critic_optimizers[ids[0]].state.values()))["step"])
    assert 0 <= steps - updates * hp["learnStep"] <= hp["batchSize"], f"{updates} updates in {steps} steps"
    return float(team.metrics.steps / seconds)


def make_env(settings: dict[str, Any]) -> VectorEnv:
    # The fastest set-up measured. A second thread does not help networks this small, and Gymnasium's NumPy-batched
    # CartPole is a little faster than its synchronous vector environment and twice as fast as its asynchronous one.
    torch.set_num_threads(1)
    return gymnasium.make_vec(settings["env"], settings["numEnvs"], "vector_entry_point")


def mlp_config(inputs: int, hidden: list[int], activation: str, **limits: int) -> dict[str, object]:
    """The configuration of a network that is a plain MLP."""
    return {
        "encoder_cls": NoEncoder,
        "encoder_config": {},
        "latent_dim": inputs,
        "min_latent_dim": inputs,
        "head_config": {"hidden_size": list(hidden), "activation": activation, "layer_norm": False, **limits},
    }


def member_options(env: VectorEnv, settings: dict[str, Any], index: int, activation: str) -> dict[str, object]:
    """The arguments that every algorithm takes."""
    hp, limits = settings["hp"], settings["netLimits"]
    assert env.single_observation_space.shape is not None
    (inputs,) = env.single_observation_space.shape
    return {
        "observation_space": env.single_observation_space,
        "action_space": env.single_action_space,
        "index": index,
        "net_config": mlp_config(
            inputs,
            settings["hidden"],
            activation,
            min_hidden_layers=limits["minLayers"],
            max_hidden_layers=limits["maxLayers"],
            min_mlp_nodes=limits["minWidth"],
            max_mlp_nodes=limits["maxWidth"],
        ),
        "lr": hp["lr"],
        "learn_step": hp["learnStep"],
        "batch_size": hp["batchSize"],
        "gamma": hp["gamma"],
    }


def ppo_options(settings: dict[str, Any]) -> dict[str, object]:
    hp = settings["hp"]
    return {
        "share_encoders": False,
        "num_envs": settings["numEnvs"],
        "update_epochs": hp["updateEpochs"],
        "gae_lambda": hp["gaeLambda"],
        "clip_coef": hp["clipCoef"],
        "ent_coef": hp["entCoef"],
        "vf_coef": hp["vfCoef"],
        "max_grad_norm": hp["maxGradNorm"],
    }


def evolve(
    train: Callable[..., Any],
    env: VectorEnv,
    settings: dict[str, Any],
    member: Callable[[int], object],
    before_selection: Callable[[list[Any]], None] = lambda _: None,
    **options: object,
) -> float:
    """Times one of AgileRL's training functions, and gives its steps per second over all members."""
    chances = settings["mutation"]
    mutation = Mutations(
        no_mutation=chances["none"],
        architecture=chances["architecture"],
        new_layer_prob=chances["newLayer"],
        parameters=chances["parameters"],
        activation=chances["activation"],
        rl_hp=chances["hyperparameters"],
        mutation_sd=chances["sd"],
        mutate_elite=chances["mutateElite"],
        rand_seed=settings["seed"],
    )

    class ObservedSelection(TournamentSelection):  # type: ignore[misc]
        def select(self, population: list[Any]) -> object:
            before_selection(population)
            return super().select(population)

    tournament = ObservedSelection(settings["tournament"]["size"], settings["tournament"]["elitism"], settings["size"])
    # The members are built after `Mutations`, because that seeds the random generators.
    members = [member(index) for index in range(settings["size"])]
    start = time.perf_counter()
    trained, _ = train(
        env,
        settings["env"],
        pop=members,
        max_steps=settings["generations"] * settings["evoSteps"],
        evo_steps=settings["evoSteps"],
        eval_loop=settings["evalLoop"],
        selection_strategy=tournament,
        mutation=mutation,
        verbose=False,
        **options,
    )
    seconds = time.perf_counter() - start
    return float(sum(member.metrics.steps for member in trained) / seconds)
