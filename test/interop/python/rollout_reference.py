"""Replays recorded episodes step by step, and prints PPO's or IPPO's values, advantages, losses and gradients."""

import json
import sys

import torch
from ppo_reference import objective
from reference_encoders import EncodingAgent, Json, Memory
from reference_nets import to_lists
from torch import Tensor
from torch.distributions import Categorical, Distribution, Normal

Memories = tuple[Memory, Memory]


class Player:
    """One agent of a team, or the only one."""

    def __init__(self, agent: EncodingAgent, name: str) -> None:
        self.agent, self.name = agent, name
        owner = name
        if agent.hp.get("shareParameters"):
            seen = agent.data["observationSpace"]["spaces"]
            owner = min(key for key in seen if (seen[key], agent.actions[key]) == (seen[name], agent.actions[name]))
        self.actor, self.critic = (f"{kind}/{owner}" if agent.is_team else kind for kind in ("actor", "critic"))

    def step(self, record: Json, memories: Memories) -> tuple[dict[str, Tensor], Memories]:
        if record["first"]:
            memories = (None, None)
        parts = self.agent.inputs(self.name, record["observation"])
        output, actor_memory = self.agent.run(self.actor, parts, memories[0])
        value, critic_memory = self.agent.run(self.critic, parts, memories[1])
        policy: Distribution = (
            Categorical(logits=output.masked_fill(torch.tensor(record["mask"]) == 0, -torch.inf))
            if "mask" in record
            else Normal(output, self.agent.free(self.actor).exp())
        )
        found = {
            "logProb": policy.log_prob(torch.tensor(record["action"])),
            "entropy": policy.entropy(),
            "value": value,
        }
        return {key: tensor.sum() for key, tensor in found.items()}, (actor_memory, critic_memory)

    @torch.no_grad()
    def replay(self, steps: list[Json]) -> dict[int, Json]:
        """What it computes at each step that it takes in one environment, with GAE (Schulman et al., 2016)."""
        gamma, decay = self.agent.hp["gamma"], self.agent.hp["gaeLambda"]
        rows: dict[int, Json] = {}
        memories: Memories = (None, None)
        for t, step in enumerate(steps):
            if record := step.get(self.name):
                found, after = self.step(record, memories)
                future, _ = self.agent.run(self.critic, self.agent.inputs(self.name, record["next"]), after[1])
                delta = record["reward"] + gamma * future.sum() * (not record["terminated"]) - found["value"]
                rows[t] = {**found, "record": record, "memories": memories, "advantage": delta}
                memories = after
        for t, row in reversed(rows.items()):
            if t + 1 in rows and not row["record"]["terminated"] and not row["record"]["truncated"]:
                row["advantage"] += gamma * decay * rows[t + 1]["advantage"]
            row["return"] = row["advantage"] + row["value"]
        return rows


def answer(request: Json) -> Json:
    agent = EncodingAgent(request["file"])
    records, skip = request["records"], request["skip"]
    old = torch.tensor(request["logProb"]).reshape(-1, len(records), len(agent.actions))
    replays, results = [], []
    for seat, name in enumerate(agent.actions):
        player = Player(agent, name)
        replays.append([player.replay(steps) for steps in records])
        rows = []
        for start in request["starts"]:
            first, env = divmod(start, len(records))
            memories = None
            for t in range(first, first + request["length"]):
                if row := replays[seat][env].get(skip + t):
                    found, memories = player.step(row["record"], memories or row["memories"])
                    rows.append({**found, "old": old[t, env, seat], **{k: row[k] for k in ("advantage", "return")}})
        batch = {key: torch.stack([row[key] for row in rows]) for key in rows[0]}
        given = {**batch, "logProb": batch["old"]}
        results.append(objective(agent.hp, batch["logProb"], batch["entropy"], batch["value"], given))
    metrics = {key: torch.stack([result[key] for result in results]).mean() for key in results[0]}
    metrics["loss"] = metrics["loss"] * len(results)
    places = [own[env].get(skip + t) for t in range(len(old)) for env in range(len(records)) for own in replays]
    columns = {key: [row and float(row[key]) for row in places] for key in ("logProb", "value", "advantage", "return")}
    return {**to_lists(metrics | agent.gradients(metrics["loss"], list(agent.weights))), **columns}


if __name__ == "__main__":
    json.dump([answer(request) for request in json.load(sys.stdin)], sys.stdout)
