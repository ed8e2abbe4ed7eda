"""The losses of the language-model algorithms, from their papers, on ordinary padded batches.

Every turn is a row of its own with its whole prompt, so nothing here shares a prefix or cuts a micro-batch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from peft import PeftModel
from torch import Tensor
from torch.nn.functional import logsigmoid
from torch.nn.utils.rnn import pad_sequence

Json = dict[str, Any]
Objective = Callable[[], dict[str, Tensor]]


def padded(rows: Sequence[Any]) -> Tensor:
    return pad_sequence([torch.as_tensor(row) for row in rows], batch_first=True)


def mask_of(episodes: list[list[Json]]) -> Tensor:
    return padded([[True for turn in turns for _ in turn["completion"]] for turns in episodes])


def row_means(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum(1) / mask.sum(1)


@dataclass
class Policy:
    model: PeftModel
    value_head: torch.nn.Linear
    temperature: float
    initial: PeftModel | None = None

    def score(self, episodes: list[list[Json]]) -> tuple[Tensor, Tensor]:
        """The log-probability of each completion token, and the value before it: [episodes, tokens]."""
        # Each turn goes through alone, since transformers picks LongRoPE's factors by a batch's longest sequence.
        scores = [self.score_turn(turn) for episode in episodes for turn in episode]
        log_probs, values = (torch.cat(parts) for parts in zip(*scores, strict=True))
        lengths = mask_of(episodes).sum(1).tolist()
        return padded(log_probs.split(lengths)), padded(values.split(lengths))

    def score_turn(self, turn: Json) -> tuple[Tensor, Tensor]:
        ids = torch.tensor(turn["prompt"] + turn["completion"])
        start = len(turn["prompt"])
        output = self.model(input_ids=ids[None], output_hidden_states=True)
        logits = output.logits[0, start - 1 : -1] / self.temperature
        log_probs = logits.log_softmax(1).gather(1, ids[start:, None])[:, 0]
        return log_probs, self.value_head(output.hidden_states[-1][0, start - 1 : -1])[:, 0]

    def reference(self, episodes: list[list[Json]]) -> Tensor:
        if self.initial is not None:
            with torch.no_grad():
                return Policy(self.initial, self.value_head, self.temperature).score(episodes)[0]
        with torch.no_grad(), self.model.disable_adapter():
            return self.score(episodes)[0]


def sft(policy: Policy, batch: list[Json], _: Json) -> Objective:
    ids = padded([turn["prompt"] + turn["completion"] for turn in batch])
    labels = torch.full_like(ids, -100)
    for row, turn in zip(labels, batch, strict=True):
        row[len(turn["prompt"]) :][: len(turn["completion"])] = torch.tensor(turn["completion"])
    # The padding is on the right, where a causal model never looks.
    return lambda: {"loss": policy.model(input_ids=ids, labels=labels).loss}


def dpo(policy: Policy, batch: list[Json], hp: Json) -> Objective:
    """Rafailov et al. (2023), with the length-normalised NLL term of Pang et al. (2024)."""
    episodes = [[pair[side]] for side in ("chosen", "rejected") for pair in batch]
    reference = policy.reference(episodes)

    def objective() -> dict[str, Tensor]:
        log_probs, _ = policy.score(episodes)
        chosen, rejected = (hp["beta"] * (log_probs - reference).sum(1)).chunk(2)
        nll = -row_means(log_probs, mask_of(episodes))[: len(batch)]
        return {
            "loss": -logsigmoid(chosen - rejected).mean() + hp["nllCoef"] * nll.mean(),
            "chosenReward": chosen.mean(),
            "rejectedReward": rejected.mean(),
            "trainAccuracy": (((chosen - rejected).sign() + 1) / 2).mean(),
        }

    return objective


class Rollouts:
    """What stays fixed while a policy learns from a batch."""

    def __init__(self, policy: Policy, batch: list[Json], hp: Json) -> None:
        self.episodes = [rollout["turns"] for rollout in batch]
        self.mask = mask_of(self.episodes)
        self.reference = policy.reference(self.episodes)
        with torch.no_grad():
            self.old, self.values = policy.score(self.episodes)
        if "logProbs" in self.episodes[0][0]:
            self.old = padded([[value for turn in turns for value in turn["logProbs"]] for turns in self.episodes])

        # A step is a turn, or a whole trajectory. Its reward and its return stand at its last token.
        self.ends = torch.zeros_like(self.mask)
        self.rewards, self.returns = torch.zeros(2, *self.mask.shape, dtype=torch.float64)
        for i, turns in enumerate(self.episodes):
            lasts = torch.tensor([len(turn["completion"]) for turn in turns]).cumsum(0) - 1
            rewards = [turn["reward"] for turn in turns]
            returns = [sum(hp["gamma"] ** k * r for k, r in enumerate(rewards[t:])) for t in range(len(turns))]
            steps = zip(lasts, rewards, returns, strict=True)
            for last, reward, total in steps if hp["credit"] == "turn" else [(lasts[-1], returns[0], returns[0])]:
                self.ends[i, last], self.rewards[i, last], self.returns[i, last] = True, reward, total

    def advantages(self, groups: Sequence[object], scale: bool) -> Tensor:
        """Each token has its step's return, relative to the returns of all steps in its group."""
        result = torch.zeros(self.mask.shape)
        for i, group in enumerate(groups):
            peers = self.returns[self.ends & torch.tensor([other == group for other in groups])[:, None]]
            for last in self.ends[i].nonzero().flip(0):
                result[i, : last + 1] = (self.returns[i, last] - peers.mean()) / (peers.std() + 1e-8 if scale else 1)
        return result

    def k3(self, log_probs: Tensor) -> Tensor:
        ratio = (self.reference - log_probs).exp()
        return ratio - ratio.log() - 1


