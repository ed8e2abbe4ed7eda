"""Prints the losses and gradients of MADDPG (Lowe et al., 2017) or MATD3 (Ackermann et al., 2019) on recorded steps."""

import json
import sys

import torch
from reference_encoders import EncodingAgent, Json
from reference_nets import to_lists
from torch import Tensor
from torch.nn import functional

Views = dict[str, list[Tensor]]


def answer(request: Json) -> Json:
    agent = EncodingAgent(request["file"])
    hp, spaces, steps = agent.hp, agent.actions, request["steps"]
    noise = (torch.tensor(draw).reshape(len(steps), -1) for draw in request["noise"])
    critics = ["critic", "critic2"] if agent.data["algorithm"] == "MATD3" else ["critic"]

    def column(name: str, key: str, absent: object = 0) -> Tensor:
        return torch.tensor([step[name][key] if name in step else absent for step in steps]).double()

    def view(name: str, key: str, shown: Tensor) -> list[Tensor]:
        rows = [agent.inputs(name, step[name][key] if on else None) for step, on in zip(steps, shown, strict=True)]
        return [torch.cat(parts) for parts in zip(*rows, strict=True)]

    def legal(name: str, key: str, logits: Tensor) -> Tensor:
        return logits.masked_fill(column(name, key, [1] * spaces[name]["n"]) == 0, -torch.inf)

    def hard(scores: Tensor) -> Tensor:
        return functional.one_hot(scores.argmax(1), scores.shape[1]).double()

    def q(network: str, views: Views, actions: dict[str, Tensor], target: bool = False) -> Tensor:
        parts = [part for own in views.values() for part in own]
        return agent.run(network, [*parts, *actions.values()], target=target)[0][:, 0]

    # An agent that is absent shows as zeros. One that was only truncated is valued as if it went on.
    acted = {name: torch.tensor([name in step for step in steps]) for name in spaces}
    goes_on = {name: acted[name] & (column(name, "terminated") == 0) for name in spaces}
    now = {name: view(name, "observation", acted[name]) for name in spaces}
    after = {name: view(name, "next", goes_on[name]) for name in spaces}
    taken, following = {}, {}
    for name, space in spaces.items():
        output, _ = agent.run(f"actor/{name}", after[name], target=True)
        if space["kind"] == "Discrete":
            action = functional.one_hot(column(name, "action").long(), space["n"]).double()
            chosen = hard(legal(name, "nextMask", output))
        else:
            low, high = torch.tensor(space["low"]), torch.tensor(space["high"])
            action = 2 * (column(name, "action", [0] * output.shape[1]) - low) / (high - low) - 1
            chosen = output.tanh()
            if len(critics) == 2:
                blur = (hp["policyNoise"] * next(noise)).clamp(-hp["noiseClip"], hp["noiseClip"])
                chosen = (chosen + blur).clamp(-1, 1)
        taken[name], following[name] = action * acted[name][:, None], chosen * goes_on[name][:, None]

    losses = {"critic": torch.zeros(()), "actor": torch.zeros(())}
    for name, space in spaces.items():
        rows = acted[name]
        future = torch.stack([q(f"{kind}/{name}", after, following, target=True) for kind in critics]).amin(0)
        wanted = column(name, "reward") + hp["gamma"] * goes_on[name].double() * future
        for kind in critics:
            losses["critic"] += functional.mse_loss(q(f"{kind}/{name}", now, taken)[rows], wanted[rows])
        output, _ = agent.run(f"actor/{name}", now[name])
        action = output.tanh()
        if space["kind"] == "Discrete":
            # The straight-through estimator of Jang et al. (2017).
            soft = ((legal(name, "mask", output) - (-next(noise).log()).log()) / hp["gumbelTemperature"]).softmax(1)
            action = hard(soft) + soft - soft.detach()
        value = q(f"critic/{name}", now, {**taken, name: action})
        losses["actor"] += hp["outputPenalty"] * output[rows].square().mean() - value[rows].mean()
    assert next(noise, None) is None

    found: dict[str, Tensor] = {}
    for kind, loss in losses.items():
        found |= {f"{kind}Loss": loss, **agent.gradients(loss, [name for name in agent.weights if kind in name])}
    return to_lists(found)


if __name__ == "__main__":
    json.dump([answer(request) for request in json.load(sys.stdin)], sys.stdout)
