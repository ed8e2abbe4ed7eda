"""Runs a Finch agent's CNNs and LSTMs as PyTorch's own modules, on observations as an environment gave them."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from reference_nets import Agent
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

torch.set_default_dtype(torch.float64)
torch.set_num_threads(1)

Json = dict[str, Any]
Memory = tuple[Tensor, Tensor] | None


def leaves(space: Json, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Json]]:
    if space["kind"] != "Dict":
        yield path, space
    for key, part in sorted(space.get("spaces", {}).items()):
        yield from leaves(part, (*path, key))


def to_planes(space: Json, pixels: Tensor) -> Tensor:
    """From 0 to 1, as [1, frames * channels, height, width]. The channels are the shorter of the outer axes."""
    frames = pixels.reshape(-1, *space["shape"][-3:])
    if frames.shape[3] < frames.shape[1]:
        frames = frames.permute(0, 3, 1, 2)
    scaled: Tensor = (frames.flatten(0, 1)[None] - space["low"]) / (space["high"] - space["low"])
    return scaled


def pad_same(x: Tensor, kernel: int, stride: int) -> Tensor:
    """PyTorch's own "same" has no strides. An odd row or column goes at the end."""
    totals = [max((math.ceil(side / stride) - 1) * stride + kernel - side, 0) for side in (x.shape[3], x.shape[2])]
    return functional.pad(x, [part for total in totals for part in (total // 2, total - total // 2)])


class EncodingAgent(Agent):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.hp: Json = self.data["hp"]
        actions = self.data["actionSpace"]
        self.is_team = actions["kind"] == "Dict"
        self.actions: dict[str, Json] = dict(sorted(actions["spaces"].items())) if self.is_team else {"solo": actions}

    def inputs(self, agent: str, observation: object) -> list[Tensor]:
        """One row for each part of an agent's observation, or zeros if it has none."""
        prefix = (agent, "observation") if self.is_team else ()
        stats, parts, end = self.data["observationStats"], [], 0
        for path, space in leaves(self.data["observationSpace"]):
            size = math.prod(space.get("shape", []))
            start, end = end, end + size
            if path[: len(prefix)] != prefix:
                continue
            value: Any = observation
            for key in path[len(prefix) :]:
                value = value and value[key]
            x = torch.zeros(size) if observation is None else torch.tensor(value).double().flatten()
            if space["kind"] == "Discrete":
                x = functional.one_hot(x.long(), space["n"]).double()
            elif len(space["shape"]) > 2:
                x = to_planes(space, x)
            else:
                x = ((x - stats["mean"][start:end]) / (stats["variance"][start:end] + 1e-8).sqrt()).clamp(-10, 10)[None]
            parts.append(x * (observation is not None))
        return parts

    def run(self, name: str, parts: list[Tensor], memory: Memory = None, target: bool = False) -> tuple[Tensor, Memory]:
        """One step of a network, and its LSTM's state after it."""
        network = self.data["networks"][name]
        architecture = network["architecture"]
        encoder = architecture.get("encoder") or {"images": [], "lstm": 0}
        widths = [architecture["inputs"], *(layer["width"] for layer in architecture["hidden"])]
        dense = sum((a + 1) * b for a, b in zip(widths, [*widths[1:], architecture["outputs"]], strict=True))
        rest = (network["target"] if target else self.weights[name])[dense:]

        def take(*shape: int) -> Tensor:
            nonlocal rest
            taken: Tensor = rest[: math.prod(shape)]
            rest = rest[len(taken) :]
            return taken.reshape(shape)

        encoded = []
        for x, image in zip([part for part in parts if part.dim() == 4], encoder["images"], strict=True):
            before_relu = x
            for layer in image["layers"]:
                kernel, stride, channels = layer["kernel"], layer["stride"], layer["channels"]
                conv = nn.Conv2d(x.shape[1], channels, kernel, stride)
                own = {"weight": take(kernel, kernel, x.shape[1], channels).permute(3, 2, 0, 1), "bias": take(channels)}
                padded = pad_same(x, kernel, stride) if layer["residual"] or encoder["padding"] == "same" else x
                before_relu = functional_call(conv, own, padded) + (before_relu if layer["residual"] else 0)
                x = before_relu.relu()
            encoded.append(x.permute(0, 2, 3, 1).flatten(1))
        x = torch.cat([*encoded, *(part for part in parts if part.dim() == 2)], 1)
        if width := encoder["lstm"]:
            own = {"weight_ih": take(x.shape[1], 4 * width).T, "weight_hh": take(width, 4 * width).T}
            own |= {"bias_ih": take(4 * width), "bias_hh": torch.zeros(4 * width)}
            hidden, cell = functional_call(nn.LSTMCell(x.shape[1], width), own, (x, memory))
            x, memory = torch.cat([x, hidden], 1), (hidden, cell)
        assert len(rest) == architecture["free"]
        return self.forward(name, x, target), memory
