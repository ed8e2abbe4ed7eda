"""Reads an agent file and a batch, and prints PPO's loss, gradients and Adam steps as PyTorch computes them."""

import json
import math
import sys
from typing import Any

import torch
from reference_nets import Agent, to_lists
from torch import Tensor
from torch.distributions import Bernoulli, Categorical, Distribution, Independent, Normal


def leaves_of(space: dict[str, Any]) -> list[dict[str, Any]]:
    if space["kind"] not in ("Dict", "Tuple"):
        return [space]
    parts = space["spaces"]
    ordered = [parts[key] for key in sorted(parts)] if space["kind"] == "Dict" else parts
    return [leaf for part in ordered for leaf in leaves_of(part)]


def log_prob_and_entropy(agent: Agent, observation: Tensor, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    rows = len(observation)
    leaves = leaves_of(agent.data["actionSpace"])
    unread = {"output": agent.forward("actor", observation), "action": batch["action"].reshape(rows, -1)}
    if any(leaf["kind"] == "Box" for leaf in leaves):
        unread["log_std"] = agent.free("actor").reshape(1, -1)
    if any(leaf["kind"] != "Box" for leaf in leaves):
        unread["mask"] = batch["actionMask"].reshape(rows, -1)

    def take(name: str, count: int) -> Tensor:
        taken, unread[name] = unread[name][:, :count], unread[name][:, count:]
        return taken

    def logits(count: int) -> Tensor:
        return take("output", count).masked_fill(take("mask", count) == 0, -1e9)

    parts: list[tuple[Distribution, Tensor]] = []
    for leaf in leaves:
        if leaf["kind"] == "Box":
            size = math.prod(leaf["shape"])
            normal = Normal(take("output", size), take("log_std", size).exp())
            parts.append((Independent(normal, 1), take("action", size)))
        elif leaf["kind"] == "MultiBinary":
            parts.append((Independent(Bernoulli(logits=logits(leaf["n"])), 1), take("action", leaf["n"])))
        else:
            for count in leaf.get("nvec") or [leaf["n"]]:
                parts.append((Categorical(logits=logits(count)), take("action", 1)[:, 0].long()))
    log_probs = torch.stack([part.log_prob(action) for part, action in parts])
    return log_probs.sum(0), torch.stack([part.entropy() for part, _ in parts]).sum(0)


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
    log_prob, _ = log_prob_and_entropy(agent, agent.features(batch["observation"]), batch)
    gradients = agent.gradients(metrics["loss"], ["actor", "critic"])
    for _ in range(request["steps"]):
        agent.step(losses(agent, batch)["loss"], ["actor", "critic"], agent.data["hp"]["lr"])
    result = {"metrics": metrics, "gradients": gradients, "weights": agent.weights, "policy": {"logProb": log_prob}}
    json.dump({key: to_lists(tensors) for key, tensors in result.items()}, sys.stdout)


if __name__ == "__main__":
    main()