def surrogate(ratio: Tensor, advantages: Tensor, low: float, high: float) -> tuple[Tensor, Tensor]:
    """The clipped objective of Schulman et al. (2017), and where the ratio is out of bounds."""
    gain = torch.where(advantages > 0, ratio.clamp(max=high), ratio.clamp(min=low)) * advantages
    return gain, (ratio < low) | (ratio > high)


def grpo(policy: Policy, batch: list[Json], hp: Json) -> Objective:
    """Shao et al. (2024), with DAPO's token mean and upper bound, GSPO's ratio, and MiniMax-M1's CISPO."""
    rollouts = Rollouts(policy, batch, hp)
    mask = rollouts.mask
    advantages = rollouts.advantages([rollout["group"] for rollout in batch], hp["scaleRewards"])
    low, high = 1 - hp["clipCoef"], 1 + hp["clipCoef"] + hp["clipHigher"]

    def objective() -> dict[str, Tensor]:
        log_probs, _ = policy.score(rollouts.episodes)
        ratio = (log_probs - rollouts.old).exp()
        if hp["objective"] == "gspo":
            ratio = (ratio.prod(1) ** (1 / mask.sum(1)))[:, None].expand_as(ratio)
        if hp["objective"] == "cispo":
            gain, clipped = ratio.detach().clamp(max=high) * advantages * log_probs, ratio > high
        else:
            gain, clipped = surrogate(ratio, advantages, low, high)
        kl = rollouts.k3(log_probs)
        losses = hp["beta"] * kl - gain
        loss = losses[mask].mean() if hp["average"] == "token" else row_means(losses, mask).mean()
        return {"loss": loss, "clipFraction": clipped[mask].float().mean(), "kl": kl[mask].mean()}

    return objective


def reinforce(policy: Policy, batch: list[Json], hp: Json) -> Objective:
    """With the whole batch as the baseline, this is GRPO on one group."""
    plain = {"scaleRewards": True, "clipHigher": 0, "objective": "grpo", "average": "token"}
    return grpo(policy, [rollout | {"group": 0} for rollout in batch], hp | plain)


def ppo(policy: Policy, batch: list[Json], hp: Json) -> Objective:
    """Ziegler et al. (2019). GAE is the explicit sum of Schulman et al. (2015), discounted between steps only."""
    rollouts = Rollouts(policy, batch, hp)
    mask, values = rollouts.mask, rollouts.values
    rewards = rollouts.rewards.float() - hp["beta"] * (rollouts.old - rollouts.reference)
    discounts = torch.where(rollouts.ends, hp["gamma"], 1.0)
    errors = rewards + discounts * torch.nn.functional.pad(values[:, 1:], (0, 1)) - values
    advantages = torch.zeros_like(errors)
    for t in range(mask.shape[1]):
        for later in range(t, mask.shape[1]):
            advantages[:, t] += (hp["gaeLambda"] * discounts[:, t:later]).prod(1) * errors[:, later]
    returns = advantages + values
    if hp["normalizeAdvantages"]:
        advantages = (advantages - advantages[mask].mean()) / (advantages[mask].std() + 1e-8)

    def objective() -> dict[str, Tensor]:
        log_probs, estimates = policy.score(rollouts.episodes)
        gain, clipped = surrogate((log_probs - rollouts.old).exp(), advantages, 1 - hp["clipCoef"], 1 + hp["clipCoef"])
        policy_loss, value_loss = -gain[mask].mean(), (estimates - returns)[mask].square().mean()
        return {
            "loss": policy_loss + hp["vfCoef"] * value_loss,
            "policyLoss": policy_loss,
            "valueLoss": value_loss,
            "clipFraction": clipped[mask].float().mean(),
            "kl": rollouts.k3(log_probs)[mask].mean(),
        }

    return objective


OBJECTIVES = {"GRPO": grpo, "LLMREINFORCE": reinforce, "LLMPPO": ppo, "DPO": dpo, "SFT": sft}
