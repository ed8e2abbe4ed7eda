"""Translates action masks to Finch's: flat, with an entry for each choice, or for each switch that may be on.

The mask of a Dict or Tuple is a dict or list of its parts' masks, with None where a part has none.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from .errors import WrongValue, show

FORCED_ON = "which Finch's masks cannot express. Have the environment turn it on itself, and mask it as off"


def flatten(mask: Any) -> Any:
    """A MultiDiscrete mask may be a tuple of arrays that differ in length."""
    if isinstance(mask, (tuple, list)) and len(mask) > 0 and not np.isscalar(mask[0]):
        return np.concatenate([flatten(part) for part in mask])
    return np.ravel(mask)


def numbers_of(mask: Any, name: str) -> Any:
    values = flatten(mask)
    if values.dtype.kind == "O" and all(isinstance(value, (int, float, np.bool_)) for value in values):
        values = np.array(values.tolist())
    if values.dtype.kind not in "biuf" or (values.dtype.kind == "f" and np.isnan(values).any()):
        raise WrongValue(f"{name} must be an array of numbers or booleans, got {show(mask)}")
    return values


def parts_of(space: Any) -> dict[Any, Any] | None:
    """The parts of a Dict or Tuple, by key or index. None for any other space."""
    if isinstance(space, spaces.Dict):
        return dict(space.spaces)
    return dict(enumerate(space.spaces)) if isinstance(space, spaces.Tuple) else None


def applies_to(space: Any) -> bool:
    """Whether an action space has anything to mask."""
    parts = parts_of(space)
    return not isinstance(space, spaces.Box) if parts is None else any(map(applies_to, parts.values()))


def by_part(mask: Any, name: str, space: Any, read: Callable[[Any, str, Any], Any]) -> Any:
    """Reads the mask of a Dict or Tuple. `read` gets each part's mask, that mask's name, and the part's key."""
    parts = parts_of(space) or {}
    if isinstance(space, spaces.Dict):
        if not isinstance(mask, Mapping) or not set(mask) <= set(parts):
            raise WrongValue(f"{name} must be a dict of masks for some of the parts {list(parts)}, got {show(mask)}")
    elif isinstance(mask, (tuple, list)) and len(mask) == len(parts):
        mask = dict(enumerate(mask))
    else:
        raise WrongValue(f"{name} must be a tuple with a mask or None for each of {len(parts)} parts, got {show(mask)}")
    found = {}
    for key, part in parts.items():
        given, place = mask.get(key), f"{name}[{key!r}]"
        # An observed mask can't hold None, so a Box may have an empty array instead.
        if given is not None and isinstance(part, spaces.Box) and flatten(given).size > 0:
            raise WrongValue(f"{place} applies to discrete actions, not to {part}")
        found[str(key)] = None if given is None or isinstance(part, spaces.Box) else read(given, place, key)
    return found if isinstance(space, spaces.Dict) else list(found.values())


def is_binary(mask_space: Any) -> bool:
    return isinstance(mask_space, spaces.MultiBinary) or (
        isinstance(mask_space, spaces.Box) and bool((mask_space.high <= 1).all())
    )


def from_gymnasium(mask: Any, name: str, space: Any, mask_space: Any = None) -> Any:
    """Reads a mask as `space.sample(mask)` does: for MultiBinary, 0 is off, 1 is on and 2 is free.

    Booleans, and a mask whose own `mask_space` is binary, have no way to say 2. They tell which switches may be on.
    """
    if parts_of(space) is not None:
        own = parts_of(mask_space) or {}
        return by_part(
            mask, name, space, lambda part, place, key: from_gymnasium(part, place, space[key], own.get(key))
        )
    values = numbers_of(mask, name)
    if isinstance(space, spaces.MultiBinary) and values.dtype.kind != "b" and not is_binary(mask_space):
        for i in np.flatnonzero((values != 0) & (values != 2)):
            if values[i] == 1:
                raise WrongValue(
                    f"{name}[{i}] is 1: in Gymnasium that forces the switch on, {FORCED_ON}. For a free switch, give 2"
                )
            raise WrongValue(f"{name}[{i}] must be 0 for off or 2 for free, got {values[i]}")
    return values != 0


def from_method(mask: Any, space: Any, name: str = "action_masks()") -> Any:
    """Reads what sb3-contrib's `action_masks()` returns: for MultiBinary, whether each switch may be off, and on."""
    if parts_of(space) is not None:
        return by_part(mask, name, space, lambda part, place, key: from_method(part, space[key], place))
    allowed = numbers_of(mask, name) != 0
    if isinstance(space, spaces.MultiBinary):
        size = 2 * np.prod(space.shape)
    else:
        size = space.n if isinstance(space, spaces.Discrete) else space.nvec.sum()
    if allowed.size != size:
        raise WrongValue(f"{name} has {allowed.size} values, but {space} needs {size}")
    if not isinstance(space, spaces.MultiBinary):
        return allowed
    for i in np.flatnonzero(~allowed[::2]):
        raise WrongValue(f"{name} forbids switch {i} to be off, {FORCED_ON}")
    return allowed[1::2]


def intersect(first: Any, second: Any) -> Any:
    """What two of Finch's masks both allow. A `first` of the wrong length is passed on, for Node to report."""
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, dict):
        return {key: intersect(part, second[key]) for key, part in first.items()}
    if isinstance(first, list):
        return [intersect(part, second[i]) for i, part in enumerate(first)]
    return first & second if first.size == second.size else first


def allows_nothing(mask: Any) -> bool:
    """Whether one of Finch's masks has entries, and all of them are 0."""

    def entries(part: Any) -> list[Any]:
        if isinstance(part, (dict, list)):
            return [entry for own in (part.values() if isinstance(part, dict) else part) for entry in entries(own)]
        return [] if part is None else list(part)

    values = entries(mask)
    return len(values) > 0 and not any(values)


def find_method(env: Any) -> Any:
    """The `action_masks` method of an environment or of its outermost wrapper that has one, or None."""
    try:
        method = env.get_wrapper_attr("action_masks") if hasattr(env, "get_wrapper_attr") else env.action_masks
    except AttributeError:
        return None
    return method if callable(method) else None
