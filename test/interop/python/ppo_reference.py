"""Reads an agent file and a batch, and prints PPO's loss, gradients and Adam steps as PyTorch computes them."""

import json
import sys
from typing import Any

import torch
from reference_nets import Agent, to_lists
from torch import Tensor
from torch.distributions import Bernoulli, Categorical, Normal


def log_prob_and_entropy(agent: Agent, observation: Tensor, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    space: dict[str, Any] = agent.data["actionSpace"]
    output = agent.forward("actor", observation)
    action = batch["action"].reshape(len(observation), -1)
    if space["kind"] == "Box":
        normal = Normal(output, agent.free("actor").exp())
        return normal.log_prob(action).sum(1), normal.entropy().sum(1)
    logits = output.masked_fill(batch["actionMask"].reshape(output.shape) == 0, -1e9)
    if space["kind"] == "MultiBinary":
        bernoulli = Bernoulli(logits=logits)
        return bernoulli.log_prob(action).sum(1), bernoulli.entropy().sum(1)
    parts = [Categorical(logits=part) for part in logits.split(space.get("nvec") or space["n"], 1)]
    log_probs = torch.stack([part.log_prob(action[:, i].long()) for i, part in enumerate(parts)])
    return log_probs.sum(0), torch.stack([part.entropy() for part in parts]).sum(0)


def objective(
    hp: dict[str, Any], log_prob: Tensor, entropy: Tensor, value: Tensor, batch: dict[str, Tensor]
) -> dict[str, Tensor]:
    log_ratio = log_prob - batch["logProb"]
    ratio = log_ratio.exp()
    advantage = (batch["advantage"] - batch["advantage"].mean()) / (batch["advantage"].std() + 1e-8)
    clipped = ratio.clamp(1 - hp["clipCoef"], 1 + hp["clipCoef"])
    policy_loss = -torch.min(ratio * advantage, clipped * advantage).mean()
    value_loss = torch.nn.functional.mse_loss(value, batch["return"])
    return {
        "loss": policy_loss + hp["vfCoef"] * value_loss - hp["entCoef"] * entropy.mean(),
        "policyLoss": policy_loss,
        "valueLoss": value_loss,
        "entropy": entropy.mean(),
        "approxKl": (ratio - 1 - log_ratio).mean(),
        "clipFraction": ((ratio - 1).abs() > hp["clipCoef"]).double().mean(),
    }


def losses(agent: Agent, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    observation = agent.features(batch["observation"])
    log_prob, entropy = log_prob_and_entropy(agent, observation, batch)
    return objective(agent.data["hp"], log_prob, entropy, agent.forward("critic", observation)[:, 0], batch)


def main() -> None:
    agent = Agent(sys.argv[1])
    request = json.load(sys.stdin)
    batch = {name: torch.tensor(values, dtype=torch.float64) for name, values in request["batch"].items()}
    metrics = losses(agent, batch)
    gradients = agent.gradients(metrics["loss"], ["actor", "critic"])
    for _ in range(request["steps"]):
        agent.step(losses(agent, batch)["loss"], ["actor", "critic"], agent.data["hp"]["lr"])
    result = {"metrics": metrics, "gradients": gradients, "weights": agent.weights}
    json.dump({key: to_lists(tensors) for key, tensors in result.items()}, sys.stdout)


if __name__ == "__main__":
    main()
