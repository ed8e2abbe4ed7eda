"""Translates Gymnasium's spaces, and their values, to Finch's: flat, and counted from zero."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

import numpy as np
from gymnasium import spaces

from .errors import BridgeError


class Translation(NamedTuple):
    #: As `SpaceData` in TypeScript.
    data: dict[str, Any]
    to_node: Callable[[Any], Any]
    from_node: Callable[[Any], Any]


def scalar(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else value


def flattener(space: Any) -> Callable[[Any], Any]:
    shape, lengths = space.shape, [length for length in space.shape if length != 1]

    def flatten(value: Any) -> Any:
        # The value is not cast to the space's type, which would hide a wrong value from Finch's checks.
        array = np.asarray(value)
        if array.shape != shape and array.shape != (array.size,) and list(array.squeeze().shape) != lengths:
            raise BridgeError(f"an observation has the shape {array.shape}, but its space has {shape}")
        return array if array.ndim else array.ravel()

    return flatten


def box(space: Any) -> Translation:
    shape, dtype = space.shape, space.dtype
    low, high = (side.astype(np.float64).ravel() for side in (space.low, space.high))
    if dtype.kind == "f":
        name = "float64" if dtype.itemsize > 4 else "float32"
    else:
        name = "uint8" if dtype.char in "B?" else "int32"
    data = {"kind": "Box", "shape": shape, "dtype": name}
    data.update({key: side[0] if np.all(side == side[0]) else side for key, side in (("low", low), ("high", high))})
    with np.errstate(over="ignore"):
        # Finch holds actions as float32, where a bound such as 0.1 lies just outside a float64 space.
        rounded = [(side, side.astype(np.float32)) for side in (low, high) if name == "float64"]

    def from_node(values: Any) -> Any:
        array = np.array(values, dtype).ravel()
        for exact, near in rounded:
            np.copyto(array, exact, where=array == near)
        return array.reshape(shape)

    return Translation(data, flattener(space), from_node)


def translate(space: Any, place: str) -> Translation:
    """Translates a space. `place` says where the space is, for error messages."""
    if isinstance(space, spaces.Box) and all(space.shape):
        return box(space)
    if isinstance(space, spaces.Discrete):
        start = int(space.start)
        return Translation({"kind": "Discrete", "n": space.n}, lambda v: scalar(v) - start, lambda v: v + start)
    if isinstance(space, (spaces.MultiDiscrete, spaces.MultiBinary)):
        shape, dtype, flatten = space.shape, space.dtype, flattener(space)
        starts = np.ravel(getattr(space, "start", 0)).astype(np.int64)
        return Translation(
            {"kind": "MultiDiscrete", "nvec": space.nvec.ravel().tolist()}
            if isinstance(space, spaces.MultiDiscrete)
            else {"kind": "MultiBinary", "n": np.prod(shape)},
            lambda value: flatten(value).ravel() - starts,
            lambda values: (np.ravel(values) + starts).astype(dtype).reshape(shape),
        )
    if isinstance(space, spaces.Dict):
        named = {key: translate(part, f"{place}[{key!r}]") for key, part in space.spaces.items()}
        return Translation(
            {"kind": "Dict", "spaces": {key: part.data for key, part in named.items()}},
            lambda value: {key: part.to_node(value[key]) for key, part in named.items()},
            lambda value: {key: part.from_node(value[str(key)]) for key, part in named.items()},
        )
    if isinstance(space, spaces.Tuple):
        parts = [translate(part, f"{place}[{i}]") for i, part in enumerate(space.spaces)]
        return Translation(
            {"kind": "Tuple", "spaces": [part.data for part in parts]},
            lambda value: [part.to_node(value[i]) for i, part in enumerate(parts)],
            lambda value: tuple(part.from_node(value[i]) for i, part in enumerate(parts)),
        )
    raise BridgeError(
        f"{place} is a {type(space).__name__} space, which Finch does not support: {space}. "
        "Wrap the environment so that it has Gymnasium's Box, Discrete, MultiDiscrete, MultiBinary, Dict or Tuple"
    )


def flat_mask(mask: Any) -> Any:
    """Flattens an action mask. A MultiDiscrete mask is a tuple of arrays that differ in length."""
    if isinstance(mask, (tuple, list)) and len(mask) > 0 and not np.isscalar(mask[0]):
        return np.concatenate([flat_mask(part) for part in mask])
    return np.ravel(mask) != 0


class AgentSpaces:
    """Translates one agent's observations and actions."""

    def __init__(self, observation_space: Any, action_space: Any, owner: str) -> None:
        actions = translate(action_space, f"{owner}: action_space")
        self.maskable = actions.data["kind"] in ("Discrete", "MultiDiscrete", "MultiBinary")
        keys = set(observation_space.spaces) if isinstance(observation_space, spaces.Dict) else set()
        self.observes_mask = self.maskable and "action_mask" in keys
        self.unwraps = self.maskable and keys == {"observation", "action_mask"}
        seen = observation_space["observation"] if self.unwraps else observation_space
        observations = translate(seen, f"{owner}: observation_space")
        self.description = {"observationSpace": observations.data, "actionSpace": actions.data}
        self.action = actions.from_node
        self.observation = observations.to_node

    def observe(self, observation: Any, info: Any) -> tuple[Any, Any]:
        """Returns Finch's observation and info. An empty info becomes None."""
        info = dict(info) if info else None
        mask = info.pop("action_mask", None) if info and self.maskable else None
        if self.observes_mask:
            mask = observation["action_mask"]
        if mask is not None:
            info = {**(info or {}), "actionMask": flat_mask(mask)}
        return self.observation(observation["observation"] if self.unwraps else observation), info
