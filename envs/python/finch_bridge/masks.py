"""Translates action masks to Finch's: flat, with an entry for each choice, or for each switch that may be on."""

from __future__ import annotations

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


def from_gymnasium(mask: Any, name: str, space: Any, binary: bool = False) -> Any:
    """Reads a mask as `space.sample(mask)` does: for MultiBinary, 0 is off, 1 is on and 2 is free.

    Booleans, and a mask whose own space is `binary`, have no way to say 2. They tell which switches may be on.
    """
    values = numbers_of(mask, name)
    if isinstance(space, spaces.MultiBinary) and values.dtype.kind != "b" and not binary:
        for i in np.flatnonzero((values != 0) & (values != 2)):
            if values[i] == 1:
                raise WrongValue(
                    f"{name}[{i}] is 1: in Gymnasium that forces the switch on, {FORCED_ON}. For a free switch, give 2"
                )
            raise WrongValue(f"{name}[{i}] must be 0 for off or 2 for free, got {values[i]}")
    return values != 0


def from_method(mask: Any, space: Any) -> Any:
    """Reads what sb3-contrib's `action_masks()` returns: for MultiBinary, whether each switch may be off, and on."""
    allowed = numbers_of(mask, "action_masks()") != 0
    if isinstance(space, spaces.MultiBinary):
        size = 2 * np.prod(space.shape)
    else:
        size = space.n if isinstance(space, spaces.Discrete) else space.nvec.sum()
    if allowed.size != size:
        raise WrongValue(f"action_masks() has {allowed.size} values, but {space} needs {size}")
    if not isinstance(space, spaces.MultiBinary):
        return allowed
    for i in np.flatnonzero(~allowed[::2]):
        raise WrongValue(f"action_masks() forbids switch {i} to be off, {FORCED_ON}")
    return allowed[1::2]


def find_method(env: Any) -> Any:
    """The `action_masks` method of an environment or of its outermost wrapper that has one, or None."""
    try:
        method = env.get_wrapper_attr("action_masks") if hasattr(env, "get_wrapper_attr") else env.action_masks
    except AttributeError:
        return None
    return method if callable(method) else None
