"""PyTorch on the convolutional network of the Nature DQN paper."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from timing import median_seconds
from torch import nn

IMAGE = (4, 84, 84)
ACTIONS = 6
STORED = 256
GAMMA = 0.99
TAU = 0.005


def nature_dqn(settings: dict[str, Any]) -> float:
    """Milliseconds per update, in whichever memory format is quicker."""
    torch.manual_seed(settings["seed"])
    device = settings.get("device", "cpu")
    batch_size = settings.get("batchSize", 32)
    formats = (torch.contiguous_format, torch.channels_last)
    return 1000 * min(median_seconds(_updater(memory_format, device, batch_size)) for memory_format in formats)


def _network() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(IMAGE[0], 32, 8, 4),
        nn.ReLU(inplace=True),
        nn.Conv2d(32, 64, 4, 2),
        nn.ReLU(inplace=True),
        nn.Conv2d(64, 64, 3, 1),
        nn.ReLU(inplace=True),
        nn.Flatten(),
        nn.Linear(64 * 7 * 7, 512),
        nn.ReLU(inplace=True),
        nn.Linear(512, ACTIONS),
    )


def _updater(memory_format: torch.memory_format, device: str, batch_size: int) -> Callable[[], None]:
    """An update samples stored bytes, takes a step of Adam on the Huber loss, and moves the target network."""
    online = _network().to(device)
    for parameter in online.parameters():
        if parameter.dim() == 4:
            parameter.data = parameter.data.contiguous(memory_format=memory_format)
    target = copy.deepcopy(online).requires_grad_(False)
    optimizer = torch.optim.Adam(online.parameters(), lr=1e-4, fused=True)
    pairs = list(zip(target.parameters(), online.parameters(), strict=True))
    # Stored in the network's format, so that no update pays for a transposition.
    images, next_images = (
        torch.randint(256, (STORED, *IMAGE), dtype=torch.uint8).contiguous(memory_format=memory_format)
        for _ in range(2)
    )
    actions = torch.randint(ACTIONS, (STORED, 1))
    rewards = torch.randn(STORED)
    continues = (torch.rand(STORED) > 0.01).float()

    def update() -> None:
        rows = torch.randint(STORED, (batch_size,))
        with torch.no_grad():
            best = target(next_images[rows].to(device).float().mul_(1 / 255)).amax(1)
            wanted = rewards[rows].to(device) + GAMMA * continues[rows].to(device) * best
        values = online(images[rows].to(device).float().mul_(1 / 255)).gather(1, actions[rows].to(device)).squeeze(1)
        optimizer.zero_grad()
        loss = nn.functional.huber_loss(values, wanted)
        loss.backward()
        optimizer.step()
        with torch.no_grad():
            for target_weights, online_weights in pairs:
                target_weights.lerp_(online_weights, TAU)
        # Reading the loss waits for a GPU to finish.
        loss.item()

    return update
