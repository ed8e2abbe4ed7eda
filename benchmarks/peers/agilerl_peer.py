"""AgileRL."""

import time
from typing import Any

import gymnasium
import torch
from agilerl.algorithms import PPO
from agilerl.algorithms.core.registry import HyperparameterConfig, RLParameter
from agilerl.hpo.mutation import Mutations
from agilerl.hpo.tournament import TournamentSelection
from agilerl.modules import EvolvableModule
from agilerl.training.train_on_policy import train_on_policy


class NoEncoder(EvolvableModule):  # type: ignore[misc]
    """AgileRL's own encoder and head make three hidden layers at least. With this one, the head is the whole MLP."""

    def __init__(self, device: str = "cpu", **_: object) -> None:
        super().__init__(device)

    def get_init_dict(self) -> dict[str, object]:
        return {}

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return observations


def ppo_population(settings: dict[str, Any]) -> float:
    """Training steps per second, over all members, with evaluation and evolution in the time."""
    hp, search, limits, chances = (settings[key] for key in ("hp", "search", "netLimits", "mutation"))
    # The fastest set-up measured. A second thread does not help networks this small, and Gymnasium's NumPy-batched
    # CartPole is a little faster than its synchronous vector environment and twice as fast as its asynchronous one.
    torch.set_num_threads(1)
    env = gymnasium.make_vec(settings["env"], settings["numEnvs"], "vector_entry_point")
    assert env.single_observation_space.shape is not None
    (inputs,) = env.single_observation_space.shape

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
    tournament = TournamentSelection(
        settings["tournament"]["size"], settings["tournament"]["elitism"], settings["size"]
    )
    members = [
        PPO(
            env.single_observation_space,
            env.single_action_space,
            index=index,
            hp_config=HyperparameterConfig(lr=RLParameter(**search["lr"]), ent_coef=RLParameter(**search["entCoef"])),
            net_config={
                "encoder_cls": NoEncoder,
                "encoder_config": {},
                "latent_dim": inputs,
                "min_latent_dim": inputs,
                "head_config": {
                    "hidden_size": list(settings["hidden"]),
                    "activation": "Tanh",
                    "layer_norm": False,
                    "min_hidden_layers": limits["minLayers"],
                    "max_hidden_layers": limits["maxLayers"],
                    "min_mlp_nodes": limits["minWidth"],
                    "max_mlp_nodes": limits["maxWidth"],
                },
            },
            share_encoders=False,
            num_envs=settings["numEnvs"],
            lr=hp["lr"],
            learn_step=hp["learnStep"],
            batch_size=hp["batchSize"],
            update_epochs=hp["updateEpochs"],
            gamma=hp["gamma"],
            gae_lambda=hp["gaeLambda"],
            clip_coef=hp["clipCoef"],
            ent_coef=hp["entCoef"],
            vf_coef=hp["vfCoef"],
            max_grad_norm=hp["maxGradNorm"],
        )
        for index in range(settings["size"])
    ]
    start = time.perf_counter()
    trained, _ = train_on_policy(
        env,
        settings["env"],
        "PPO",
        members,
        max_steps=settings["generations"] * settings["evoSteps"],
        evo_steps=settings["evoSteps"],
        eval_loop=settings["evalLoop"],
        selection_strategy=tournament,
        mutation=mutation,
        verbose=False,
    )
    seconds = time.perf_counter() - start
    return float(sum(member.metrics.steps for member in trained) / seconds)
