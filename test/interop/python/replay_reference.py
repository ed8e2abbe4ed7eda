"""Reads an agent file, a batch and noise, and prints each loss and its gradients as PyTorch computes them."""

import json
import sys
from collections.abc import Callable

import torch
from reference_nets import Agent, Noise, to_lists
from torch import Tensor
from torch.distributions import Normal, TanhTransform
from torch.nn import functional


class Case:
    """One batch as a member sees it: normalised, in the policy's units, with its own discount."""

    def __init__(self, agent: Agent, raw: dict[str, Tensor]) -> None:
        self.agent = agent
        self.hp = agent.data["hp"]
        self.observation = agent.features(raw["observations"])
        self.next = agent.features(raw["nextObservations"])
        self.weight = raw["weights"]
        rows = len(self.weight)
        rewards = raw["rewards"].reshape(rows, -1)
        self.reward = (rewards * self.hp["gamma"] ** torch.arange(rewards.shape[1], dtype=torch.float64)).sum(1)
        self.discount = self.hp["gamma"] ** raw["lengths"] * (1 - raw["terminated"])
        space = agent.data["actionSpace"]
        if space["kind"] == "Box":
            low, high = torch.tensor(space["low"]), torch.tensor(space["high"])
            self.action = 2 * (raw["actions"].reshape(rows, -1) - low) / (high - low) - 1
        else:
            self.action = raw["actions"].long()
            self.illegal = raw["actionMasks"].reshape(rows, -1) == 0
            self.next_illegal = raw["nextActionMasks"].reshape(rows, -1) == 0
        self.rows = torch.arange(rows)

    def q(self, name: str, observation: Tensor, action: Tensor, target: bool = False) -> Tensor:
        return self.agent.forward(name, torch.cat([observation, action], 1), target)[:, 0]

    def best_next(self, values: Tensor) -> Tensor:
        return values.masked_fill(self.next_illegal, -torch.inf).argmax(1)


Result = tuple[Tensor, Tensor | None]


def dqn(case: Case, _: Noise) -> Result:
    def values(observation: Tensor, target: bool = False) -> Tensor:
        out = case.agent.forward("q", observation, target)
        return out[:, :1] + out[:, 1:] - out[:, 1:].mean(1, keepdim=True) if case.hp["dueling"] else out

    with torch.no_grad():
        best = case.best_next(values(case.next, target=not case.hp["double"]))
        target = case.reward + case.discount * values(case.next, target=True)[case.rows, best]
    every = values(case.observation)
    taken = every[case.rows, case.action]
    loss = functional.huber_loss(taken, target, reduction="none", delta=min(case.hp["huberDelta"], 1e30))
    if "cqlAlpha" in case.hp:
        loss = loss + case.hp["cqlAlpha"] * (every.masked_fill(case.illegal, -torch.inf).logsumexp(1) - taken)
    return (case.weight * loss).mean(), (taken - target).abs()


def rainbow(case: Case, noise: Noise) -> Result:
    low, high, count = case.hp["vMin"], case.hp["vMax"], case.hp["numAtoms"]
    atoms = torch.linspace(low, high, count, dtype=torch.float64)

    def logits(observation: Tensor, target: bool = False) -> Tensor:
        out = case.agent.forward("q", observation, target, noise).reshape(len(observation), -1, count)
        return out[:, :1] + out[:, 1:] - out[:, 1:].mean(1, keepdim=True)

    with torch.no_grad():
        best = case.best_next(logits(case.next).softmax(2) @ atoms)
        following = logits(case.next, target=True)[case.rows, best].softmax(1)
        returns = (case.reward[:, None] + case.discount[:, None] * atoms).clamp(low, high)
        # Equation 7 of Bellemare et al. (2017).
        nearness = (1 - (returns[:, None, :] - atoms[:, None]).abs() / (atoms[1] - atoms[0])).clamp(0, 1)
        target = (nearness * following[:, None, :]).sum(2)
    loss = functional.cross_entropy(logits(case.observation)[case.rows, case.action], target, reduction="none")
    return (case.weight * loss).mean(), loss


def squashed_sample(case: Case, observation: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
    mean, log_std = case.agent.forward("actor", observation).chunk(2, 1)
    normal = Normal(mean, log_std.clamp(-20, 2).exp())
    raw = mean + normal.stddev * next(noise).reshape(mean.shape)
    return raw.tanh(), (normal.log_prob(raw) - TanhTransform().log_abs_det_jacobian(raw, raw.tanh())).sum(1)


def critic(case: Case, noise: Noise) -> Result:
    names = [name for name in case.agent.weights if name.startswith("critic")]
    with torch.no_grad():
        bonus = torch.zeros(())
        if "logAlpha" in case.agent.weights:
            action, log_prob = squashed_sample(case, case.next, noise)
            bonus = -case.agent.free("logAlpha").exp() * log_prob
        else:
            action = case.agent.forward("actor", case.next, target=True).tanh()
        if "policyNoise" in case.hp:
            blur = next(noise).reshape(action.shape) * case.hp["policyNoise"]
            action = (action + blur.clamp(-case.hp["noiseClip"], case.hp["noiseClip"])).clamp(-1, 1)
        lowest = torch.stack([case.q(name, case.next, action, target=True) for name in names]).amin(0)
        target = case.reward + case.discount * (lowest + bonus)
    errors = torch.stack([case.q(name, case.observation, case.action) - target for name in names])
    return (case.weight * errors.square()).mean(1).sum(), errors.abs().mean(0)


def actor(case: Case, noise: Noise) -> Result:
    if "logAlpha" in case.agent.weights:
        action, log_prob = squashed_sample(case, case.observation, noise)
        log_alpha = case.agent.free("logAlpha")
        q = torch.min(case.q("critic", case.observation, action), case.q("critic2", case.observation, action))
        alpha_loss = -(log_alpha * (log_prob + case.hp["targetEntropy"] * action.shape[1]).detach()).mean()
        return (log_alpha.exp().detach() * log_prob - q).mean() + alpha_loss, None
    action = case.agent.forward("actor", case.observation).tanh()
    q = case.q("critic", case.observation, action)
    if case.agent.data["algorithm"] == "TD3BC":
        return -case.hp["alpha"] / q.abs().mean().detach() * q.mean() + functional.mse_loss(action, case.action), None
    return -q.mean(), None


def main() -> None:
    agent = Agent(sys.argv[1])
    request = json.load(sys.stdin)
    case = Case(agent, {name: torch.tensor(values, dtype=torch.float64) for name, values in request["batch"].items()})
    functions: dict[str, Callable[[Case, Noise], Result]] = {
        "q": rainbow if agent.data["algorithm"] == "RainbowDQN" else dqn,
        "critic": critic,
        "actor": actor,
    }
    answer = {}
    for name, asked in request["losses"].items():
        loss, priority = functions[name](case, (torch.tensor(draw, dtype=torch.float64) for draw in asked["noise"]))
        found = {"loss": loss, **agent.gradients(loss, asked["trains"])}
        answer[name] = to_lists(found if priority is None else {**found, "priority": priority})
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    main()
