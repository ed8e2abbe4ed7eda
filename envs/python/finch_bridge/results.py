"""Checks the parts of a step's result that must be converted in Python. Node checks the rest."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from .errors import WrongValue, show


def unpack(result: Any, method: str, fields: str, count: int) -> Any:
    if not isinstance(result, (tuple, list)) or len(result) != count:
        raise WrongValue(f"{method}() must return ({fields}), got {show(result)}")
    return result


def scalar(value: Any) -> Any:
    """The number in an array or a tensor of one element. Any other value is returned as it is."""
    try:
        return value.item() if hasattr(value, "item") else value
    except (ValueError, RuntimeError):
        return value


def reward_of(value: Any) -> float:
    number = scalar(value)
    if not isinstance(number, (str, bytes)):
        with contextlib.suppress(TypeError, ValueError, OverflowError, RuntimeError):
            return float(number)
    raise WrongValue(f"step() gave the reward {show(value)}, which is not a finite float32 number")


def flag_of(value: Any, name: str) -> bool:
    """None counts as False, since conditions such as `goal and reached` give it."""
    flag = scalar(value)
    if flag is None or (isinstance(flag, (int, float)) and flag == flag):
        return bool(flag)
    raise WrongValue(f"step() must give {name} as True or False, got {show(value)}")


def by_agent(values: Any, name: str) -> Any:
    if not isinstance(values, Mapping):
        raise WrongValue(f"{name} must be a dict by agent, got {show(values)}")
    return values
