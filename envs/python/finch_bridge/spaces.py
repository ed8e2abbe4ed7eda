"""Translates Gymnasium's spaces, and their values, to Finch's: flat, and counted from zero."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Callable, NamedTuple

import numpy as np
from gymnasium import spaces

from . import masks
from .errors import BridgeError, WrongValue, show
from .results import scalar


class Translation(NamedTuple):
    #: As `SpaceData` in TypeScript.
    data: dict[str, Any]
    to_node: Callable[[Any], Any]
    from_node: Callable[[Any], Any]


def flattener(space: Any, field: str) -> Callable[[Any], Any]:
    shape, lengths = space.shape, [length for length in space.shape if length != 1]

    def flatten(value: Any) -> Any:
        # The value is not cast to the space's type, which would hide a wrong value from Finch's checks.
        try:
            array = np.asarray(value)
        except (ValueError, TypeError, RuntimeError) as error:
            raise WrongValue(f"{field} must be an array of the shape {shape}, got {show(value)}: {error}") from error
        if array.dtype.kind == "O":
            array = np.asarray(array.tolist()) if all(map(np.isscalar, array.flat)) else array
        if array.dtype.kind not in "biuf":
            raise WrongValue(f"{field} must be an array of numbers, got {show(value)}")
        if array.shape != shape and array.shape != (array.size,) and list(array.squeeze().shape) != lengths:
            raise WrongValue(f"{field} has the shape {array.shape}, but its space has {shape}")
        if array.size != size:
            raise WrongValue(f"{field} has {array.size} values, but its space has the shape {shape}")
        return array if array.ndim else array.ravel()

    size = int(np.prod(shape))
    return flatten


def discrete(space: Any, field: str) -> Translation:
    start, end = int(space.start), int(space.start + space.n)

    def to_node(value: Any) -> Any:
        number = scalar(value)
        if isinstance(number, (int, float)) and start <= number < end and number == int(number):
            return int(number) - start
        raise WrongValue(f"{field} must be a whole number from {start} to {end - 1}, got {show(value)}")

    return Translation({"kind": "Discrete", "n": space.n}, to_node, lambda value: value + start)


def part_of(value: Any, key: Any, field: str) -> Any:
    try:
        return value[key]
    except (LookupError, TypeError) as error:
        raise WrongValue(f"{field} lacks the part [{key!r}] of its space, got {show(value)}") from error


def box(space: Any, field: str) -> Translation:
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

    return Translation(data, flattener(space, field), from_node)


def translate(space: Any, place: str, field: str) -> Translation:
    """Translates a space. In error messages, `place` names the space and `field` its values."""
    if isinstance(space, spaces.Box) and all(space.shape):
        return box(space, field)
    if isinstance(space, spaces.Discrete):
        return discrete(space, field)
    if isinstance(space, (spaces.MultiDiscrete, spaces.MultiBinary)):
        shape, dtype, flatten = space.shape, space.dtype, flattener(space, field)
        starts = np.ravel(getattr(space, "start", 0)).astype(np.int64)
        return Translation(
            {"kind": "MultiDiscrete", "nvec": space.nvec.ravel().tolist()}
            if isinstance(space, spaces.MultiDiscrete)
            else {"kind": "MultiBinary", "n": np.prod(shape)},
            lambda value: flatten(value).ravel() - starts,
            lambda values: (np.ravel(values) + starts).astype(dtype).reshape(shape),
        )
    if isinstance(space, spaces.Dict):
        named = {key: translate(part, f"{place}[{key!r}]", f"{field}.{key}") for key, part in space.spaces.items()}
        return Translation(
            {"kind": "Dict", "spaces": {key: part.data for key, part in named.items()}},
            lambda value: {key: part.to_node(part_of(value, key, field)) for key, part in named.items()},
            lambda value: {key: part.from_node(value[str(key)]) for key, part in named.items()},
        )
    if isinstance(space, spaces.Tuple):
        parts = [translate(part, f"{place}[{i}]", f"{field}[{i}]") for i, part in enumerate(space.spaces)]
        return Translation(
            {"kind": "Tuple", "spaces": [part.data for part in parts]},
            lambda value: [part.to_node(part_of(value, i, field)) for i, part in enumerate(parts)],
            lambda value: tuple(part.from_node(value[i]) for i, part in enumerate(parts)),
        )
    raise BridgeError(
        f"{place} is a {type(space).__name__} space, which Finch does not support: {space}. "
        "Wrap the environment so that it has Gymnasium's Box, Discrete, MultiDiscrete, MultiBinary, Dict or Tuple"
    )


class AgentSpaces:
    """Translates one agent's observations and actions."""

    def __init__(self, observation_space: Any, action_space: Any, owner: str) -> None:
        actions = translate(action_space, f"{owner}: action_space", "action")
        self.action_space = action_space
        self.maskable = masks.applies_to(action_space)
        keys = set(observation_space.spaces) if isinstance(observation_space, spaces.Dict) else set()
        self.observes_mask = self.maskable and "action_mask" in keys
        self.mask_space = observation_space["action_mask"] if self.observes_mask else None
        self.unwraps = self.maskable and keys == {"observation", "action_mask"}
        seen = observation_space["observation"] if self.unwraps else observation_space
        observations = translate(seen, f"{owner}: observation_space", "observation")
        self.description = {"observationSpace": observations.data, "actionSpace": actions.data}
        self.action = actions.from_node
        self.observation = observations.to_node

    def observe(self, observation: Any, info: Any, allowed: Any = None) -> tuple[Any, Any]:
        """Returns Finch's observation and info. An empty info becomes None. `allowed` is a further mask of Finch's."""
        if not isinstance(info, Mapping) and (isinstance(info, np.ndarray) or info):
            raise WrongValue(f"info must be a dict, got {show(info)}")
        info = dict(info) if info else None
        mask = info.pop("action_mask", None) if info and self.maskable else None
        if self.observes_mask:
            mask = part_of(observation, "action_mask", "observation")
        if mask is not None:
            name = "observation.action_mask" if self.observes_mask else "info.action_mask"
            allowed = masks.intersect(masks.from_gymnasium(mask, name, self.action_space, self.mask_space), allowed)
        if allowed is not None:
            info = {**(info or {}), "actionMask": allowed}
        seen = part_of(observation, "observation", "observation") if self.unwraps else observation
        return self.observation(seen), info
