"""Turns exceptions into messages for the user of Finch."""

from __future__ import annotations

import difflib
import pkgutil
import sys
import traceback
from collections.abc import Iterable

# What to give pip, by the name under which a package is imported.
PACKAGES = {
    "ale_py": "ale-py",
    "Box2D": "Box2D pygame-ce",
    "chess": "chess",
    "gymnasium": "gymnasium",
    "mpe2": "mpe2",
    "mujoco": '"gymnasium[mujoco]"',
    "numpy": "numpy",
    "pettingzoo": "pettingzoo",
    "pygame": "pygame-ce",
    "reasoning_gym": "reasoning-gym",
    "rlcard": "rlcard",
}


class BridgeError(Exception):
    """A request that cannot be met. Its message is complete, so it is reported without a traceback."""


class WrongValue(BridgeError):
    """A value from an environment that breaks its contract. The message names the field, and a caller adds whose."""


def show(value: object) -> str:
    return " ".join(f"{value!r:.120}".split())


def suggest(name: str, known: Iterable[str]) -> str:
    return "".join(f' Did you mean "{near}"?' for near in difflib.get_close_matches(name, list(known), 1))


def missing_module(name: str) -> str:
    parent, _, child = name.rpartition(".")
    if parent in sys.modules:
        siblings = pkgutil.iter_modules(getattr(sys.modules[parent], "__path__", []))
        return f'The Python package {parent} has no module "{child}".' + suggest(child, (m.name for m in siblings))
    if name in PACKAGES:
        advice = f"Install it with: {sys.executable} -m pip install {PACKAGES[name]}"
    else:
        advice = "Install its package with pip or, if it is your own, put it in the working directory or on PYTHONPATH"
    return f'{sys.executable} has no module "{name}". {advice}\nTo use another Python, set FINCH_PYTHON to its path.'


def describe(error: BaseException) -> str:
    if isinstance(error, BridgeError):
        return str(error)
    summary = traceback.format_exception_only(type(error), error)[-1].strip()
    # Gymnasium wraps a failed import in errors of its own.
    for link in (error, error.__cause__):
        if isinstance(link, ModuleNotFoundError) and link.name:
            summary = missing_module(link.name)
    return f"{summary}\n\n{''.join(traceback.format_exception(type(error), error, error.__traceback__)).rstrip()}"
