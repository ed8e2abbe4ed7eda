"""Runs a Finch agent file in PyTorch, in double precision, from the documented format alone."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional

Noise = Iterator[Tensor]

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "tanh": torch.tanh,
    "relu": torch.relu,
    "elu": functional.elu,
    "silu": functional.silu,
    "gelu": functional.gelu,
    "leakyRelu": functional.leaky_relu,
    "sigmoid": torch.sigmoid,
}


def to_lists(tensors: dict[str, Tensor]) -> dict[str, list[float]]:
    return {name: tensor.detach().flatten().tolist() for name, tensor in tensors.items()}


class Agent:
    def __init__(self, path: str) -> None:
        with safe_open(path, "pt") as file:

            def revive(item: dict[str, Any]) -> object:
                if item.get("$") == "tensor":
                    return file.get_tensor(item["value"]).double()
                if item.get("$") == "number":
                    return float(item["value"])
                return None if item.get("$") == "undefined" else item

            self.data: dict[str, Any] = json.loads(file.metadata()["finch"], object_hook=revive)["data"]
        networks = self.data["networks"]
        self.weights: dict[str, Tensor] = {name: net["weights"].requires_grad_() for name, net in networks.items()}
        self.optimizers = {name: torch.optim.Adam([weights], eps=1e-5) for name, weights in self.weights.items()}
        for name, net in networks.items():
            state = {"step": torch.tensor(float(net["updates"])), "exp_avg": net["m"], "exp_avg_sq": net["v"]}
            self.optimizers[name].state[self.weights[name]] = state

    def features(self, observations: Tensor) -> Tensor:
        rows = observations.reshape(-1, self.data["observationSpace"]["shape"][0])
        stats = self.data.get("observationStats")
        if stats is None:
            return rows
        normalized: Tensor = (rows - stats["mean"]) / (stats["variance"] + 1e-8).sqrt()
        return normalized.clamp(-10, 10)

    def free(self, name: str) -> Tensor:
        return self.weights[name][-self.data["networks"][name]["architecture"]["free"] :]

    def forward(self, name: str, x: Tensor, target: bool = False, noise: Noise | None = None) -> Tensor:
        architecture = self.data["networks"][name]["architecture"]
        rest = self.data["networks"][name]["target"] if target else self.weights[name]

        def take(count: int) -> Tensor:
            nonlocal rest
            taken, rest = rest[:count], rest[count:]
            return taken

        layers = [*architecture["hidden"], {"width": architecture["outputs"], "residual": False}]
        for index, layer in enumerate(layers):
            inputs = x.shape[1]
            weight, bias = take(inputs * layer["width"]).reshape(inputs, -1), take(layer["width"])
            hidden = x
            if index > 0:
                if architecture["layerNorm"]:
                    hidden = functional.layer_norm(hidden, [inputs], take(inputs), take(inputs))
                hidden = ACTIVATIONS[architecture["activation"]](hidden)
            if architecture["noisy"] and (index > 0 or len(layers) == 1):
                weight_scale, bias_scale = take(weight.numel()).reshape(weight.shape), take(len(bias))
                if noise is not None:
                    rows, columns = (draw.sign() * draw.abs().sqrt() for draw in (next(noise), next(noise)))
                    weight, bias = weight + weight_scale * rows.outer(columns), bias + bias_scale * columns
            x = hidden @ weight + bias + (x if layer["residual"] else 0)
        return x

    def gradients(self, loss: Tensor, names: list[str]) -> dict[str, Tensor]:
        return dict(zip(names, torch.autograd.grad(loss, [self.weights[name] for name in names]), strict=True))

    def step(self, loss: Tensor, names: list[str], lr: float) -> None:
        for name, gradient in self.gradients(loss, names).items():
            self.weights[name].grad = gradient
            torch.nn.utils.clip_grad_norm_(self.weights[name], self.data["hp"]["maxGradNorm"])
            self.optimizers[name].param_groups[0]["lr"] = lr
            self.optimizers[name].step()
